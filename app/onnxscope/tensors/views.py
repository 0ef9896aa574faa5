"""Which views suit a tensor, and the few numbers that each one draws."""

import math
import re
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.tensors.data import Array, dtype_name, is_float
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.npy import portable
from onnxscope.tensors.sources.files import read_text_file
from onnxscope.tensors.sources.labels import labels_from_json, labels_from_text
from onnxscope.tensors.sources.literal import parse_nested, without_decoration
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.statistics import is_numeric, measure, pieces

_BINS = 64
_PICTURE_SIDE = 1024
_WAVE_POINTS = 2_000


class View(StrEnum):
    """A way to show a tensor."""

    TABLE = "Table"
    HISTOGRAM = "Histogram"
    HEAT_MAP = "Heat map"
    IMAGE = "Image"
    WAVEFORM = "Waveform"
    TOP = "Top-k"


def suitable_views(name: str, array: Array) -> list[View]:
    """The best comes first."""
    if not is_numeric(array) or array.size < 2:
        return [View.TABLE]
    floating, long_axes = is_float(dtype_name(array)), [size for size in array.shape if size > 1]
    channels = as_channels(array)
    possible = {
        View.TABLE: True,
        View.HISTOGRAM: True,
        View.HEAT_MAP: len(long_axes) > 1,
        View.IMAGE: colour_axis(array) is not None,
        View.WAVEFORM: channels is not None and channels.shape[1] >= 64,
        View.TOP: floating and array.shape[-1] > 1,
    }
    scores = re.search("logit|prob|score|class|pred|softmax", name, re.IGNORECASE)
    if possible[View.WAVEFORM] and floating and not scores and max(long_axes) > 2048:
        best = View.WAVEFORM
    elif possible[View.TOP] and (scores or (array.ndim == 2 and long_axes == [1000])):
        best = View.TOP
    elif possible[View.IMAGE]:
        best = View.IMAGE
    else:
        best = View.HEAT_MAP if possible[View.HEAT_MAP] and floating and array.size > 400 else View.TABLE
    return [best, *(view for view, suits in possible.items() if suits and view is not best)]


def colour_axis(array: Array) -> int | None:
    """Where the colour channels of a picture are: -3 or -1."""
    if array.ndim >= 3 and array.shape[-3] in (3, 4) and min(array.shape[-2:]) >= 8:
        return -3
    return -1 if array.ndim >= 3 and array.shape[-1] in (3, 4) and min(array.shape[-3:-1]) >= 8 else None


def as_channels(array: Array) -> Array | None:
    """One or two channels by their samples, if it has such a shape."""
    squeezed = np.atleast_2d(array.squeeze())
    if not is_numeric(array) or squeezed.ndim > 2 or min(squeezed.shape) not in (1, 2):
        return None
    return squeezed if squeezed.shape[0] <= 2 else squeezed.T


def histogram(array: Array) -> tuple[Array, Array]:
    """Counts and bin edges of the finite values."""
    extent = measure("", array)
    low, high = float(extent.min or 0), float(extent.max or 0)
    if not is_float(dtype_name(array)) and high - low < _BINS and abs(high) < 2**50:
        edges = np.arange(low - 0.5, high + 1)
    else:
        margin = max(abs(low) * 1e-6, 0.5 if low == high else 0)
        edges = np.linspace(max(low - margin, -1e300), min(high + margin, 1e300), _BINS + 1)
    counts = np.zeros(len(edges) - 1, np.int64)
    for piece in pieces(array):
        counts += np.histogram(piece.astype(np.float64), len(counts), (edges[0], edges[-1]))[0]
    return counts, edges


def thinned(plane: Array) -> Array:
    """At most about a million of its values, evenly picked along the first two axes, as floats."""
    steps = tuple(slice(None, None, math.ceil(size / _PICTURE_SIDE)) for size in plane.shape[:2])
    picked = portable(plane[steps])
    return np.asarray(np.abs(picked) if picked.dtype.kind == "c" else picked, np.float64)


def scaled(values: Array) -> tuple[Array, float, float]:
    """The values from 0 to 1, with NaN for all that is not finite, and the range that this stands for."""
    extent = measure("", values)
    low, high = extent.min or 0, extent.max or 0
    with np.errstate(all="ignore"):
        return np.where(np.isfinite(values), (values - low) / (high - low or 1), np.nan), low, high


def envelope(samples: Array) -> tuple[Array, Array]:
    """Positions and values of a line that looks like the whole wave: each window keeps its extremes."""
    if samples.size <= 2 * _WAVE_POINTS:
        return np.arange(samples.size), np.concatenate(list(pieces(samples))).astype(np.float64)
    starts = np.linspace(0, samples.size, _WAVE_POINTS + 1).astype(np.int64)
    extremes = [
        (np.fmin.reduce(window), np.fmax.reduce(window))
        for window in (portable(samples[start:end]).real for start, end in pairwise(starts))
    ]
    return starts[:-1].repeat(2), np.array(extremes, np.float64).reshape(-1)


def top(scores: Array, count: int) -> list[tuple[int, float]]:
    """The `count` highest scores with their flat indexes, highest first."""
    best: list[tuple[int, float]] = []
    offset = 0
    for piece in pieces(scores):
        order = np.argsort(-piece.astype(np.float64), kind="stable")[:count]
        best += [(offset + int(index), float(piece[index])) for index in order if not np.isnan(piece[index])]
        offset += piece.size
    return sorted(best, key=lambda entry: -entry[1])[:count]


def read_labels(
    path: Path, encoding: str | None = None, count: int | None = None, notes: Notes | None = None
) -> dict[int, str]:
    """The names of `count` classes by index, from text or JSON. Assumptions go to `notes`. Raises `UserError`."""
    notes, advice = notes or Notes(), "Give text with one label a line, or JSON."
    try:
        decoded = read_text_file(path, path.name, encoding)
        notes.facts.append(decoded.encoding)
        bare = without_decoration(decoded.text)
        if re.match(r'\s*(\{|\[\s*["\'])', bare):
            labels = labels_from_json(parse_nested(bare, path.name))
        else:
            labels = labels_from_text(decoded.text, count, notes)
    except InputError as error:
        raise UserError(f"{path.name} cannot be read as labels.", advice) from error
    if not labels:
        raise UserError(f"{path.name} holds no labels.", advice)
    return labels
