"""Findings about weights that are not where, or not as large as, the model says."""

import os
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from onnxscope.base.text import quoted
from onnxscope.base.units import GB, counted, format_size
from onnxscope.model.external import external_weights, links_away, locate
from onnxscope.model.findings.finding import Finding, Severity, as_unused, names
from onnxscope.model.graph import External, Format, Model, Weight
from onnxscope.model.stored_tensors import needed_tensors, stored_tensors

_EXPORT_AGAIN = "The file is damaged or its exporter is at fault: export it again."
_UNREAD = "No node reads that data"
_MOST_FILES_NAMED = 5


def find(model: Model) -> Iterator[Finding]:
    needed = cache(lambda: needed_tensors(model))  # Only a faulty model pays for it.
    problems = []
    for location, weights in external_weights(model).items():
        if finding := _check_file(model, location, weights):
            in_use = [(weight, place) for weight, place in weights if weight in needed()]
            if not (in_use and _check_file(model, location, in_use)):
                finding = as_unused(finding, _UNREAD)
            problems.append(finding)
    problems.sort(key=lambda finding: finding.severity is not Severity.ERROR)
    yield from problems[:_MOST_FILES_NAMED]
    if rest := problems[_MOST_FILES_NAMED:]:
        message = f"{counted(len(rest), 'more external data file')} cannot be used."
        yield Finding(rest[0].severity, message, rest[0].advice)
    if wrong := [weight for weight in stored_tensors(model) if _has_wrong_size(weight)]:
        message = f"The data of {names(weight.name for weight in wrong)} does not fit its type and shape."
        finding = Finding(Severity.ERROR, message, _EXPORT_AGAIN)
        yield as_unused(finding, _UNREAD) if needed().isdisjoint(wrong) else finding
    if model.format is Format.ONNX and model.stamp.size >= 2 * GB:
        message = f"The file is {format_size(model.stamp.size)}, and protobuf reads at most 2 GB."
        yield Finding(Severity.ERROR, message, "Export it with external data.")


def _has_wrong_size(weight: Weight) -> bool:
    if any(size < 0 for size in weight.shape):
        return True
    if weight.dtype in ("string", "unknown"):
        return False
    if isinstance(weight.data, External):
        # A length of 0 stands for none, and a negative one is a finding of its file.
        return max(weight.data.length or 0, 0) not in (0, weight.size)
    return weight.raw_size not in (None, weight.size)


def _leads_back_inside(model: Model, location: str) -> bool:
    if "\0" in location or Path(location).anchor:
        return False
    file = model.path.parent / location
    return os.path.isfile(file) and not links_away(model, file)  # noqa: PTH113 (never raises)


def _check_file(model: Model, location: str, weights: list[tuple[Weight, External]]) -> Finding | None:
    subject = f"The external data file {quoted(location)}"
    file = locate(model.path.parent, location)
    if file is None and _leads_back_inside(model, location):
        message = (
            f"The external data path {quoted(location)} could lead outside the model's folder, so it was not read."
        )
        return Finding(Severity.WARNING, message, "Save the model again with its data beside it.")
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
