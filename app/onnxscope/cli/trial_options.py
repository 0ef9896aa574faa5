"""The flags that several subcommands share, as records."""

from argparse import Namespace
from collections.abc import Sequence

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, reading
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.cli.output import progress
from onnxscope.process.emulator import known_cpu
from onnxscope.runtimes.runtime import Runtime, bundled
from onnxscope.trial.setup import DEFAULT_TIMEOUT, Limits, OptLevel, Provider, Setup, optimizer_names

_SETUP_KEYS = "runtime, provider, opt-level, threads, disable-optimizer, cpu, and PROVIDER.OPTION"


def runtime_from(written: str | None) -> Runtime:
    if not written:
        return bundled()
    from onnxscope.runtimes.choose import obtain

    return obtain(written, progress, StopToken())


def setup_from(options: Namespace) -> Setup:
    return changed_setup(Setup(runtime=bundled()), options)


def changed_setup(setup: Setup, options: Namespace) -> Setup:
    """`setup`, but for the flags that are given."""
    runtime = runtime_from(options.runtime) if options.runtime else setup.runtime_in_use
    disabled = " ".join([*setup.disabled_optimizers, *options.disable_optimizer])
    return Setup(
        runtime=runtime,
        providers=_providers(runtime, options.provider, options.provider_option) or setup.providers,
        opt_level=OptLevel(options.opt_level or setup.opt_level),
        disabled_optimizers=optimizer_names(disabled),
        threads=setup.threads if options.threads is None else options.threads,
        arena=setup.arena and not options.no_arena,
        memory_pattern=setup.memory_pattern and not options.no_memory_pattern,
        from_bytes=setup.from_bytes or options.from_bytes,
        profile=setup.profile or options.profile,
        custom_op_libraries=custom_op_libraries(options),
        cpu=known_cpu(options.cpu) if options.cpu else setup.cpu,
    )


def custom_op_libraries(options: Namespace) -> tuple[str, ...]:
    paths = [absolute(path) for path in options.custom_ops]
    for path in paths:
        with reading(path):
            pass
    return tuple(map(str, paths))


def setup_from_pairs(written: str, default_runtime: str | None) -> Setup:
    """`runtime=1.22.0,provider=cuda+cpu,opt-level=none,cuda.device_id=1`."""
    pairs = [part.strip().partition("=") for part in written.split(",") if part.strip()]
    values = {key.replace("_", "-").lower(): value for key, _, value in pairs if "." not in key}
    if len(values) < sum("." not in key for key, _, _ in pairs):
        raise UserError(f"--setup {written} gives a key twice.", "Write several providers as provider=cuda+cpu.")
    unknown = values.keys() - {"runtime", "provider", "opt-level", "threads", "disable-optimizer", "cpu"}
    if unknown or not all(value for _, _, value in pairs):
        raise UserError(f"--setup {written} is not KEY=VALUE[,KEY=VALUE...].", f"The keys are {_SETUP_KEYS}.")
    level, threads = values.get("opt-level", "all").lower(), values.get("threads", "0")
    if level not in list(OptLevel):
        raise UserError(f"There is no opt-level {level!r}.", f"There are {', '.join(OptLevel)}.")
    if not (threads.isdecimal() and len(threads) < 5):
        raise UserError(f"threads={threads} is not a number of threads.", "Give a whole number.")
    runtime = runtime_from(values.get("runtime", default_runtime))
    settings = [f"{key.replace('.', ':', 1)}={value}" for key, _, value in pairs if "." in key]
    return Setup(
        runtime=runtime,
        providers=_providers(runtime, values.get("provider", "").split(), settings),
        opt_level=OptLevel(level),
        threads=int(threads),
        disabled_optimizers=optimizer_names(values.get("disable-optimizer", "")),
        cpu=known_cpu(values["cpu"]) if "cpu" in values else None,
    )


def limits_from(options: Namespace) -> Limits:
    return Limits(options.timeout or DEFAULT_TIMEOUT, options.memory_limit)


def _providers(runtime: Runtime, written: Sequence[str], settings: Sequence[str]) -> tuple[Provider, ...]:
    if not (written or settings):
        return ()
    from onnxscope.trial.probe import provider_name

    names = [provider_name(word, runtime) for entry in written for word in entry.replace("+", ",").split(",") if word]
    providers = {name: Provider(name) for name in names}
    for setting in settings:
        key, equals, value = setting.partition("=")
        owner, _, key = key.rpartition(":")
        name = provider_name(owner, runtime) if owner else next(iter(providers), "")
        if not (equals and key and name in providers):
            raise UserError(f"The option {setting} belongs to no provider asked for.", "Write [PROVIDER:]KEY=VALUE.")
        providers[name] = replace(providers[name], options=providers[name].options | {key: value})
    return tuple(providers.values())
