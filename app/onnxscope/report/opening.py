"""Reading a report that a stranger sent. Nothing in it is run, and nothing is written outside a scratch folder."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import reading, writing
from onnxscope.base.records import Record, replace
from onnxscope.base.text import decode, printable, quoted, shorten
from onnxscope.base.units import GB, MB, format_size
from onnxscope.model.external import locate
from onnxscope.report import record
from onnxscope.report.record import LOG_LINES_KEPT, Report
from onnxscope.trial.recording import MAX_SAMPLES, Timeline

LARGEST_RECORD, LARGEST_LOG, MOST_GROWTH = 32 * MB, 96 * MB, 1 * GB
_MOST_FILES = 10_000
_LONGEST_TIME, _MOST_MEMORY = 1e7, 1 << 50
_AGAIN = "Ask for the report again."
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)


class ImportedReport(Record):
    path: Path
    report: Report
    files: tuple[str, ...] = ()
    """The names in the zip, from the folder of `report.json`."""
    folder: str = ""


def open_report(path: Path) -> ImportedReport:
    """Takes the zip, also one that was unpacked and packed again, or its `report.json` alone."""
    name = printable(path.name)
    with reading(path) as file:
        if b"{" in (head := file.read(8)) and not head.startswith(b"PK"):
            _check_size(path.stat().st_size, LARGEST_RECORD, name)
            return ImportedReport(path, _decoded(head + file.read(), name))
    with _zip(path) as archive:
        names = [entry for entry in archive.NameToInfo if PurePosixPath(entry).name == "report.json"]
        if not names:
            raise UserError(
                f"{name} is no report of onnxscope: it holds no report.json.", "Unpack it, and open a model."
            )
        folder = min(names, key=len).removesuffix("report.json")
        files = tuple(entry.removeprefix(folder) for entry in archive.NameToInfo if entry.startswith(folder))

        def read(member: str, most: int) -> bytes:
            _check_size(archive.getinfo(folder + member).file_size, most, f"{member} in {name}")
            with archive.open(folder + member) as content:
                return content.read(most)  # Without a count, a false size would not bound what is unpacked.

        report = _decoded(read("report.json", LARGEST_RECORD), f"report.json in {name}")
        log = decode(read("onnxruntime.log", LARGEST_LOG)) if "onnxruntime.log" in files else ""
    lines = log.rstrip("\n").rsplit("\n", LOG_LINES_KEPT)[-LOG_LINES_KEPT:] if log else ()
    return ImportedReport(path, replace(report, log=tuple(shorten(line, 4000) for line in lines)), files, folder)


def unpack(received: ImportedReport, names: list[str], destination: Path) -> None:
    with _zip(received.path) as archive:
        for name in (name for name in names if not name.endswith("/")):
            if not (target := locate(destination, name)):
                raise UserError(f"The report holds a file outside its own folder: {quoted(name)}.", _AGAIN)
            with archive.open(received.folder + name) as source, writing(target, make_folder=True) as copy:
                shutil.copyfileobj(source, copy)
            if target.suffix == ".npz":
                with _zip(target):
                    pass


@contextmanager
def _zip(path: Path) -> Iterator[zipfile.ZipFile]:
    name = printable(path.name)
    with reading(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                entries = archive.infolist()
                # Some Windows tools write backslashes.
                archive.NameToInfo = {entry.filename.replace("\\", "/"): entry for entry in entries}
                if len(entries) > _MOST_FILES:
                    raise UserError(f"{name} holds more than {_MOST_FILES:,} files, which no report does.", _AGAIN)
                # Only these two are unpacked piece by piece.
                usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if any(entry.compress_type not in usual or entry.flag_bits & 1 for entry in entries):
                    raise UserError(f"{name} is encrypted, or packed in an unusual way.", "Pack it as a plain zip.")
                _check_size(sum(entry.file_size for entry in entries), path.stat().st_size + MOST_GROWTH, name)
                yield archive
        except (*_DAMAGE, KeyError) as error:
            raise UserError(f"{name} is damaged, or is no zip: {shorten(str(error), 200)}.", _AGAIN) from error


def _check_size(size: int, most: int, name: str) -> None:
    if size > most:
        raise UserError(f"{name} unpacks to {format_size(size)}, and the limit is {format_size(most)}.", _AGAIN)


def _decoded(content: bytes, name: str) -> Report:
    try:
        report = record.decode(decode(content).encode(errors="replace"), name)
    except stored.NewerFormatError:
        raise
    except UserError as error:
        raise UserError(error.problem, _AGAIN) from error
    if not _has_sane_numbers(msgspec.to_builtins(replace(report, feeds=None))):
        raise UserError(f"{name} is damaged: it holds a number that no machine has.", _AGAIN)
    # Its paths are the stranger's, and must never be taken for files here.
    diagnosis = report.diagnosis and report.diagnosis.without_files()
    timeline = report.timeline if _can_be_drawn(report.timeline) else Timeline()
    return replace(report, model_location="", diagnosis=diagnosis, timeline=timeline)


def _has_sane_numbers(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_has_sane_numbers, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int) or abs(value) < 1 << 256


def _can_be_drawn(timeline: Timeline) -> bool:
    samples = (*timeline.samples, *timeline.gpu_samples, (timeline.died_at or 0, timeline.limit))
    is_sane = all(0 <= seconds < _LONGEST_TIME and 0 <= size < _MOST_MEMORY for seconds, size in samples)
    has_stages = bool(timeline.marks) and all(0 <= mark.seconds < _LONGEST_TIME for mark in timeline.marks)
    return is_sane and has_stages and len(samples) + len(timeline.marks) < 4 * MAX_SAMPLES
