"""Named values on disk: a JSON manifest, and one file of raw tensor bytes. Nothing is pickled."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

_ALIGNMENT = 64


@dataclass(frozen=True)
class Packed:
    """A tensor of a type that numpy lacks, such as bfloat16 or int4, in ONNX's own byte layout."""

    element_type: int
    shape: tuple[int, ...]
    data: Any


def write(path: Path, values: Mapping[str, Any]) -> None:
    """Values are arrays, `Packed` tensors, lists (sequences), dicts (maps) or None (an empty optional)."""
    with path.with_suffix(".bin").open("wb") as payload:
        manifest = {name: _describe(value, payload) for name, value in values.items()}
    path.write_text(json.dumps(manifest))


def read(path: Path, *, mapped: bool = False) -> dict[str, Any]:
    """With `mapped`, tensors are copy-on-write views of the file and cost no memory until they are read."""
    file = path.with_suffix(".bin")
    payload = np.memmap(file, np.uint8, "c") if mapped else np.fromfile(file, np.uint8)
    return {name: _restore(entry, payload) for name, entry in json.loads(path.read_text()).items()}


def _describe(value: Any, payload: BinaryIO) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return {"sequence": [_describe(item, payload) for item in value]}
    if isinstance(value, dict):
        return {"map": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, Packed):
        return {"packed": value.element_type, "shape": value.shape, **_append(value.data, payload)}
    if not isinstance(value, np.ndarray):
        raise TypeError(f"onnxscope cannot carry a value of the kind {type(value).__name__}.")
    if value.dtype.kind in "OUT":
        return {"strings": [str(item) for item in value.flat], "shape": value.shape}
    return {"dtype": value.dtype.str, "shape": value.shape, **_append(value, payload)}


def _plain(item: Any) -> Any:
    return item.item() if isinstance(item, (np.generic, np.ndarray)) else item


def _append(array: Any, payload: BinaryIO) -> dict[str, int]:
    payload.write(bytes(-payload.tell() % _ALIGNMENT))
    offset = payload.tell()
    payload.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return {"offset": offset, "length": payload.tell() - offset}


def _restore(entry: Any, payload: Any) -> Any:
    if entry is None:
        return None
    if "sequence" in entry:
        return [_restore(item, payload) for item in entry["sequence"]]
    if "map" in entry:
        return dict(entry["map"])
    shape = tuple(entry["shape"])
    if "strings" in entry:
        return np.fromiter(entry["strings"], object, math.prod(shape)).reshape(shape)
    data = np.asarray(payload[entry["offset"] : entry["offset"] + entry["length"]])
    if "packed" in entry:
        return Packed(entry["packed"], shape, data)
    return data.view(entry["dtype"]).reshape(shape)
