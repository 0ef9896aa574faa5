"""Splitting text into rows and cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from onnxscope.model.values import Value, format_shape
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.shaping import Shape, shape_for
from onnxscope.tensors.sources.source import ReadOptions

WHOLE_LINES = "\x1f"
"""The separator of text with one value a line: a character that no text holds."""
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " ", "none": WHOLE_LINES}

_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[ ;,\t]*\n', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_COMMA_NUMBERS = re.compile(r"\d,\d+ +[-+]?\d+,\d|^[-+]?\d+ +[-+]?\d+,\d+$")
_LINES_SNIFFED = 20
_CHARACTERS_SNIFFED = 1 << 16


class Row(NamedTuple):
    line: int
    cells: list[str]
    text: str
    """The line as it was written."""
    end: int
    """Where the next row starts in the text."""

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty, without the spaces around them."""
        return list(filter(None, map(str.strip, self.cells)))

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


def stated_separator(text: str, options: ReadOptions) -> tuple[str, str | None]:
    """The text without Excel's `sep=` line, and the separator that the user or that line names."""
    separator = None
    if match := _SEP_LINE.match(text):
        separator, text = match[1], "\n" * match[0].count("\n") + text[match.end() :]
    return text, SEPARATORS[options.separator] if options.separator else separator


def guess_separator(text: str, options: ReadOptions, *, numbers: bool) -> str:
    """Judged by the last lines, since the first may be a title. Only numbers can be parted by spaces."""
    start = text.rfind("\n", 0, max(len(text) - _CHARACTERS_SNIFFED, 0)) + 1
    tail = _QUOTED.sub('""', text[start : start + 4 * _CHARACTERS_SNIFFED])
    lines = [line.strip(" ") for line in tail.splitlines() if line.strip() and line[0] != "#"]
    if numbers:
        lines = [line for line in lines if re.search(r"(?<![^\W\d])\d", line) and not line[0].isalpha()] or lines
    lines = lines[-_LINES_SNIFFED:]
    # In "1,5 2,5" the spaces part the numbers.
    has_decimal_commas = options.decimal == "comma" or (numbers and all(map(_SPACED_COMMA_NUMBERS.search, lines)))
    candidates = "\t;|" if has_decimal_commas else "\t;|,"
    for candidate in candidates:
        if 2 * sum(candidate in line for line in lines) >= max(len(lines), 1):
            return candidate
    return " " if numbers else WHOLE_LINES


def separator_words(separator: str, width: int) -> str:
    """How the cells were parted, for the notes."""
    if width == 1:
        return "one column"
    names = {character: name for name, character in SEPARATORS.items()}
    return f"{names.get(separator, repr(separator))}-separated"


def split_rows(text: str, separator: str, name: str, first_line: int = 1) -> Iterator[Row]:
    """The rows, one by one and without blank lines. Raises `InputError` for the input `name`."""
    written, end = "", 0

    def lines() -> Iterator[str]:
        nonlocal written, end
        for match in _LINE.finditer(text):
            written, end = match[0].removesuffix("\n"), match.end()
            yield written.replace("\t", " ").strip(" ") + "\n" if separator == " " else match[0]

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if written.strip() or len(cells) > 1:
                yield Row(first_line + reader.line_num - 1, cells, written, end)
    except csv.Error as error:
        problem = f"cannot be read at line {first_line + reader.line_num - 1}: {error}."
        raise InputError(name, problem, "Check its quotes.") from error


def check_width(first: Row, row: Row, wanted: int, width: int, *, name: str) -> None:
    """Raise `InputError` unless `row` has as many values as the first."""
    if width != wanted:
        problem = f"is ragged: line {first.line} has {wanted} values, and line {row.line} has {width}."
        raise InputError(name, problem, "Give each row the same number, or name the separator (--separator).")


def fits(rows: int, columns: int, declared: Value) -> bool:
    """Whether a table of this size can fill the input."""
    return rows > 0 and shape_for((rows, columns) if rows > 1 else (columns,), declared) is not None


def table_shape(rows: int, columns: int, declared: Value) -> Shape:
    """The declared shape that a table of this size takes. Raises `InputError` if there is none."""
    came = (rows, columns) if rows > 1 else (columns,)
    if (shape := shape_for(came, declared)) is not None:
        return shape
    if came == (1,):
        advice = "For one value throughout, use constant(VALUE)."
    elif rows > 1 and columns > 1 and fits(rows, columns - 1, declared):
        advice = "Correct the number of values, or drop the first column (--row-labels yes)."
    else:
        advice = "Correct the number of values."
    problem = f"expects shape {format_shape(declared.shape)}, and got {format_shape(came)}."
    raise InputError(declared.name, problem, advice)


def no_values(name: str) -> InputError:
    return InputError(name, "got no values.", "Give at least one, or [] for an empty tensor.")


def counts_up(cells: list[str], start: int = 0) -> bool:
    """Whether the cells are 0, 1, 2..., as pandas and R label the rows and columns that have no name."""
    return all(cell == str(number) for number, cell in enumerate(cells, start))
