"""Copies a ModelProto out of a file without its large tensor payloads, by walking protobuf's wire format.

The file is read, not mapped: a mapped file that an exporter overwrites would kill us with SIGBUS.
"""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from onnxscope.base.units import MB, format_size
from onnxscope.model.graph import Span
from onnxscope.model.protos import pb

MAX_NESTING = 100
MAX_STRUCTURE_BYTES = 512 * MB
MAX_FIELDS = 3_000_000
INLINE_BYTES = 1024
_WINDOW = 4096

# A stripped tensor notes where it lay under this key. It is random so that no file can forge the note.
SPAN_KEY = f"onnxscope-{os.urandom(8).hex()}"

# The fields of each message that can lead to a tensor.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_ATTRIBUTE_LISTS = {7, 8, 9}
_PACKED_PAYLOADS = {4, 5, 7, 10, 11}
_STRING_DATA, _RAW_DATA, _EXTERNAL_DATA = 6, 9, 13
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


class MalformedError(Exception):
    def __init__(self, offset: int) -> None:
        self.offset = offset


class TruncatedError(Exception):
    def __init__(self, expected_size: int) -> None:
        self.expected_size = expected_size


class TooLargeError(Exception):
    """The structure passes one of the limits, which the message names."""


def read_skeleton(file: BinaryIO, size: int) -> bytes:
    return _Walker(file, size).copy("model", 0, size, depth=0)


def stripped_span(tensor: "pb.TensorProto") -> tuple[Span, int | None] | None:
    """Where a stripped tensor lies in the file, and the size of its `raw_data` if it has any."""
    for entry in tensor.external_data:
        if entry.key == SPAN_KEY:
            offset, length, _, raw_size = map(int, entry.value.split())
            return Span(offset, length), None if raw_size < 0 else raw_size
    return None


def raw_data_span(tensor: "pb.TensorProto") -> Span | None:
    """Where the `raw_data` of a stripped tensor lies in the file."""
    spans = (Span(*map(int, entry.value.split()[2:])) for entry in tensor.external_data if entry.key == SPAN_KEY)
    return next((span for span in spans if span.length >= 0), None)


class _Walker:
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self._size = size
        self._window = b""
        self._window_start = 0
        self._fields_seen = 0
        self._bytes_kept = 0

    def copy(self, kind: str, start: int, end: int, depth: int) -> bytes:
        if depth > MAX_NESTING:
            raise TooLargeError(f"its messages nest more than {MAX_NESTING} deep")
        if kind == "tensor":
            return self._strip_tensor(start, end)
        children = _CHILDREN[kind]
        parts = []
        copied_to = start
        for number, wire_type, field_start, body, field_end in self._fields(start, end):
            if kind == "attribute" and number in _ATTRIBUTE_LISTS:
                break  # A tree ensemble lists millions of numbers, one field each, and no tensor follows.
            if wire_type == _BYTES and number in children and field_end - body > INLINE_BYTES:
                parts.append(self._keep(copied_to, field_start))
                parts.append(_field(number, self.copy(children[number], body, field_end, depth + 1)))
                copied_to = field_end
        parts.append(self._keep(copied_to, end))
        return b"".join(parts)

    def _strip_tensor(self, start: int, end: int) -> bytes:
        parts = []
        raw_start, raw_size = 0, -1
        for number, wire_type, field_start, body, field_end in self._fields(start, end):
            if number == _STRING_DATA or (number in _PACKED_PAYLOADS and wire_type != _BYTES):
                return self._keep(start, end)  # One field an element: copying is faster than walking.
            if number == _RAW_DATA:
                raw_start, raw_size = body, field_end - body
            elif number == _EXTERNAL_DATA:
                return self._keep(start, end)
            elif number not in _PACKED_PAYLOADS:
                parts.append(self._keep(field_start, field_end))
        note = _field(1, SPAN_KEY.encode()) + _field(2, f"{start} {end - start} {raw_start} {raw_size}".encode())
        return b"".join(parts) + _field(_EXTERNAL_DATA, note)

    def _fields(self, position: int, end: int) -> Iterator[tuple[int, int, int, int, int]]:
        """Each field's number, wire type, start, start of body and end."""
        while position < end:
            self._fields_seen += 1
            if self._fields_seen > MAX_FIELDS:
                raise TooLargeError(f"it has more than {MAX_FIELDS:,} nodes, tensors and other parts")
            tag, body = self._varint(position)
            wire_type = tag & 7
            if tag < 8 or wire_type not in (_VARINT, _FIXED64, _BYTES, _FIXED32):
                raise MalformedError(position)
            if wire_type == _BYTES:
                length, body = self._varint(body)
                field_end = body + length
            elif wire_type == _VARINT:
                _, field_end = self._varint(body)
            else:
                field_end = body + (8 if wire_type == _FIXED64 else 4)
            if field_end > end:
                raise TruncatedError(field_end) if end == self._size else MalformedError(position)
            yield tag >> 3, wire_type, position, body, field_end
            position = field_end

    def _varint(self, position: int) -> tuple[int, int]:
        index = position - self._window_start
        if not 0 <= index <= len(self._window) - 10:
            self._file.seek(position)
            self._window, self._window_start, index = self._file.read(_WINDOW), position, 0
        if index < len(self._window) and (first := self._window[index]) < 0x80:
            return first, position + 1
        value = 0
        for count, byte in enumerate(self._window[index : index + 10]):
            value |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                return value, position + count + 1
        raise TruncatedError(self._size + 1) if len(self._window) - index < 10 else MalformedError(position)

    def _keep(self, start: int, end: int) -> bytes:
        self._bytes_kept += end - start
        if self._bytes_kept > MAX_STRUCTURE_BYTES:
            raise TooLargeError(f"its structure, without weights, passes {format_size(MAX_STRUCTURE_BYTES)}")
        if start == end:
            return b""
        if self._window_start <= start and end <= self._window_start + len(self._window):
            return self._window[start - self._window_start : end - self._window_start]
        self._file.seek(start)
        return self._file.read(end - start)


def _field(number: int, body: bytes) -> bytes:
    return _encode_varint(number << 3 | _BYTES) + _encode_varint(len(body)) + body


@lru_cache(maxsize=512)
def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded) + bytes([value])
