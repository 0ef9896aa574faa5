"""One thing that is wrong with a model, or worth knowing."""

from collections.abc import Iterable
from enum import StrEnum

from onnxscope.base.records import Record
from onnxscope.base.text import quoted
from onnxscope.base.units import listed


class Severity(StrEnum):
    """How much a finding matters, worst first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Finding(Record):
    """A problem, what to do about it, and the labels of the nodes that it concerns."""

    severity: Severity
    message: str
    advice: str = ""
    nodes: tuple[str, ...] = ()


def names(found: Iterable[str]) -> str:
    return listed([quoted(name) for name in found], 4)
