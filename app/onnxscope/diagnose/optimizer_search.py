"""The Optimizer step: which optimizers cure a fault when they alone are disabled."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onnxscope.base.files import resource
from onnxscope.base.records import replace
from onnxscope.diagnose.experiments import Attempt, Experiments
from onnxscope.diagnose.findings import Findings
from onnxscope.diagnose.result import Diagnosis, Effect, Workaround
from onnxscope.model.read import read_model
from onnxscope.trial.setup import OptLevel

_IN_THE_LOG = re.compile(r"GraphTransformer (\S+) modified")
_IN_THE_BINARY = re.compile(
    rb"\0((?:Eliminate|Fuse)[A-Z]\w+|[A-Z]\w+(?:Fusion|Elimination|Rewrite|Transformer|Optimizer|Folding))(?=\0)"
)
_LARGEST_BINARY = 200 << 20
# The rules inside a rule-based pass are not logged, and a compiler may build a short name from pieces.
_KNOWN_RULES = """
    EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination CastElimination
    CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion
    GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion
    MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite ReluQuantRewrite"""


def find_optimizers(experiments: Experiments) -> Findings:
    """Name each optimizer without which the model works, and offer to disable it."""
    names = []
    for name, attempt in _curing_optimizers(experiments):
        names.append(name)
        yield Diagnosis(optimizers=tuple(names))
        setup = experiments.baseline.setup.without(name)
        yield Workaround(f"Disable the optimizer {name}.", setup=setup, latency_ms=attempt.latency)


def _curing_optimizers(experiments: Experiments) -> Iterator[tuple[str, Attempt]]:
    already = experiments.baseline.setup.disabled_optimizers
    passes, others = _optimizer_names(experiments)
    rule_based = []
    for name, attempt in _bisect(experiments, [name for name in passes if name not in already]):
        if "RuleBased" in name:
            rule_based.append((name, attempt))
        else:
            yield name, attempt
    # Disabling a whole rule-based pass can do nothing where disabling one of its rules cures.
    rules = list(_bisect(experiments, [name for name in others if name not in already]))
    yield from rules or rule_based


def _bisect(experiments: Experiments, names: Sequence[str]) -> Iterator[tuple[str, Attempt]]:
    """Follows every half that makes a difference, since several optimizers can each cure one fault."""
    for half in (names[: len(names) // 2], names[len(names) // 2 :]):
        setup = experiments.baseline.setup.without(*half)
        if len(half) == 1:
            attempt = experiments.try_cure(f"without {half[0]}", setup=setup)
            if attempt.cures:
                yield half[0], attempt
        elif half:
            change = f"without {len(half)} optimizers, {half[0]} to {half[-1]}"
            if experiments.try_cure(change, setup=setup, timed=False, routine=True).effect is not Effect.SAME:
                yield from _bisect(experiments, half)


def _optimizer_names(experiments: Experiments) -> tuple[list[str], list[str]]:
    """The passes that this runtime logs for a healthy model, and the other names that its binary holds."""
    setup = replace(experiments.baseline.setup, opt_level=OptLevel.ALL, disabled_optimizers=())
    probe = experiments.run(read_model(resource("probe.onnx")), setup, None)
    passes = list(dict.fromkeys(_IN_THE_LOG.findall("\n".join(probe.recording.last_lines(10_000)))))
    others, binaries = dict.fromkeys(_KNOWN_RULES.split()), []
    if library := setup.runtime_in_use.library:
        binaries = [Path(library)]
    elif probe.runtime:
        binaries = list(Path(probe.runtime.library_folder).glob("*pybind11_state*"))
    for binary in binaries:
        with suppress(OSError):
            if binary.stat().st_size < _LARGEST_BINARY:
                others.update(dict.fromkeys(name.decode() for name in _IN_THE_BINARY.findall(binary.read_bytes())))
    return passes, [name for name in others if name not in passes and "RuleBased" not in name]
