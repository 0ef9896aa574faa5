"""Tensors, sequences and maps, to and from the C API's `OrtValue`."""

from __future__ import annotations

import ctypes
import math
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from .bundle import Packed
from .c_api import Api, strings

_TENSOR, _SEQUENCE, _MAP = 1, 2, 3
_STRING = 8
# By ONNX's code: numpy's type, and ONNX's name.
_PLAIN = {
    1: ("float32", "float"),
    2: ("uint8", "uint8"),
    3: ("int8", "int8"),
    4: ("uint16", "uint16"),
    5: ("int16", "int16"),
    6: ("int32", "int32"),
    7: ("int64", "int64"),
    8: ("object", "string"),
    9: ("bool", "bool"),
    10: ("float16", "float16"),
    11: ("float64", "double"),
    12: ("uint32", "uint32"),
    13: ("uint64", "uint64"),
    14: ("complex64", "complex64"),
    15: ("complex128", "complex128"),
}
_CODES = {name: code for code, (name, _) in _PLAIN.items()}
_PACKED_BITS = {16: 16, 17: 8, 18: 8, 19: 8, 20: 8, 21: 4, 22: 4, 23: 4}


class Values:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.allocator = api.get("GetAllocatorWithDefaultOptions")
        self._made: list[c_void_p] = []

    def make(self, data: Any) -> c_void_p:
        """It lives until `release_made`."""
        if isinstance(data, dict):
            keys, items = np.array(list(data)), np.array(list(data.values()))
            parts = [keys, items.astype(np.float32) if items.dtype.kind == "f" else items]
            value = self._container(_MAP, parts)
        else:
            value = self._container(_SEQUENCE, data) if isinstance(data, list) else self._tensor(data)
        self._made.append(value)
        return value

    def release_made(self) -> None:
        while self._made:
            self._api.function("ReleaseValue")(self._made.pop())

    def take(self, value: c_void_p) -> Any:
        """Copy a value out, and release it."""
        api = self._api
        try:
            if not value or (api.has("HasValue") and not api.get("HasValue", value, kind=c_int).value):
                return None
            kind = api.get("GetValueType", value, kind=c_int).value
            if kind == _TENSOR:
                return self._read_tensor(value)
            count = api.get("GetValueCount", value, kind=c_size_t).value
            parts = [self.take(api.get("GetValue", value, c_int(index), self.allocator)) for index in range(count)]
            return dict(zip(parts[0].tolist(), parts[1].tolist())) if kind == _MAP else parts
        finally:
            api.function("ReleaseValue")(value)

    def describe(self, type_info: c_void_p) -> tuple[str, list[int | str | None] | None]:
        """A declared type, spelt as the Python binding does. Only tensors are told apart."""
        info = self._api.get("CastTypeInfoToTensorInfo", type_info)
        if not info:
            return "undefined", None
        code, shape = self._type_and_shape(info)
        names = (c_char_p * len(shape))()
        self._api.call("GetSymbolicDimensions", info, names, c_size_t(len(shape)))
        sizes = [size if size >= 0 else (name or b"").decode(errors="replace") for size, name in zip(shape, names)]
        return f"tensor({_PLAIN.get(code, ('', 'undefined'))[1]})", list(sizes)

    def _container(self, kind: int, parts: list[Any]) -> c_void_p:
        items = (c_void_p * len(parts))(*map(self.make, parts))
        value: c_void_p = self._api.get("CreateValue", items, c_size_t(len(parts)), c_int(kind))
        return value

    def _tensor(self, data: Any) -> c_void_p:
        is_text = isinstance(data, np.ndarray) and data.dtype.kind in "OU"
        code = data.element_type if isinstance(data, Packed) else _STRING if is_text else _CODES[data.dtype.name]
        shape = (c_int64 * len(data.shape))(*data.shape)
        value: c_void_p = self._api.get(
            "CreateTensorAsOrtValue", self.allocator, shape, c_size_t(len(shape)), c_int(code)
        )
        if is_text:
            self._api.call("FillStringTensor", value, strings([str(item) for item in data.flat]), c_size_t(data.size))
        elif (raw := np.ascontiguousarray(data.data if isinstance(data, Packed) else data)).size:
            ctypes.memmove(self._api.get("GetTensorMutableData", value), raw.ctypes.data, raw.nbytes)
        return value

    def _type_and_shape(self, info: c_void_p) -> tuple[int, tuple[int, ...]]:
        sizes = (c_int64 * self._api.get("GetDimensionsCount", info, kind=c_size_t).value)()
        self._api.call("GetDimensions", info, sizes, c_size_t(len(sizes)))
        return self._api.get("GetTensorElementType", info, kind=c_int).value, tuple(sizes)

    def _read_tensor(self, value: c_void_p) -> Any:
        api = self._api
        info = api.get("GetTensorTypeAndShape", value)
        code, shape = self._type_and_shape(info)
        api.function("ReleaseTensorTypeAndShapeInfo")(info)
        count = math.prod(shape)
        if code == _STRING:
            size = api.get("GetStringTensorDataLength", value, kind=c_size_t)
            text, starts = ctypes.create_string_buffer(size.value + 1), (c_size_t * count)()
            api.call("GetStringTensorContent", value, text, size, starts, c_size_t(count))
            raw, ends = text.raw, [*starts[1:], size.value]
            items = [raw[start:end].decode(errors="replace") for start, end in zip(starts, ends)]
            return np.array(items, object).reshape(shape)
        if code not in _PLAIN and code not in _PACKED_BITS:
            raise TypeError(f"onnxscope cannot read a tensor of the C API's element type {code}.")
        array = (
            np.empty(shape, _PLAIN[code][0])
            if code in _PLAIN
            else np.empty((count * _PACKED_BITS[code] + 7) // 8, np.uint8)
        )
        if count:
            ctypes.memmove(array.ctypes.data, api.get("GetTensorMutableData", value), array.nbytes)
        return array if code in _PLAIN else Packed(code, shape, array)
