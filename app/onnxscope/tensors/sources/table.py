"""Delimited text, as spreadsheets, scripts and people write it."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np

from onnxscope.base.text import quoted
from onnxscope.model.values import Value, format_shape
from onnxscope.tensors.data import Array, is_float
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.numbers import parse_number, to_array
from onnxscope.tensors.sources.shaping import shape_for
from onnxscope.tensors.sources.source import ReadOptions

_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[ ;,\t]*\n', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_ENCLOSED = re.compile(r'"(?:[^"]|"")*"')
_MISSING = {"na", "n/a", "null", "none", "-", "?", "#n/a"}
_ONE_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED_COMMA_NUMBERS = re.compile(r"\d,\d+ +[-+]?\d+,\d|^[-+]?\d+ +[-+]?\d+,\d+$")
_LINES_SNIFFED = 20


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(text: str, declared: Value, options: ReadOptions) -> Array:
    """The values, in the declared shape. They are not yet converted to the declared type."""
    delimiter = None
    if match := _SEP_LINE.match(text):
        delimiter, text = match[1], "\n" * match[0].count("\n") + text[match.end() :]
    if declared.dtype == "string":
        return _strings(text, delimiter or _delimiter(text, options, spaces=False), declared, options)
    delimiter = delimiter or _delimiter(text, options, spaces=True)
    if options.decimal is None and re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},0\d\d\s*", text):
        problem = f"has {quoted(text.strip())}, where the comma may part values, or mark decimals or thousands."
        raise InputError(declared.name, problem, "Write it without the comma, or with a space after it.")
    try:
        return _numbers(text, delimiter, declared, options)
    except InputError:
        # One column with decimal commas looks like two columns. The input's shape may tell which it is.
        lines = [line.strip() for line in text.splitlines() if line.strip()[:1] in tuple("+-0123456789")]
        one_column = delimiter == "," and lines and all(map(_ONE_COMMA_NUMBER.fullmatch, lines))
        if not (one_column and is_float(declared.dtype) and options.decimal is None):
            raise
        return _numbers(text, ";", declared, options)


def _delimiter(text: str, options: ReadOptions, *, spaces: bool) -> str:
    """Judged by the last lines, since the first may be a title."""
    lines = [line.strip(" ") for line in _QUOTED.sub('""', text).splitlines() if line.strip() and line[0] != "#"]
    if spaces:
        lines = [line for line in lines if re.search(r"(?<![^\W\d])\d", line) and not line[0].isalpha()] or lines
    lines = lines[-_LINES_SNIFFED:]
    # In "1,5 2,5" the spaces part the numbers.
    has_decimal_commas = options.decimal == "comma" or (spaces and all(map(_SPACED_COMMA_NUMBERS.search, lines)))
    candidates = "\t;|" if has_decimal_commas else "\t;|,"
    for candidate in candidates:
        if 2 * sum(candidate in line for line in lines) >= max(len(lines), 1):
            return candidate
    return " " if spaces else "\n"


def _rows(text: str, delimiter: str, name: str) -> list[_Row]:
    if delimiter == " ":
        text = "\n".join(line.replace("\t", " ").strip(" ") for line in text.split("\n"))
    reader = csv.reader(io.StringIO(text), delimiter="\x1f" if delimiter == "\n" else delimiter, skipinitialspace=True)
    lines = text.split("\n")
    try:
        # A lone pair of quotes is a missing value, not a blank line.
        rows = [
            _Row(reader.line_num, cells)
            for cells in reader
            if any(map(str.strip, cells)) or lines[reader.line_num - 1] == '""'
        ]
    except csv.Error as error:
        raise InputError(name, f"cannot be read at line {reader.line_num}: {error}.", "Check its quotes.") from error
    if not rows:
        raise InputError(name, "got no values.", "Give at least one, or [] for an empty tensor.")
    return rows


def _strings(text: str, delimiter: str, declared: Value, options: ReadOptions) -> Array:
    lines = [_Row(number, [line]) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(declared.shape or ()) < 2 and len(lines) > 1:
        # Each line is one string. Quotes are CSV's only where they enclose a whole line.
        rows = [_Row(n, [line[1:-1].replace('""', '"') if _ENCLOSED.fullmatch(line) else line]) for n, (line,) in lines]
    else:
        rows = _rows(text, delimiter, declared.name)
    one_too_many = not shape_for((len(rows), len(rows[-1].cells)), declared) and len(rows) > 1
    if options.header == "yes" or (options.header is None and one_too_many):
        rows = rows[1:] or rows
    shape = _shape(rows, declared)
    return np.array([cell for row in rows for cell in row.cells], object).reshape(shape)


def _numbers(text: str, delimiter: str, declared: Value, options: ReadOptions) -> Array:
    rows = [row for row in _rows(text, delimiter, declared.name) if not _is_comment(row.cells)]
    rows = _without_margins(_without_headers(rows, declared, options))
    if not rows:
        came = quoted(text.strip().partition("\n")[0])
        raise InputError(declared.name, f"expects {declared.dtype}, and got the text {came}.", "Give numbers.")
    shape = _shape(rows, declared)
    comma = options.decimal == "comma" if options.decimal else _has_decimal_commas(rows, delimiter, declared.name)
    numbers = []
    for row in rows:
        for column, cell in enumerate(row.cells, 1):
            if (number := parse_number(cell, decimal_comma=comma)) is None:
                what = f"{quoted(cell.strip())}, which is not a number," if cell.strip() else "an empty cell"
                advice = "Use one decimal mark throughout." if re.fullmatch(r"[-\d.,]+\d", cell) else "Correct it."
                raise InputError(declared.name, f"has {what} at line {row.line}, column {column}.", advice)
            numbers.append(number)
    return to_array(numbers, declared.dtype, declared.name).reshape(shape)


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None or parse_number(cell, decimal_comma=True) is not None


def _without_headers(rows: list[_Row], declared: Value, options: ReadOptions) -> list[_Row]:
    if options.header == "no" or not rows:
        return rows
    width = sum(map(bool, rows[-1].cells))
    start = 0
    while start < len(rows) and _is_heading([cell.strip() for cell in rows[start].cells if cell.strip()], width):
        start += 1
    if start == 0 and len(rows) > 1 and (options.header == "yes" or _is_numbered_header(rows, declared)):
        start = 1
    body = rows[start:]
    # pandas and R write the rows' own labels under an empty heading.
    heading = rows[start - 1].cells if start else []
    if body and len(heading) == len(body[0].cells) > 1 and not heading[0].strip():
        return [_Row(row.line, row.cells[1:]) for row in body]
    return body


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's errors start with # too."""
    first = cells[0].strip()
    return first.startswith(("#", "//")) and not re.fullmatch(r"##+|#[A-Z][A-Z/0]*[!?]?", first)


