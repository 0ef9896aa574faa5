"""One thing that is wrong with a model, or worth knowing."""

from collections.abc import Iterable
from enum import StrEnum

from onnxscope.base.records import Record, replace
from onnxscope.base.text import quoted
from onnxscope.base.units import listed


class Severity(StrEnum):
    """How much a finding matters, worst first. An error is what ONNX Runtime refuses."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Finding(Record):
    """A problem, what to do about it, and the labels of the nodes that it concerns."""

    severity: Severity
    message: str
    advice: str = ""
    nodes: tuple[str, ...] = ()


def as_unused(finding: Finding, why: str) -> Finding:
    """An error as a warning, because it lies in a part of the model that `why` says is not used."""
    if finding.severity is not Severity.ERROR:
        return finding
    return replace(finding, severity=Severity.WARNING, advice=f"{why}, so the model may still load. {finding.advice}")


def names(found: Iterable[str]) -> str:
    return listed([quoted(name) for name in found], 4)
