"""Printing, for people and for programs."""

import json
import sys
from collections.abc import Iterable, Sequence

import msgspec

from onnxscope.base.records import replace
from onnxscope.base.text import printable, shorten
from onnxscope.model.findings import Finding
from onnxscope.model.values import Value

_WIDEST_COLUMN = 60
_NOT_IN_JSON = {"details", "tensors"}


def print_json(result: object, **more: object) -> None:
    """Print a result of `api` as one object. It is ASCII, so that any console passes it on."""
    if isinstance(result, msgspec.Struct):
        # Emptied first, since they may not be JSON at all.
        result = replace(result, **dict.fromkeys(_NOT_IN_JSON.intersection(result.__struct_fields__)))
    fields = msgspec.json.decode(msgspec.json.encode(result)) | more
    print(json.dumps({key: value for key, value in fields.items() if key not in _NOT_IN_JSON}, indent=2))


def say(text: str = "") -> None:
    print(printable(text))


def progress(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def table(title: str, rows: Iterable[Sequence[str]], *, right: Sequence[int] = ()) -> None:
    """Print aligned rows under a title, or nothing if there are none. Columns in `right` hold numbers."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    if not cells:
        return
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    if title:
        say(f"\n{title}")
    for row in cells:
        padded = (
            cell.rjust(width) if index in right else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print(f"  {'  '.join(padded)}".rstrip())


def print_values(title: str, values: Iterable[Value]) -> None:
    table(title, [(shorten(value.name, 200), value.dtype, value.shape_text) for value in values])


def print_findings(findings: Iterable[Finding]) -> None:
    rows = [row for entry in findings for row in ((entry.severity, entry.message), ("", entry.advice))]
    table("Findings", rows)
