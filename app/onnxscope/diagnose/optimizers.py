"""Which optimizers cure a fault when they alone are disabled."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onnxscope.base.files import resource
from onnxscope.base.records import replace
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.result import Effect
from onnxscope.model.graph import Model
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


def curing_optimizers(lab: Lab, model: Model, inputs: Values | None) -> Iterator[str]:
    """Halves whatever set makes a difference, since several optimizers can each cure one fault."""
    already = lab.setup.disabled_optimizers

    def effect_of(names: Sequence[str]) -> Effect:
        alone = len(names) == 1
        change = f"without {names[0]}" if alone else f"without {len(names)} optimizers, {names[0]} to {names[-1]}"
        return lab.attempt(change, model, inputs, lab.setup.without(*names), timed=alone)

    passes, others = _names(lab)
    rule_based = []
    for name in _search([name for name in passes if name not in already], effect_of):
        if "RuleBased" in name:
            rule_based.append(name)
        else:
            yield name
    # Disabling a whole rule-based pass can do nothing where disabling one of its rules cures.
    rules = list(_search([name for name in others if name not in already], effect_of))
    yield from rules or rule_based


def _search(names: Sequence[str], effect_of: Callable[[Sequence[str]], Effect]) -> Iterator[str]:
    for half in filter(None, (names[: len(names) // 2], names[len(names) // 2 :])):
        effect = effect_of(half)
        if len(half) == 1 and effect is Effect.CURED:
            yield half[0]
        elif len(half) > 1 and effect is not Effect.SAME:
            yield from _search(half, effect_of)


def _names(lab: Lab) -> tuple[list[str], list[str]]:
    """The passes that this runtime logs for a healthy model, and the other names that it holds."""
    setup = replace(lab.setup, opt_level=OptLevel.ALL, disabled_optimizers=())
    with lab.session(read_model(resource("probe.onnx")), setup) as session:
        session.load()
    passes = list(dict.fromkeys(_IN_THE_LOG.findall("\n".join(session.recording.last_lines(10_000)))))
    others, runtime = dict.fromkeys(_KNOWN_RULES.split()), session.runtime
    library = setup.runtime_in_use.library
    binaries = [Path(library)] if library else Path(runtime.library_folder).glob("*pybind11_state*") if runtime else ()
    for binary in binaries:
        with suppress(OSError):
            if binary.stat().st_size < _LARGEST_BINARY:
                others.update(dict.fromkeys(name.decode() for name in _IN_THE_BINARY.findall(binary.read_bytes())))
    return passes, [name for name in others if name not in passes and "RuleBased" not in name]
