"""Where the numbers of a table are, among titles, a header, comments, row labels and margins."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onnxscope.base.text import quoted
from onnxscope.model.values import Value
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources import delimited
from onnxscope.tensors.sources.delimited import Row, counts_up
from onnxscope.tensors.sources.numbers import is_missing, is_number
from onnxscope.tensors.sources.source import ReadOptions

_HEAD_CHARACTERS = 1 << 15
_FEWEST_HEAD_ROWS, _MOST_HEAD_ROWS = 3, 300
# A spreadsheet's errors are in its user's language, and in capitals: #DIV/0!, #¡VALOR!, #NV.
_ERROR = re.compile(r"##+|#[¡¿]?[^\W\d]\S*")


class Layout(NamedTuple):
    """What the first rows of a table show."""

    separator: str
    headings: list[Row]
    """The titles and the header."""
    rows: list[Row]
    """The first rows below them. At least one is not empty."""
    labels: range
    """The cells of a row that name it. Before them is only a margin."""
    columns: range
    """The cells after those, which hold its values."""

    @property
    def first(self) -> Row:
        """The first row that is not empty."""
        return next(row for row in self.rows if not row.is_empty)

    @property
    def has_header(self) -> bool:
        """Whether the last heading names every column, and so is no mere title."""
        return bool(self.headings) and len(self.headings[-1].filled) >= len(self.columns)

    @property
    def line_above(self) -> list[str]:
        """The cells of the heading on the line above the values, if there is one."""
        if self.headings and self.headings[-1].line == self.rows[0].line - 1:
            return self.headings[-1].cells
        return []


def find_layout(text: str, separator: str, declared: Value, options: ReadOptions) -> Layout:
    """Judge a table by its first rows. Raises `InputError` if it holds no numbers."""
    head = _head(data_rows(text, separator, declared.name))
    filled = [row for row in head if not row.is_empty]
    if not head and not text.strip():
        raise delimited.no_values(declared.name)
    headings = filled[: _count_headings(filled, options)]
    if len(headings) == len(filled):
        came = quoted(text.strip().partition("\n")[0])
        raise InputError(declared.name, f"expects {declared.dtype}, and got the text {came}.", "Give numbers.")
    start = headings[-1].line + 1 if headings else 0
    rows, body = [row for row in head if row.line >= start], filled[len(headings) :]
    measured = body
    if options.missing == "nan" and headings and len(headings[-1].cells) == len(body[0].cells):
        measured = [headings[-1], *body]  # A column with a name is no margin, even if it is empty.
    left = min(_count_blank(row.cells) for row in measured)
    right = max(len(row.cells) - 1 - _count_blank(reversed(row.cells)) for row in measured)
    if options.row_labels == "no":
        labels = 0
    else:
        labels = max(_count_labels(headings, body, range(left, right + 1), separator), options.row_labels == "yes")
    labels = min(labels, right - left)
    return Layout(separator, headings, rows, range(left, left + labels), range(left + labels, right + 1))


def data_rows(text: str, separator: str, name: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are not comments."""
    return (row for row in delimited.split_rows(text, separator, name, first_line) if not _is_comment(row.cells[0]))


def _count_blank(cells: Iterable[str]) -> int:
    """How many cells come before the first that is filled."""
    return next(index for index, cell in enumerate(cells) if cell.strip())


def _head(rows: Iterable[Row]) -> list[Row]:
    head, filled, characters = [], 0, 0
    for row in rows:
        head.append(row)
        filled += not row.is_empty
        characters += len(row.text)
        if filled == _MOST_HEAD_ROWS or (characters > _HEAD_CHARACTERS and filled >= _FEWEST_HEAD_ROWS):
            break
    return head


def _is_comment(cell: str) -> bool:
    cell = cell.strip()
    return cell.startswith(("#", "//")) and not (_ERROR.fullmatch(cell) and cell == cell.upper())


def _count_headings(rows: list[Row], options: ReadOptions) -> int:
    if options.header == "no" or not rows:
        return 0
    width = max(len(row.filled) for row in rows[-5:] if row is rows[-1] or is_number(row.filled[-1]))
    count = 0
    while count < len(rows) and _is_heading(rows[count].filled, width):
        count += 1
    if count + 1 >= len(rows):
        return count
    first, below = rows[count], rows[count + 1]
    numbered = counts_up(first.filled)
    # pandas numbers the columns that have no name, but not the column of row labels.
    is_saved = first.cells[:2] == ["", "0"] and bool(below.cells[0].strip())
    is_printed = first.text.startswith(" ") and len(first.cells) == len(below.cells) - 1
    if numbered and (is_saved or is_printed):
        return count + 1
    if options.header == "yes" and (count == 0 or (numbered and len(rows[count - 1].filled) != width)):
        return count + 1
    return count


def _is_heading(cells: list[str], width: int) -> bool:
    """A mistyped or missing value must not be taken for a heading, and dropped."""
    first = cells[0]
    if is_missing(first) or is_number(first) or re.fullmatch(r".?[.,]\d+", first):
        return False
    if any(map(is_number, cells)):
        return len(cells) < width and not first[0].isdigit()
    return bool(re.search(r"[^\W\d]", first)) and (width > 1 or not re.match(r"[-+.]?\d\S*$", first))


def _count_labels(headings: list[Row], body: list[Row], used: range, separator: str) -> int:
    """pandas and R write the rows' own labels in first columns with nothing above them."""
    if not headings:
        return 0
    header, first = headings[-1], body[0]
    if separator == " " and any(_is_printed_above(heading.text, first.text) for heading in headings[-2:]):
        return 1
    if len(header.cells) == len(first.cells):
        named = [bool(cell.strip()) for cell in header.cells[used.start : used.stop]]
        return named.index(True) if named and named[-1] else 0
    if len(header.cells) != len(first.cells) - 1:
        return 0
    # A title may be one cell short by chance, so the labels must look like labels.
    are_quoted = header.text.startswith('"') and all(row.text.rfind('"') == len(row.cells[0]) + 1 for row in body)
    are_words = all(row.cells[0][:1].isalpha() and not is_number(row.cells[0]) for row in body)
    return 1 if are_quoted or are_words else 0


def _is_printed_above(header: str, row: str) -> bool:
    """A printed data frame is aligned to the right, and its header starts beyond the labels."""
    label_end = len(row) - len(row.lstrip()) + len(row.split()[0])
    return len(header.rstrip()) == len(row.rstrip()) and not header[:label_end].strip()
