"""The flags that several subcommands share, as records."""

from argparse import Namespace

from onnxscope.trial.setup import DEFAULT_TIMEOUT, Limits, OptLevel, Setup, optimizer_names


def setup_from(options: Namespace) -> Setup:
    return Setup(
        opt_level=OptLevel(options.opt_level),
        disabled_optimizers=optimizer_names(" ".join(options.disable_optimizer)),
        threads=options.threads,
        arena=not options.no_arena,
        from_bytes=options.from_bytes,
        profile=options.profile,
    )


def limits_from(options: Namespace) -> Limits:
    return Limits(options.timeout or DEFAULT_TIMEOUT, options.memory_limit)
