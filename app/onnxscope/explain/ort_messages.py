"""What ONNX Runtime itself wrote: an error, a provider that fell back, and how far a load had come."""

import re
from collections.abc import Sequence
from contextlib import suppress

from onnxscope.base.records import Record
from onnxscope.causes import ort_log
from onnxscope.causes.fallbacks import ProviderUnused, cause_of_fallback
from onnxscope.causes.loader_errors import is_loader_error
from onnxscope.causes.ort_errors import OrtError
from onnxscope.causes.parsing import cause_of_error, stage_of_error
from onnxscope.explain.lines import Line
from onnxscope.runtimes.providers import KNOWN
from onnxscope.trial.outcome import Stage
from onnxscope.worker import CPU

_ERROR = re.compile(
    r"\[[EF]:onnxruntime[^\]]{0,300}\] ?(.++)"
    r"|(\[ONNXRuntimeError\] : \d.++)"
    r"|\b(?:OrtException|OnnxRuntimeException|Ort::Exception)'?: (?:Error code - \w++ - message: "
    r"|\[ErrorCode:\w++\] )?(.++)"
    r"|((?:Non-zero status code returned while running|Load model from .{0,400} failed|Failed to find op_id).*+)"
    r"|(The (?:requested API|given) version \[\d++\] is not .++)"
)
_FALLBACK = re.compile(
    r"Falling back to \[?'?\w{0,30}ExecutionProvider|Failed to create \w{1,30}ExecutionProvider"
    r"|Specified provider '\w++' is not in available|No execution providers (?:from session options )?registered"
    r"|(?:attempting to|Couldn't|Failed to) register `?\w{1,30}ExecutionProvider"
    r"|removing requested execution provider|^\*++ ?EP Error"
    r"|(?i:(?:ExecutionProvider|onnxruntime|\bEP\b).{0,200}?fall(?:ing|s)? ?back to (?:the )?CPU)"
)
# These tell of single nodes, and are written by healthy sessions too.
_PARTLY = re.compile(
    r"Some nodes were not assigned to the preferred|Force fallback to CPU|kernel not found in registries"
)
_TELLS_OF_FALLBACK = re.compile(r"ExecutionProvider|onnxruntime|EP Error")
_PROVIDER = re.compile(r"\b(\w{1,30}ExecutionProvider)\b|onnxruntime_providers_(?!shared)([a-z_]{1,20})\.")


class OrtMessages(Record):
    error: str = ""
    """In full, as it was written."""
    cause: OrtError = OrtError()
    library_missing: bool = False
    fallback: ProviderUnused | None = None
    partly_on_cpu: bool = False
    provider: str = ""
    stage: Stage | None = None
    """Of the error."""
    unfinished_load: bool = False
    optimizer: str | None = None
    """The one at work when the log ends."""
    lines: Sequence[Line] = ()


def ort_messages_in(lines: Sequence[Line]) -> OrtMessages:
    errors = [(line, said) for above, line in zip([None, *lines], lines, strict=False) if (said := _error(line, above))]
    fallbacks = [line for line in lines if _FALLBACK.search(line.text) and not _PARTLY.search(line.text)]
    fallback = None
    if fallbacks:
        near = [line for line in lines if -6 <= line.number - fallbacks[0].number <= 6]
        # The error that comes with a fallback is its cause, and the session went on.
        excused = {line.number - distance for line in fallbacks for distance in range(-1, 7)}
        fallbacks = [line for line in near if _TELLS_OF_FALLBACK.search(line.text) or line in fallbacks[:20]]
        fallback = cause_of_fallback(_provider(fallbacks, cpu_counts=False), "\n".join(line.text for line in near))
        errors = [(line, said) for line, said in errors if line.number not in excused or stage_of_error(said)]
    error = errors[-1][1] if errors else ""
    progress = _progress(lines)
    shown = {line.number: line for line in (*fallbacks, *(line for line, _ in errors[-5:]))}
    return OrtMessages(
        error=error,
        cause=cause_of_error(error),
        library_missing=is_loader_error(error),
        fallback=fallback,
        partly_on_cpu=any(_PARTLY.search(line.text) for line in lines),
        provider=fallback.provider if fallback else _provider_in_use(lines),
        stage=stage_of_error(error),
        unfinished_load=progress.phase is not None,
        optimizer=progress.optimizer,
        lines=[shown[number] for number in sorted(shown)],
    )


def _error(line: Line, above: Line | None) -> str:
    text = line.text
    if found := _ERROR.search(text):
        return next(filter(None, found.groups()))
    if text.startswith("what():") and above and re.search(r"Ort::Exception|OnnxRuntimeException", above.text):
        return text.removeprefix("what():").strip()
    is_tagged = line.tag == "onnxruntime" and line.level in ("E", "F")
    return text if is_tagged or ("onnx" in text.lower() and is_loader_error(text)) else ""


def _provider(lines: Sequence[Line], *, cpu_counts: bool) -> str:
    by_library = {known.library: name for name, known in KNOWN.items()}
    # What it falls back to, or what there is instead, was not asked for.
    texts = (re.split(r"Falling back to|Available providers", line.text)[0] for line in lines)
    names = [name or by_library.get(library, "") for text in texts for name, library in _PROVIDER.findall(text)]
    names = [name for name in names if name in KNOWN]
    return next((name for name in names if name != CPU), CPU if cpu_counts and names else "")


def _provider_in_use(lines: Sequence[Line]) -> str:
    telling = re.compile(
        r"placed on \[|Provider: \[|Successfully registered|onnxruntime_providers_\w++\.\w++(?:\+| \(|$)"
    )
    return _provider([line for line in lines if telling.search(line.text)], cpu_counts=True)


def _progress(lines: Sequence[Line]) -> ort_log.LoadProgress:
    progress = ort_log.LoadProgress()
    for line in lines:
        if "Session successfully initialized" in line.text:
            progress = ort_log.LoadProgress()
        elif "onnxruntime" in line.raw:
            with suppress(ValueError, OverflowError, OSError):  # A date that does not exist.
                progress.read(line.text)
    return progress
