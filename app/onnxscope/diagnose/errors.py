"""ONNX Runtime's ordinary errors in plain words."""

import re
from collections.abc import Sequence

from onnxscope.base.records import Record
from onnxscope.base.units import listed


class Meaning(Record):
    cause: str
    step: str


# The words take the pattern's groups, and the types of the node's inputs.
_MEANINGS = (
    (
        r"Could not find an implementation for (\w+)\((\d+)\)",
        "it has no kernel for {0}{types}",
        "export the model with other types there, or try a later release",
    ),
    (
        r"Opset (\d+) is under development.*domain (\S+) is till opset (\d+)",
        "the model uses opset {0} of {1}, and this release stops at {2}",
        "use a later release, or export the model with opset {2}",
    ),
    (
        r"IR version: (\d+), max supported IR version: (\d+)",
        "the model has IR version {0}, and this release stops at {1}",
        "use a later release",
    ),
    (
        r"(\S+)\(-?\d+\) is not a registered function/op",
        "it does not know the operator {0}",
        "give the library that implements it, in Options or with --custom-ops",
    ),
    (
        r"Type parameter \(\w+\) of Optype \((\w+)\) bound to different types \(tensor\((\w+)\) and tensor\((\w+)\)",
        "{0} gets both {1} and {2}, and needs one type",
        "cast one of them, or convert the model again",
    ),
    (
        r"idx=(-?\d+) must be within the inclusive range \[-(\d+),",
        "the index {0} is outside a table of {1} entries",
        "correct the input, so that the indices that reach that node stay below {1}",
    ),
    (
        r"Input shape: ?\{([^}]*)\}, requested shape: ?\{([^}]*)\}",
        "a tensor of shape [{0}] cannot become [{1}]",
        "if that size was baked in at export, give the size it was exported with, or export with a dynamic axis",
    ),
)


def meaning_of(error: str, operand_types: Sequence[str]) -> Meaning | None:
    text, types = " ".join(error[:4000].split()), f" on {listed(operand_types)}" if operand_types else " at these types"
    for pattern, cause, step in _MEANINGS:
        if match := re.search(pattern, text):
            return Meaning(cause.format(*match.groups(), types=types), step.format(*match.groups()))
    return None
