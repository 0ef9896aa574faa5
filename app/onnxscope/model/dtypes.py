"""ONNX's element types, by their numpy-style names."""

from onnxscope.base.records import Record


class ElementType(Record):
    code: int
    name: str
    bits: int
    onnx_name: str


_TYPES = [
    ElementType(code, name, bits, onnx_name or name.replace("_", ""))
    for code, name, bits, onnx_name in (
        (0, "unknown", 0, "undefined"),
        (1, "float32", 32, "float"),
        (2, "uint8", 8, ""),
        (3, "int8", 8, ""),
        (4, "uint16", 16, ""),
        (5, "int16", 16, ""),
        (6, "int32", 32, ""),
        (7, "int64", 64, ""),
        (8, "string", 0, ""),
        (9, "bool", 8, ""),
        (10, "float16", 16, ""),
        (11, "float64", 64, "double"),
        (12, "uint32", 32, ""),
        (13, "uint64", 64, ""),
        (14, "complex64", 64, ""),
        (15, "complex128", 128, ""),
        (16, "bfloat16", 16, ""),
        (17, "float8_e4m3fn", 8, ""),
        (18, "float8_e4m3fnuz", 8, ""),
        (19, "float8_e5m2", 8, ""),
        (20, "float8_e5m2fnuz", 8, ""),
        (21, "uint4", 4, ""),
        (22, "int4", 4, ""),
        (23, "float4_e2m1fn", 4, "float4e2m1"),
        (24, "float8_e8m0fnu", 8, "float8e8m0"),
        (25, "uint2", 2, ""),
        (26, "int2", 2, ""),
        (27, "float6_e2m3fn", 6, "float6e2m3"),
        (28, "float6_e3m2fn", 6, "float6e3m2"),
    )
]
BY_NAME = {entry.name: entry for entry in _TYPES}
BY_ONNX_NAME = {entry.onnx_name: entry for entry in _TYPES}


def name_of(code: int) -> str:
    """The name of an ONNX type code, or `unknown`."""
    return _TYPES[code if 0 <= code < len(_TYPES) else 0].name


def byte_size(dtype: str, count: int) -> int:
    """The bytes that `count` elements take, packed as ONNX packs them."""
    return (BY_NAME[dtype].bits * count + 7) // 8
