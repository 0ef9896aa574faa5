"""The Vary step: changing one thing at a time, in the setup and in the inputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from onnxscope.base.errors import tolerating
from onnxscope.base.records import replace
from onnxscope.base.text import quoted, shorten
from onnxscope.diagnose.experiments import Experiments
from onnxscope.diagnose.findings import Findings
from onnxscope.diagnose.result import Diagnosis, Effect, Workaround
from onnxscope.diagnose.rounding_noise import Values
from onnxscope.model.values import format_shape
from onnxscope.runtimes.runtime import Runtime, RuntimeKind
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Array
from onnxscope.tensors.inputs import Request, Supplied
from onnxscope.trial.setup import OptLevel

_MOST_INPUTS = 8


def lower_the_level(experiments: Experiments) -> Findings:
    """Try each lower optimization level. The highest that works is a workaround."""
    baseline, levels, is_cured = experiments.baseline, list(OptLevel), False
    for level in reversed(levels[: levels.index(baseline.setup.opt_level)]):
        change, setup = f"optimization level {level}", replace(baseline.setup, opt_level=level)
        attempt = experiments.try_cure(change, setup=setup, timed=not is_cured)
        if attempt.effect is not Effect.SAME:
            yield replace(baseline, changes_with_level=True)
        if attempt.cures and not is_cured:
            is_cured = True
            # It has no phrase, since the summary names the optimizer instead.
            yield Workaround(f"Use {change}.", setup=setup, latency_ms=attempt.latency)


def change_each_setting(experiments: Experiments, runtimes: Sequence[Runtime]) -> Findings:
    """Try each of the other `runtimes`, and then each other setting that differs from the user's."""
    setup = experiments.baseline.setup
    for runtime in runtimes:
        if runtime != setup.runtime and (workaround := try_runtime(experiments, runtime)):
            yield workaround
    variations = {
        "using the CPU provider": replace(setup, providers=()),
        "running on this machine's own CPU": replace(setup, cpu=None),
        "using one thread": replace(setup, threads=1),
        "turning the arena and memory pattern off": replace(setup, arena=False, memory_pattern=False),
        f"loading from {'a path' if setup.from_bytes else 'bytes'}": replace(setup, from_bytes=not setup.from_bytes),
        "turning profiling off": replace(setup, profile=False),
        "enabling every optimizer": replace(setup, disabled_optimizers=()),
    }
    for change, changed in variations.items():
        if changed != setup and (attempt := experiments.try_cure(change, setup=changed)).cures:
            yield Workaround(f"Avoid it by {change}.", change, changed, latency_ms=attempt.latency)


def try_runtime(experiments: Experiments, runtime: Runtime) -> Workaround | None:
    """The workaround of moving to `runtime`, if the model works there."""
    change, setup = f"ONNX Runtime {runtime.title}", replace(experiments.baseline.setup, runtime=runtime)
    attempt = experiments.try_cure(change, setup=setup)
    if not attempt.cures:
        return None
    name = runtime.version if runtime.kind is RuntimeKind.BUNDLED else runtime.title
    return Workaround(f"Use {change}.", f"moving to {name}", setup, latency_ms=attempt.latency)


def find_bad_input(experiments: Experiments, inputs: Values) -> Findings:
    """Try other values for each of the `inputs`, and then other sizes."""
    arrays = {name: data for name, data in inputs.items() if isinstance(data, np.ndarray) and data.size}
    given = Plan(experiments.baseline.plan.planner, Request({name: Supplied(inputs[name], "") for name in inputs}))
    dims = {size.name: size.size for size in given.sizes(given.first)}
    found = _bad_values(experiments, inputs, arrays, dims)
    cause = " together with ".join(f"input {quoted(name)} holding {value}{place}" for name, value, place in found)
    public = " together with ".join(f"a value of input {quoted(name)}{place}" for name, _, place in found)
    if dims and not cause:
        cause = public = _bad_size(experiments, arrays, dims)
    if cause:
        yield Diagnosis(cause=cause, private_phrases={cause: public})
        yield Workaround(f"Correct the data: it fails on {cause}.")


def _bad_values(
    experiments: Experiments, inputs: Values, arrays: Mapping[str, Array], dims: dict[str, int]
) -> list[tuple[str, str, str]]:
    """Each input that other values cure, with its first bad value and where that is."""
    model, plan, causes = experiments.baseline.model, experiments.baseline.plan, []
    with tolerating():
        same_sizes = Plan(plan.planner, Request(dims=dims, seed=plan.request.seed + 1))
        others = same_sizes.build(same_sizes.first).values
        for name, bad in list(arrays.items())[:_MOST_INPUTS]:
            good = others.get(name)
            if not isinstance(good, np.ndarray) or good.shape != bad.shape or np.array_equal(good, bad):
                continue
            if experiments.try_variant(f"other values for {name}", model, {**inputs, name: good}) is Effect.CURED:
                index = np.unravel_index(_first_bad(experiments, inputs, name, good), bad.shape)
                place = f" at {[int(i) for i in index]}" if index else ""
                causes.append((name, shorten(str(bad[index]), 80), place))
    return causes


def _first_bad(experiments: Experiments, inputs: Values, name: str, good: Array) -> int:
    """Bisects on how many of the bad values are needed."""
    bad, passing, failing = np.asarray(inputs[name]), 0, good.size
    while failing - passing > 1:
        middle = (passing + failing) // 2
        mixed = np.concatenate([bad.reshape(-1)[:middle], good.reshape(-1)[middle:]]).reshape(bad.shape)
        change = f"only the first {middle:,} values of {name}"
        effect = experiments.try_variant(change, experiments.baseline.model, {**inputs, name: mixed}, routine=True)
        passing, failing = (passing, middle) if effect is Effect.SAME else (middle, failing)
    return failing - 1


def _bad_size(experiments: Experiments, arrays: Mapping[str, Array], dims: dict[str, int]) -> str:
    baseline = experiments.baseline
    larger = [Request(dims=dims | {name: size + 1}, seed=1) for name, size in list(dims.items())[:_MOST_INPUTS]]
    for request in (Request(seed=1), *larger):
        with tolerating():
            trial = experiments.run(baseline.model, baseline.setup, Plan(baseline.plan.planner, request))
            if not (trial.inputs and trial.outcome.worked):
                continue
            for name, bad in arrays.items():
                good = trial.inputs.values.get(name)
                if isinstance(good, np.ndarray) and good.shape != bad.shape:
                    shape = format_shape(good.shape)
                    experiments.note(f"{name} of shape {shape}", Effect.CURED, trial.outcome.headline)
                    return f"input {quoted(name)} being {format_shape(bad.shape)} rather than, say, {shape}"
    return ""