def _is_heading(cells: list[str], width: int) -> bool:
    """A mistyped or missing value must not be taken for a heading, and dropped."""
    if not cells or cells[0].lower() in _MISSING or _is_number(cells[0]) or re.fullmatch(r".?[.,]\d+", cells[0]):
        return False
    if any(map(_is_number, cells)):
        return len(cells) < width and not cells[0][0].isdigit()
    return bool(re.search(r"[^\W\d]", cells[0])) and (width > 1 or not re.match(r"[-+.]?\d\S*$", cells[0]))


def _is_numbered_header(rows: list[_Row], declared: Value) -> bool:
    """pandas heads unnamed columns with 0, 1, 2..., which could also be data."""
    first, width = rows[0].cells, len(rows[-1].cells)
    if first == ["", *_counting(width - 1)]:
        return True
    if first != _counting(width) or not shape_for((len(rows) - 1, width), declared):
        return False
    if not shape_for((len(rows), width), declared):
        return True
    if width > 1 and all(re.search("[.,]", cell) for row in rows[1:] for cell in row.cells):
        problem = "starts with the row 0, 1, 2..., which may be a header or data."
        raise InputError(declared.name, problem, "Say which: set the header option (--header yes or no).")
    return False


def _counting(count: int) -> list[str]:
    return [str(number) for number in range(count)]


def _without_margins(rows: list[_Row]) -> list[_Row]:
    """Spreadsheets write empty columns beside the data."""
    filled = [[index for index, cell in enumerate(row.cells) if cell.strip()] or [0] for row in rows]
    left, right = min((row[0] for row in filled), default=0), max((row[-1] for row in filled), default=0)
    return [_Row(row.line, row.cells[left : right + 1]) for row in rows]


def _has_decimal_commas(rows: list[_Row], delimiter: str, name: str) -> bool:
    doubtful = None
    for row in rows:
        for cell in map(str.strip, row.cells):
            if _COULD_BE_THOUSANDS.fullmatch(cell):
                if "," in cell and not doubtful:
                    doubtful = row.line, cell
            elif "," in cell or "." in cell:
                return parse_number(cell) is None and parse_number(cell, decimal_comma=True) is not None
    if doubtful and delimiter != ";":
        problem = f"has {quoted(doubtful[1])} at line {doubtful[0]}, where the comma may mark decimals or thousands."
        raise InputError(name, problem, "Say which: set the decimal mark (--decimal comma or point).")
    return bool(doubtful)


def _shape(rows: list[_Row], declared: Value) -> tuple[int, ...]:
    width = len(rows[0].cells)
    for row in rows:
        if len(row.cells) != width:
            problem = f"is ragged: line {rows[0].line} has {width} values, and line {row.line} has {len(row.cells)}."
            raise InputError(declared.name, problem, "Give each row the same number.")
    came = (len(rows), width) if len(rows) > 1 else (width,)
    if (shape := shape_for(came, declared)) is None:
        advice = "For one value throughout, use constant(VALUE)." if came == (1,) else "Correct the number of values."
        problem = f"expects shape {format_shape(declared.shape)}, and got {format_shape(came)}."
        raise InputError(declared.name, problem, advice)
    return shape
