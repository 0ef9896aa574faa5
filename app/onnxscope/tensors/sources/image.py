"""A picture as a tensor."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from onnxscope.model.values import Value, format_shape
from onnxscope.tensors.data import Array, is_float
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.pixels import open_image
from onnxscope.tensors.sources.shaping import known_sizes
from onnxscope.tensors.sources.source import ReadOptions

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_RANGES = {
    "unit": "0 to 1",
    "signed": "-1 to 1",
    "imagenet": "ImageNet's mean and deviation",
    "bytes": "0 to 255",
    "raw": "values as stored",
}
_MOST_PIXELS = 100_000_000


def read_image(path: Path, declared: Value, options: ReadOptions, dims: Mapping[str, int]) -> tuple[Array, Notes]:
    """The tensor, and how it was made. Raises `InputError`."""
    shape = declared.shape if declared.shape is not None else (None,) * 4
    if not 2 <= len(shape) <= 5:
        problem = f"expects shape {format_shape(shape)}, which no image has."
        raise InputError(declared.name, problem, "Use another file.")
    sizes = known_sizes(declared.name, shape, dims)
    axes = _axes(sizes, options)
    wanted = dict(zip(axes, sizes[-len(axes) :], strict=True))
    channels = wanted.get("c", 1) or 3
    if channels not in _MODES:
        problem = f"expects shape {format_shape(shape)}, and an image cannot have {channels} channels."
        raise InputError(declared.name, problem, "Check the layout.")
    notes = Notes()
    image = open_image(path, _MODES[channels], declared.name, options, notes)
    size = options.image_size or (wanted["w"] or image.width, wanted["h"] or image.height)
    if size[0] * size[1] > _MOST_PIXELS:
        raise InputError(declared.name, f"cannot take an image of {size[0]} × {size[1]}.", "Choose a smaller size.")
    if size != image.size:
        resize = {"stretch": Image.Image.resize, "crop": ImageOps.fit, "pad": ImageOps.pad}[options.image_fit]
        image = resize(image, size, Image.Resampling.BILINEAR)  # type: ignore[operator]
    normalize = options.image_normalize or ("unit" if is_float(declared.dtype) else "bytes")
    pixels = np.asarray(image).reshape(size[1], size[0], -1)
    if image.mode == "F":
        pixels = np.repeat(pixels, channels, axis=-1)
        pixels[..., 3:] = 255
    if normalize == "bytes" and not is_float(declared.dtype):
        pixels = pixels.round()
    if not pixels.any():
        notes.facts.append("black throughout")
    pixels = _normalized(pixels, normalize)
    if options.image_channels == "bgr" and channels > 1:
        pixels = pixels[..., [2, 1, 0, 3][:channels]]
    if axes == "chw":
        pixels = pixels.transpose(2, 0, 1)
    elif axes == "hw":
        pixels = pixels[..., 0]
    order = "grey" if channels == 1 else options.image_channels.upper()
    notes.facts[:0] = [f"{size[0]} × {size[1]}", axes.upper(), order, _RANGES[normalize]]
    return pixels.reshape((1,) * (len(shape) - pixels.ndim) + pixels.shape), notes


def _axes(sizes: list[int | None], options: ReadOptions) -> str:
    if len(sizes) == 2:
        return "hw"
    if options.image_layout:
        return options.image_layout[1:]
    return "hwc" if sizes[-1] in _MODES and sizes[-3] not in _MODES else "chw"


def _normalized(pixels: Array, normalize: str) -> Array:
    if normalize in ("bytes", "raw"):
        return pixels
    unit = pixels.astype(np.float32) / 255
    if normalize == "imagenet":
        count = pixels.shape[-1]
        mean, deviation = (np.resize(np.array(row, np.float32), count) for row in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))
        return np.asarray((unit - mean) / deviation)
    return unit * 2 - 1 if normalize == "signed" else unit
