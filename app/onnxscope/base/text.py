"""Text as people save it, and text from strangers made safe to show."""

import codecs
import re

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes) -> str:
    """Decode a text file of unknown encoding, with `\\n` for every kind of line end."""
    try:
        text = data.decode(_encoding_of(data))
    except UnicodeDecodeError as error:
        legacy = error.encoding.startswith("utf-8")
        text = data.decode("cp1252" if legacy else _encoding_of(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def is_text(head: bytes) -> bool:
    return not _BINARY.search(decode(head))


def printable(text: str) -> str:
    """Escape what would steer a terminal or reorder the text around it."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def quoted(name: str) -> str:
    return f"'{shorten(name, 80)}'"


def markdown_text(value: object) -> str:
    """One line that Markdown shows as written: no markup, link or mention."""
    line = printable(" ".join(str(value).split()))
    return re.sub(r"[\\`*\[\]<>|~#@&!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", line)


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = data[0:400:2], data[1:400:2]
    if odd and odd.count(0) > 0.7 * len(odd) and not even.count(0):
        return "utf-16-le"
    if odd and even.count(0) > 0.7 * len(even) and not odd.count(0):
        return "utf-16-be"
    return "utf-8"
