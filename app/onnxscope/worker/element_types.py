"""ONNX's element types, as far as a worker must know them. Codes are those of onnx.proto unless they say otherwise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

STRING = 8


class ElementType(NamedTuple):
    name: str
    """ONNX's own."""
    bits: int
    numpy_name: str | None = None
    """None for a type that numpy lacks."""


TYPES = {
    1: ElementType("float", 32, "float32"),
    2: ElementType("uint8", 8, "uint8"),
    3: ElementType("int8", 8, "int8"),
    4: ElementType("uint16", 16, "uint16"),
    5: ElementType("int16", 16, "int16"),
    6: ElementType("int32", 32, "int32"),
    7: ElementType("int64", 64, "int64"),
    STRING: ElementType("string", 0, "object"),
    9: ElementType("bool", 8, "bool"),
    10: ElementType("float16", 16, "float16"),
    11: ElementType("double", 64, "float64"),
    12: ElementType("uint32", 32, "uint32"),
    13: ElementType("uint64", 64, "uint64"),
    14: ElementType("complex64", 64, "complex64"),
    15: ElementType("complex128", 128, "complex128"),
    16: ElementType("bfloat16", 16),
    17: ElementType("float8e4m3fn", 8),
    18: ElementType("float8e4m3fnuz", 8),
    19: ElementType("float8e5m2", 8),
    20: ElementType("float8e5m2fnuz", 8),
    21: ElementType("uint4", 4),
    22: ElementType("int4", 4),
    23: ElementType("float4e2m1", 4),
    24: ElementType("float8e8m0", 8),
    25: ElementType("uint2", 2),
    26: ElementType("int2", 2),
}
# The C API's enum gained these three in another order.
_IN_C = {24: 26, 25: 24, 26: 25}
_FROM_C = {in_c: code for code, in_c in _IN_C.items()}


class ElementTypeError(TypeError):
    """A tensor whose size we cannot be sure of. No byte of it is copied."""


def to_c(code: int) -> int:
    return _IN_C.get(code, code)


def from_c(code_in_c: int) -> int:
    return _FROM_C.get(code_in_c, code_in_c)


def type_of(code: int) -> ElementType:
    """Raises `ElementTypeError` for a code that we do not know."""
    if code not in TYPES:
        raise ElementTypeError(f"onnxscope cannot pass tensors of element type {code} to or from ONNX Runtime.")
    return TYPES[code]


def byte_size(code: int, shape: Sequence[int], reported: int | None = None) -> int:
    """The bytes of a tensor. Raises `ElementTypeError` if the runtime has `reported` another size."""
    element = type_of(code)
    size = (math.prod(shape) * element.bits + 7) // 8
    if reported is not None and reported != size:
        raise ElementTypeError(f"A {element.name} tensor of shape {list(shape)} takes {size} bytes, not {reported}.")
    return size
