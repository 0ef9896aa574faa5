"""The files that hold a model's external data."""

import os
from pathlib import Path, PureWindowsPath

from onnxscope.model.graph import External, Model, Weight
from onnxscope.model.stored_tensors import stored_tensors


def external_weights(model: Model) -> dict[str, list[tuple[Weight, External]]]:
    """The externally stored tensors, by the location that the model gives."""
    by_location: dict[str, list[tuple[Weight, External]]] = {}
    for weight in stored_tensors(model):
        if isinstance(weight.data, External):
            by_location.setdefault(weight.data.location, []).append((weight, weight.data))
    return by_location


def locate(folder: Path, location: str) -> Path | None:
    """The file that `location` names, or None if that is not a path inside `folder` on every platform."""
    written = PureWindowsPath(location)
    if not location or "\0" in location or written.anchor or ".." in written.parts:
        return None
    return folder / location


def links_away(model: Model, file: Path) -> bool:
    """Whether links lead out of the model's folder, and also out of the folder that the model links to."""
    target = Path(os.path.realpath(file))
    return not any(map(target.is_relative_to, (model.path.parent.resolve(), model.path.resolve().parent)))


def external_files(model: Model) -> dict[str, Path]:
    """The external data that exists and belongs to the model, by location."""
    located = {location: locate(model.path.parent, location) for location in external_weights(model)}
    return {
        location: file
        for location, file in located.items()
        if file and os.path.isfile(file) and not links_away(model, file)  # noqa: PTH113 (never raises)
    }
