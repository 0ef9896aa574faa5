"""What ONNX Runtime's own log tells of a session: which provider it used, and how far a load had come."""

import re
from collections.abc import Sequence
from contextlib import suppress

from onnxscope.base.records import Record
from onnxscope.causes import ort_log
from onnxscope.explain.failures import PARTLY_ON_CPU, provider_in
from onnxscope.explain.lines import Line

_IN_USE = re.compile(r"placed on \[|Provider: \[|Successfully registered|onnxruntime_providers_\w++\.\w++(?:\+| \(|$)")


class OrtMessages(Record):
    partly_on_cpu: bool = False
    provider: str = ""
    unfinished_load: bool = False
    optimizer: str | None = None
    """The one at work when the log ends."""


def ort_messages_in(lines: Sequence[Line]) -> OrtMessages:
    progress = _progress(lines)
    return OrtMessages(
        partly_on_cpu=any(PARTLY_ON_CPU.search(line.text) for line in lines),
        provider=provider_in([line.text for line in lines if _IN_USE.search(line.text)], cpu_counts=True),
        unfinished_load=progress.phase is not None,
        optimizer=progress.optimizer,
    )


def _progress(lines: Sequence[Line]) -> ort_log.LoadProgress:
    progress = ort_log.LoadProgress()
    for line in lines:
        if "Session successfully initialized" in line.text:
            progress = ort_log.LoadProgress()
        elif "onnxruntime" in line.raw:
            with suppress(ValueError, OverflowError, OSError):  # A date that does not exist.
                progress.read(line.text)
    return progress
