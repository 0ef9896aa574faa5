"""On Windows, ONNX Runtime logs in UTF-16, into the same stream where everything else prints bytes."""

import codecs
import re

# Each of its lines begins with a date or a colour.
_WIDE_START = re.compile(rb"(?:[\x01-\x7f]\x00){2}")
_WIDE_END = b"\n\x00"


class Utf16LogDecoder:
    """Turns the wide lines of a stream into UTF-8, wherever the stream is cut. The rest passes unchanged."""

    def __init__(self) -> None:
        self._decoder: codecs.IncrementalDecoder | None = None
        self._last_byte = b""

    def feed(self, data: bytes) -> bytes:
        """Take the next bytes of the stream, and return them as UTF-8."""
        parts, position = [], 0
        while position < len(data):
            if self._decoder is None:
                start = match.start() if (match := _WIDE_START.search(data, position)) else len(data)
                parts.append(data[position:start])
                position, self._last_byte = start, b""
                self._decoder = codecs.getincrementaldecoder("utf-16-le")("replace") if match else None
                continue
            # Looked for at any offset, so that bytes which another thread put into a line spoil only that line.
            if self._last_byte + data[position : position + 1] == _WIDE_END:
                end = position + 1
            else:
                end = found + len(_WIDE_END) if (found := data.find(_WIDE_END, position)) >= 0 else 0
            text = self._decoder.decode(data[position : end or None], final=bool(end))
            parts.append((text.removesuffix("\n") + "\n" if end else text).encode())
            position, self._last_byte = end or len(data), data[-1:]
            if end:
                self._decoder = None
        return b"".join(parts)
