from collections.abc import Iterable
from enum import StrEnum

from onnxscope.base.records import Record
from onnxscope.base.text import quoted
from onnxscope.base.units import listed


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Finding(Record):
    severity: Severity
    message: str
    advice: str = ""
    nodes: tuple[str, ...] = ()


def names(found: Iterable[str]) -> str:
    return listed([quoted(name) for name in found], 4)
