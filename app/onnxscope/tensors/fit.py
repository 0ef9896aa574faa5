"""Making the user's data the type that an input declares, or saying why it is not."""

from typing import Any

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.base.text import quoted
from onnxscope.model.values import Kind, Value, format_shape
from onnxscope.tensors.data import Array, Data, dtype_name, is_float, is_integer, is_packed, numpy_dtype
from onnxscope.tensors.npy import portable


class InputError(UserError):
    """Something is wrong with what was given for the input `name`."""

    def __init__(self, name: str, problem: str, advice: str = "") -> None:
        super().__init__(f"Input {quoted(name)} {problem}", advice)
        self.name = name


def convert(array: Array, dtype: str, name: str) -> Array:
    """Change the type where that keeps every value, but for rounding to a narrower float."""
    came = dtype_name(array)
    if dtype == "unknown":
        dtype = came
    if (came == "string") != (dtype == "string") or (array.dtype.kind in "VMm" and not is_packed(came)):
        if array.size:
            raise InputError(name, f"expects {dtype}, and got {came}.", f"Give {dtype} values.")
        return np.empty(array.shape, numpy_dtype(dtype))
    if dtype == "string":
        return _as_strings(array, name)
    if came == dtype:
        return np.asarray(array, numpy_dtype(dtype), order="C")
    if array.dtype.kind == "c" and "complex" not in dtype:
        raise InputError(name, f"expects {dtype}, and got {came}.", "Give the real part, or the magnitude.")
    source = portable(array)
    with np.errstate(all="ignore"):
        result = source.astype(numpy_dtype(dtype), order="C")
        changed = _changed(source, result, dtype)
    if changed.any():
        index = np.unravel_index(int(changed.argmax()), changed.shape)
        place = f" at {[int(part) for part in index]}" if index else ""
        reason = "is not a whole number" if is_integer(dtype) and source[index] % 1 else "is out of its range"
        value = str(source[index]).removesuffix(".0")
        raise InputError(name, f"expects {dtype}, and the value {value}{place} {reason}.", "Correct the value.")
    return result


def check_shape(shape: tuple[int, ...], declared: Value, name: str) -> None:
    expected = declared.shape
    if expected is None:
        return
    compared = f"expects shape {format_shape(expected)}, and got {format_shape(shape)}"
    if len(shape) != len(expected):
        advice = "Add the batch dimension." if len(shape) + 1 == len(expected) and shape else "Reshape the data."
        raise InputError(name, f"{compared}: rank {len(expected)}, not {len(shape)}.", advice)
    for axis, (size, wanted) in enumerate(zip(shape, expected, strict=True)):
        if isinstance(wanted, int) and size != wanted:
            raise InputError(name, f"{compared}: axis {axis} must be {wanted}, not {size}.", "Resize the data.")


def fit(data: Any, declared: Value, name: str | None = None) -> Data:
    """The data in the declared type. Raises `InputError`, for the input `name`, if its kind, shape or values misfit."""
    name = name or declared.name
    element = declared.element
    if element and declared.kind is Kind.OPTIONAL:
        return None if data is None else fit(data, element, name)
    if element and declared.kind is Kind.SEQUENCE:
        if isinstance(data, np.ndarray) and data.ndim:
            # One tensor of the element's rank is a sequence of one; with an axis more, that axis is the sequence.
            stacked = element.shape is not None and data.ndim == len(element.shape) + 1
            data = [data[index, ...] for index in range(len(data))] if stacked else [data]
        if isinstance(data, list):
            return [fit(item, element, name) for item in data]
    elif element and declared.kind is Kind.MAP:
        if isinstance(data, dict):
            keys = convert(np.array(list(data)), declared.key_dtype or "string", name)
            values = convert(np.array(list(data.values())), element.dtype, name)
            return dict(zip(keys.tolist(), values.tolist(), strict=True))
    elif isinstance(data, np.ndarray):
        check_shape(data.shape, declared, name)
        return convert(data, declared.dtype, name)
    came = {dict: "a map", list: "a sequence", type(None): "nothing"}.get(type(data), "a tensor")
    raise InputError(name, f"expects {declared}, and got {came}.", "Give data of that kind.")


def _as_strings(array: Array, name: str) -> Array:
    try:
        # ONNX Runtime would take bytes for the text "b'...'".
        items = (item.decode() if isinstance(item, bytes) else str(item) for item in array.flat)
        return np.fromiter(items, object, array.size).reshape(array.shape)
    except UnicodeDecodeError as error:
        raise InputError(name, "got bytes that are not UTF-8.", "Save the strings as UTF-8.") from error


def _changed(source: Array, result: Array, dtype: str) -> Array:
    back = portable(result)
    if not (is_float(dtype) or "complex" in dtype):
        # The sign is compared too: -1 survives a round trip through an unsigned type of its own width.
        return np.asarray((back.astype(source.dtype) != source) | ((back < 0) != (source < 0)))
    lost = (np.isfinite(source) != np.isfinite(back)) | (np.isnan(source) != np.isnan(back))
    if is_packed(dtype):
        import ml_dtypes  # Late: it is slow to import, and few models need it.

        # Some of these types have no infinity, and saturate instead.
        limits = ml_dtypes.finfo(numpy_dtype(dtype))  # type: ignore[no-untyped-call]
        lost |= np.isfinite(source) & (np.abs(source) > float(limits.max) * (1 + float(limits.eps) / 2))
    return np.asarray(lost)
