"""Findings about weights that are not where, or not as large as, the model says."""

import stat
from collections.abc import Iterator

from onnxscope.base.text import quoted
from onnxscope.base.units import GB, counted, format_size
from onnxscope.model.external import external_weights, links_away, locate
from onnxscope.model.findings.finding import Finding, Severity, names
from onnxscope.model.graph import External, Format, Model, Weight

_EXPORT_AGAIN = "The file is damaged or its exporter is at fault: export it again."
_MOST_FILES_NAMED = 5


def find(model: Model) -> Iterator[Finding]:
    problems = [
        finding
        for location, weights in external_weights(model).items()
        if (finding := _check_file(model, location, weights))
    ]
    yield from problems[:_MOST_FILES_NAMED]
    if rest := problems[_MOST_FILES_NAMED:]:
        severity = Severity.ERROR if any(entry.severity is Severity.ERROR for entry in rest) else Severity.WARNING
        yield Finding(severity, f"{counted(len(rest), 'more external data file')} cannot be used.", rest[0].advice)
    if wrong := [weight.name for weight in model.all_weights() if _has_wrong_size(weight)]:
        yield Finding(Severity.ERROR, f"The data of {names(wrong)} does not fit its type and shape.", _EXPORT_AGAIN)
    if model.format is Format.ONNX and model.stamp.size >= 2 * GB:
        message = f"The file is {format_size(model.stamp.size)}, and protobuf reads at most 2 GB."
        yield Finding(Severity.ERROR, message, "Export it with external data.")


def _has_wrong_size(weight: Weight) -> bool:
    sized = weight.raw_size is not None and weight.dtype not in ("string", "unknown")
    return any(size < 0 for size in weight.shape) or (sized and weight.raw_size != weight.size)


def _check_file(model: Model, location: str, weights: list[tuple[Weight, External]]) -> Finding | None:
    subject = f"The external data file {quoted(location)}"
    file = locate(model.path.parent, location)
    if file is None:
        message = f"The external data path {quoted(location)} leads outside the model's folder, so it was not read."
        advice = "Save the model again with its data beside it. If it came from a stranger, do not trust it."
        return Finding(Severity.ERROR, message, advice)
    if any(place.offset < 0 or (place.length or 0) < 0 for _, place in weights):
        return Finding(Severity.ERROR, f"{subject} is given an offset or length that is not valid.", _EXPORT_AGAIN)
    needed = max(place.offset + max(place.length or 0, weight.size) for weight, place in weights)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError
        file.open("rb").close()
    except PermissionError:
        return Finding(Severity.ERROR, f"{subject} cannot be read: no permission.", "Change its permissions.")
    except OSError:
        message = f"{subject} is missing. It should hold {counted(len(weights), 'weight')}, {format_size(needed)}."
        return Finding(Severity.ERROR, message, "Download it too, and put it beside the model under that name.")
    if status.st_size < needed:
        message = f"{subject} is too short: it has {status.st_size:,} bytes, and the model needs {needed:,}."
        return Finding(Severity.ERROR, message, "It is truncated, or only a Git LFS pointer. Download it again.")
    if links_away(model, file):
        message = f"{subject} is a link that leads outside the model's folder, so onnxscope does not read it."
        advice = "Recent ONNX Runtime releases refuse it too. Put the file itself beside the model."
        return Finding(Severity.WARNING, message, advice)
    return None
