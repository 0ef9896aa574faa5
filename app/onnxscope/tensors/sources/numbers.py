"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from onnxscope.tensors.data import Array, is_integer
from onnxscope.tensors.fit import InputError

Number = int | float
COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = re.compile(r"|<?n/?a>?|null|none|[-?]|\\n|#nv|#\S*[/!?]\S*|err:\d+", re.IGNORECASE)
_WORDS: dict[str, Number] = {"true": 1, "false": 0, "∞": float("inf"), "-∞": -float("inf")}
_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,4})?|nan|inf(?:inity)?)", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:([.,' ’_])\d{3})(?:\1\d{3})*(?:[.,]\d*)?")  # noqa: RUF001


def parse_number(text: str, *, decimal_comma: bool = False) -> Number | None:
    """The number, which may have thousands separators, or None if the text is not one."""
    text = text.strip().lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if text in _WORDS:
        return _WORDS[text]
    mark = "," if decimal_comma else "."
    if len(text) > 4 and (grouped := _GROUPED.fullmatch(text)) and grouped[1] != mark:
        text = text.replace(grouped[1], "")
    if decimal_comma:
        text = "" if "." in text else text.replace(",", ".")
    if len(text) > 400 or not _PLAIN.fullmatch(text):
        return None
    if text.lstrip("+-").isdigit():
        return int(text)
    number = float(text)
    if abs(number) >= 2**53 and "n" not in text:
        # A float has lost the last digits of a large whole number, or has overflowed altogether.
        return int(exact) if (exact := Decimal(text)) == exact.to_integral_value() else number
    return number


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return parse_number(text) is not None or parse_number(text, decimal_comma=True) is not None


def is_missing(text: str) -> bool:
    """Whether the text is empty, a word such as NA, or a spreadsheet's error such as #DIV/0!."""
    return bool(_MISSING.fullmatch(text))


def to_array(numbers: Sequence[Number], dtype: str, name: str) -> Array:
    """An array that holds every one of the numbers exactly, if `dtype` is an integer type."""
    try:
        if is_integer(dtype) and all(isinstance(number, int) or number.is_integer() for number in numbers):
            whole = [int(number) for number in numbers]
            return np.array(whole, np.uint64 if max(whole, default=0) >= 2**63 and min(whole) >= 0 else np.int64)
        return np.array(numbers, np.float64)
    except OverflowError as error:
        largest = f"{Decimal(max(numbers, key=abs)):.6g}"
        raise InputError(name, f"expects {dtype}, and {largest} is out of its range.", "Correct the value.") from error
