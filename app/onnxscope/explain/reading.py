"""From a log to its explanation."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from onnxscope.base.errors import CancelledError, file_error
from onnxscope.base.files import reading
from onnxscope.base.records import replace
from onnxscope.base.text import printable, shorten
from onnxscope.explain import sifting, wording
from onnxscope.explain.blame import blame
from onnxscope.explain.complaints import Complaints, complaints_in
from onnxscope.explain.crashes import Crash, crashes_in
from onnxscope.explain.deaths import death_alone
from onnxscope.explain.documents import Document, read_document, strings_in
from onnxscope.explain.faults import known_faults
from onnxscope.explain.frame_lines import module_bases
from onnxscope.explain.lines import Line, by_process, read_lines
from onnxscope.explain.machine import Machine, family_in, machine_in
from onnxscope.explain.result import Explanation
from onnxscope.explain.windows import events_in
from onnxscope.process.demangle import demangle
from onnxscope.process.frames import Frame
from onnxscope.trial import ort_errors
from onnxscope.trial.outcome import Stage

_LONGEST_SYMBOL = 400
_EXCERPT_LINES, _EXCERPT_WIDTH = 120, 400
_LINES_BEFORE = 12


def explain_file(path: str | Path, stop: threading.Event | None = None) -> Explanation:
    """Raises `UserError` for a file that cannot be read or is not text, and `CancelledError` once `stop` is set."""
    with reading(Path(path)) as file:
        return explain_stream(file, stop, Path(path).name)


def explain_stream(file: BinaryIO, stop: threading.Event | None = None, name: str = "The input") -> Explanation:
    try:
        text = sifting.sift(sifting.decoded(file, name), stop)
    except OSError as error:
        raise file_error(error, name) from error
    return _explain(text, stop)


def explain_text(text: str, stop: threading.Event | None = None) -> Explanation:
    return _explain(sifting.sift(sifting.pieces_of(text), stop), stop)


def _explain(text: str, stop: threading.Event | None) -> Explanation:
    text = text.encode(errors="replace").decode()  # A lone surrogate could not be written out.
    if death := death_alone(text):
        lines = read_lines(text)
        return _conclude(Crash(death, layout=death.layout, lines=lines), Machine(), Complaints(), "")
    if document := read_document(text):
        return _explain_document(document)
    lines = read_lines(strings_in(text))
    whole = _text_of(lines)
    system, bases = family_in(whole), module_bases(whole)
    crashes = []
    for own in by_process(lines):
        if stop and stop.is_set():
            raise CancelledError
        crashes += crashes_in(own, system, bases)
    events = events_in(lines)
    crash = _choose([*crashes, *(event.crash for event in events)])
    near = _text_of(crash.context) or whole
    machine = machine_in(near, whole)
    if version := next((event.runtime_version for event in events if event.crash is crash), ""):
        machine = replace(machine, runtime_version=version)
    if not machine.os and any(line.tag is not None for line in crash.lines or lines[:100]):
        machine = replace(machine, os="Android")
    # Without frames, or across layouts, two reports may be of one crash.
    others = sum(bool(other.frames and other.death) and other.layout == crash.layout for other in crashes) - 1
    return _conclude(crash, machine, complaints_in(lines), near, max(others, 0))


def _explain_document(document: Document) -> Explanation:
    crash = document.crash
    rows = [document.message, *(f"{frame.place} {frame.hint or ''}" for frame in crash.frames)]
    crash.lines = [Line(number, row, row[:_EXCERPT_WIDTH]) for number, row in enumerate(rows) if row.strip()]
    text = f"OS Version: {document.machine.os}\n{_text_of(crash.lines)}"
    version = document.machine.runtime_version or machine_in(text, text).runtime_version
    return _conclude(crash, replace(document.machine, runtime_version=version), complaints_in(crash.lines), text)


def _choose(crashes: Sequence[Crash]) -> Crash:
    """The last of those that tell most about ONNX Runtime."""

    def worth(crash: Crash) -> tuple[bool, bool, bool, bool, int]:
        names = (*(f"{frame.module} {frame.symbol}" for frame in crash.frames), *crash.callers)
        is_ours = any("onnxruntime" in name.lower() or "ort::" in name for name in names)
        is_report = bool(crash.death and crash.death.opens_a_report)
        return is_ours, is_report, bool(crash.signal), bool(crash.frames), crash.lines[-1].number

    chosen = max(crashes, key=worth, default=Crash())
    if chosen.frames and not chosen.death:
        # In logcat the dying process writes the signal, and another one writes its frames.
        start = chosen.lines[0].number
        before = [other for other in crashes if not other.frames and 0 < start - other.lines[-1].number < 200]
        if before:
            nearest = max(before, key=lambda other: other.lines[-1].number)
            chosen.death, chosen.fault_address = nearest.death, nearest.fault_address
            chosen.lines, chosen.context = [*nearest.lines, *chosen.lines], [*nearest.lines, *chosen.context]
    return chosen


def _conclude(crash: Crash, machine: Machine, complaints: Complaints, text: str, others: int = 0) -> Explanation:
    frames = tuple(map(_readable, crash.frames))
    found = blame(frames, crash.callers)
    crashed = bool(crash.signal or frames)
    # A verbose log that breaks off in a load shows the stage where the frames do not.
    stage = found.stage or (Stage.LOAD if crashed and complaints.unfinished_load else None)
    is_windows = (crash.signal or "").startswith(("STATUS_", "0x"))
    seen = Explanation(
        signal=crash.signal,
        architecture=machine.architecture,
        frames=frames,
        layout=crash.layout or ("ONNX Runtime log" if complaints.lines else "text"),
        fault_address=crash.fault_address,
        where=found.where,
        stage=stage if crashed else complaints.stage,
        error=printable(ort_errors.essence(complaints.error)) if complaints.error else "",
        fell_back=complaints.fell_back,
        excerpt=_excerpt(crash, complaints),
        os=_fact(machine.os) or "Windows" * is_windows,
        device=_fact(machine.device),
        cpu=_fact(machine.cpu),
        features=machine.features,
        runtime_version=machine.runtime_version,
        provider=complaints.provider,
    )
    if seen.failed:
        symbols = "\n".join(frame.symbol or "" for frame in frames)
        seen = replace(seen, known_faults=known_faults(seen, f"{text}\n{symbols}\n{complaints.error}"))
    evidence = wording.Evidence(crash, found, complaints, _text_of(_with_lead(crash)), others)
    return replace(seen, summary=printable(wording.summary(seen, evidence)), advice=wording.advice(seen, evidence))


def _readable(frame: Frame) -> Frame:
    module = printable(shorten(frame.module, _LONGEST_SYMBOL))
    if not frame.symbol:
        return replace(frame, module=module, hint=frame.hint and printable(frame.hint))
    symbol = printable(shorten(demangle(frame.symbol), _LONGEST_SYMBOL))
    source = printable((frame.hint or "").removeprefix(frame.symbol))
    return replace(frame, module=module, symbol=symbol, hint=symbol + source)


def _with_lead(crash: Crash) -> list[Line]:
    """Its lines, after the few before them: an assertion or an exception is printed before the signal."""
    before = [line for line in crash.context if line.number < crash.lines[0].number]
    return [*before[-_LINES_BEFORE:], *crash.lines]


def _excerpt(crash: Crash, complaints: Complaints) -> str:
    lines = {line.number: line for line in (*complaints.lines, *_with_lead(crash)[:_EXCERPT_LINES])}
    return printable("\n".join(shorten(lines[number].raw.rstrip(), _EXCERPT_WIDTH) for number in sorted(lines)))


def _fact(text: str) -> str:
    return printable(shorten(" ".join(text.split()), 80))


def _text_of(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)
