"""Opening a picture so that nothing in it is lost: its orientation, its depth and its transparency."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from onnxscope.tensors.data import Array
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.source import ReadOptions

_AS_STORED = "--image-normalize raw"


def open_image(path: Path, mode: str, name: str, options: ReadOptions, notes: Notes) -> Image.Image:
    """The picture in Pillow's `mode`, or in mode F if it is grey and deeper than 8 bits. White is 255 in both.

    Raises `InputError` for the input `name`, if it cannot be read or nothing says which value is white.
    """
    try:
        # Given a path, Pillow maps the file, and scrambles a TIFF that is stored on its side.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file, Image.open(file) as opened:
            if getattr(opened, "is_animated", False):
                notes.facts.append("first frame")
            if opened.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                notes.facts.append("turned upright")
            image = ImageOps.exif_transpose(opened)  # A phone stores its photos on their side.
            if image.mode.startswith(("I", "F")):
                return _deep(_stored_values(image, opened), name, options, notes)
            if image.mode == "CMYK":
                notes.facts.append("from CMYK")
            if image.has_transparency_data and mode != "RGBA":
                image = _opaque(image.convert("RGBA"), options, notes)
            return image.convert(mode)
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        cause = "its format is not known" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(name, f"cannot use the image {path.name}: {cause}.", "Save it again as PNG.") from error


def _stored_values(image: Image.Image, opened: Image.Image) -> Array:
    """Pillow's mode I stands for the 16 bits of a PGM, and for a TIFF's 32 bits with or without a sign."""
    values = np.asarray(image)
    if image.mode == "I" and opened.format != "TIFF":
        return values.astype(np.uint16)
    if image.mode == "I" and opened.getexif().get(ExifTags.Base.SampleFormat, 1) == 1:
        return values.view(np.uint32)
    return values


def _deep(values: Array, name: str, options: ReadOptions, notes: Notes) -> Image.Image:
    if options.image_normalize == "raw":
        if values.dtype.kind != "f" and not np.array_equal(values.astype(np.float32), values):
            raise InputError(name, "got an image with integers too large to keep exactly.", "Save it as .npy.")
        return Image.fromarray(values.astype(np.float32))
    is_float, is_16_bits = values.dtype.kind == "f", values.dtype.itemsize == 2
    lowest, highest = values.min(), values.max()
    whites = [1, 255, 65535] if is_float else [255, 65535]
    white = 65535 if is_16_bits else next((white for white in whites if lowest >= 0 and highest <= white), None)
    if white is None or (is_16_bits and 0 < highest <= 255 and not options.image_normalize):
        kind = "16-bit" if is_16_bits else values.dtype.name
        problem = f"got a {kind} image with values from {lowest:g} to {highest:g}, and cannot tell what is white."
        raise InputError(name, problem, f"Take the values as they are stored ({_AS_STORED}), or scale them first.")
    notes.facts.append(f"{values.dtype.name} with white at {white}")
    if not is_16_bits and white != 1:
        notes.warnings.append(f"The file does not say which value is white. Its values can be kept ({_AS_STORED}).")
    elif is_16_bits and 0 < highest < 4096:
        notes.warnings.append(f"It uses at most 12 of its 16 bits, and is dark. Its values can be kept ({_AS_STORED}).")
    return Image.fromarray((values.astype(np.float64) * 255 / white).astype(np.float32))


def _opaque(image: Image.Image, options: ReadOptions, notes: Notes) -> Image.Image:
    """Most programs drop the alpha channel, and so do we, unless the picture is drawn in it."""
    pixels = np.asarray(image).reshape(-1, 4)
    alpha = pixels[:, 3]
    if alpha.min() == 255:
        return image
    background = options.image_background
    if background is None:
        hidden, visible = pixels[alpha.argmin(), :3], pixels[alpha > alpha.min(), :3]
        if len(visible) and (visible == hidden).all(axis=1).mean() >= 0.5:
            background = "white" if hidden.mean() < 128 else "black"
        notes.warnings.append("It is partly transparent. Choose what lies behind it (--image-background).")
    if background in (None, "none"):
        notes.facts.append("alpha dropped")
        return image
    notes.facts.append(f"on {background}")
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image)
