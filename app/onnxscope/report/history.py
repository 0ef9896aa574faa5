"""The latest outcomes, kept so that a report can be exported after a restart."""

import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import home, reading, writing
from onnxscope.base.records import Record, replace
from onnxscope.base.units import MB
from onnxscope.report.record import FORMAT_VERSION, Report, decode, encode, with_hash
from onnxscope.trial.outcome import Status

if TYPE_CHECKING:
    from onnxscope.tensors.data import Data

# Failures are counted apart, so that a row of healthy loads does not push out the crash worth reporting.
KEPT_OF_EACH_KIND = 50
MAX_INPUT_BYTES = 8 * MB


class _Verdict(Record):
    status: Status
    headline: str
    signature: str = ""


class _Subject(Record):
    path: str


class _Head(Record):
    created: datetime
    outcome: _Verdict
    model: _Subject


class Entry(Record):
    id: str
    created: datetime
    model: str
    status: Status
    headline: str
    signature: str = ""
    repeats: int = 1
    """How many entries have its signature."""

    @property
    def group(self) -> str:
        return f"{self.signature} × {self.repeats}" if self.repeats > 1 else self.signature


def remember(report: Report, supplied: "Mapping[str, Data]") -> Report:
    """Add an outcome, with the user's tensors if it failed on them and they are small. Returns what was kept."""
    kind = "fine" if report.outcome.status in (Status.OK, Status.CANCELLED) else "failed"
    if kind == "failed":
        # Hashing reads the whole model. A failure pays now, as its model may soon be edited; others at export.
        report = with_hash(report)
    path = _folder() / f"{report.created:%Y%m%d-%H%M%S-%f}-{os.urandom(2).hex()}-{kind}.json"
    with writing(path, make_folder=True) as file:
        file.write(encode(report))
    if supplied and kind == "failed":
        from onnxscope.tensors import npy

        size = sum(array.nbytes for name, data in supplied.items() for _, array in npy.flatten(name, data))
        if size <= MAX_INPUT_BYTES:
            with writing(path.with_suffix(".npz")) as file:
                npy.write_npz(file, supplied)
    for old in sorted(_folder().glob(f"*-{kind}.json"))[:-KEPT_OF_EACH_KIND]:
        with suppress(OSError):
            old.with_suffix(".npz").unlink(missing_ok=True)
            old.unlink()
    return report


def entries() -> list[Entry]:
    """Newest first. An entry that cannot be read is passed over."""
    found = []
    for path in sorted(_folder().glob("*.json"), reverse=True):
        with suppress(UserError):
            head = stored.load(path, _Head, FORMAT_VERSION)
            verdict = head.outcome
            found.append(
                Entry(path.stem, head.created, head.model.path, verdict.status, verdict.headline, verdict.signature)
            )
    counts = Counter(entry.signature for entry in found)
    return [replace(entry, repeats=counts[entry.signature]) if entry.signature else entry for entry in found]


def grouped(listed: list[Entry]) -> list[Entry]:
    """Only the newest of each crash."""
    newest = {entry.signature or entry.id: entry for entry in reversed(listed)}
    return [entry for entry in listed if newest[entry.signature or entry.id] is entry]


def recall(entry: Entry) -> "tuple[Report, Mapping[str, Data]]":
    from onnxscope.tensors import npy

    path = _folder() / f"{entry.id}.json"
    with reading(path) as file:
        report = decode(file.read(), str(path))
    tensors = _folder() / f"{entry.id}.npz"
    if not tensors.exists():
        return report, {}
    arrays = npy.read_npz(tensors)
    return report, {feed.name: npy.gather(feed.name, arrays) for feed in report.feeds or () if not feed.recipe}


def _folder() -> Path:
    return home() / "history"
