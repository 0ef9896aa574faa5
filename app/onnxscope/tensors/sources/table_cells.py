"""The cells of a table as numbers. numpy reads the plain blocks of lines, and the rest is read cell by cell."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from onnxscope.base.text import quoted
from onnxscope.model.values import Value
from onnxscope.tensors.data import Array, is_integer, is_packed
from onnxscope.tensors.fit import InputError, convert
from onnxscope.tensors.sources import delimited
from onnxscope.tensors.sources.delimited import WHOLE_LINES, Row
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.numbers import COULD_BE_THOUSANDS, Number, is_missing, parse_number, to_array
from onnxscope.tensors.sources.source import ReadOptions
from onnxscope.tensors.sources.table_layout import Layout, data_rows

_BLOCK_CHARACTERS = 1 << 17
_QUOTED_COMMA = re.compile(r'"[^",\n]*\d,\d')


class CellReader:
    """Reads the values that a layout points to."""

    def __init__(self, text: str, layout: Layout, declared: Value, options: ReadOptions, notes: Notes) -> None:
        self._text, self._layout, self._declared, self._options = text, layout, declared, options
        self._has_commas = "," in text
        self._check_first_widths()
        self.decimal_comma = options.decimal == "comma" if options.decimal else self._has_decimal_commas(notes)
        self.empty_lines: list[int] = []
        """The rows that hold nothing but separators, and were skipped."""
        self.last_line = 0
        """The last line with values, or the first of a block that has only such lines."""

    def read(self) -> Array:
        """The rows and columns. Raises `InputError`, which names the line at fault."""
        width, count = len(self._layout.columns), 0
        # Room for the most rows that the text could hold. Pages that stay unused cost nothing.
        room = min(self._text.count("\n"), len(self._text) // width) + 1
        table = None
        for line, block in self._blocks():
            values = self._plain(block)
            if values is None:
                values = self._cell_by_cell(self._rows(line, block))
            else:
                self.last_line = line
            values = self._narrowed(values)
            if table is None:
                table = np.zeros((room, width), values.dtype)
            table = table.astype(np.result_type(table, values), copy=False)
            table[count : count + len(values)] = values
            count += len(values)
        return np.zeros((0, width)) if table is None else table[:count]

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """What follows the headings, in whole lines, each block with the number of its first line."""
        line, start = 1, 0
        if headings := self._layout.headings:
            line, start = headings[-1].line + 1, headings[-1].end
        while start < len(self._text):
            end = self._text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(self._text)
            block = self._text[start:end]
            if not block.isspace():
                yield line, block
            line, start = line + block.count("\n"), end

    def _rows(self, line: int, block: str) -> Iterator[Row]:
        return data_rows(block, self._layout.separator, self._declared.name, line)

    def _plain(self, block: str) -> Array | None:
        """The values of a block, or None if numpy might read it differently from `_cell_by_cell`."""
        layout, columns = self._layout, self._layout.columns
        if not block.isascii() or (self.decimal_comma and ("." in block or layout.separator == ",")):
            return None
        if layout.labels and ("#" in block or "//" in block):
            return None  # numpy would take the start of a comment for a row's label.
        if self.decimal_comma:
            block = block.replace(",", ".")
        width = max(len(layout.first.cells), columns.stop)
        ignored: dict[int | str, Callable[[str], int]] = {}
        for column in chain(range(columns.start), range(columns.stop, width)):
            ignored[column] = _label if column in layout.labels else _margin
        # numpy reads one long row in half the time of as many lines.
        as_one_row = width == 1 and not any(character in block for character in ' \t"')
        lines = [block.replace("\n", " ")] if as_one_row else block.split("\n")
        if '"' in block and any(line.count('"') % 2 for line in lines):
            return None
        separator = None if as_one_row else {" ": None, WHOLE_LINES: ";"}.get(layout.separator, layout.separator)
        try:
            values = np.loadtxt(lines, delimiter=separator, comments=None, quotechar='"', converters=ignored, ndmin=2)
        except (ValueError, TypeError):
            return None
        values = values.T if as_one_row else values
        if values.shape[1] != width or not self._is_exact(values, block):
            return None
        return values[:, columns.start : columns.stop]

    def _is_exact(self, values: Array, block: str) -> bool:
        """A float may have lost an integer's last digits, or have overflowed, or be a NaN whose row must go."""
        if self._options.missing == "skip" and np.isnan(values).any():
            return False
        if is_integer(self._declared.dtype):
            return not (np.abs(values) >= 2**53).any()
        infinities = np.count_nonzero(np.isinf(values))
        return not infinities or bool(infinities == block.lower().count("inf"))

    def _narrowed(self, values: Array) -> Array:
        """In the input's own type, which saves memory. A value that does not fit is reported later, with its place."""
        if not is_packed(self._declared.dtype):
            with suppress(InputError):
                return convert(values, self._declared.dtype, self._declared.name)
        return values

    def _cell_by_cell(self, rows: Iterable[Row]) -> Array:
        missing, width = self._options.missing, len(self._layout.columns)
        numbers: list[Number] = []
        for row in rows:
            if row.is_empty and missing == "nan":
                numbers += [math.nan] * width
            elif row.is_empty and len(row.cells) > 1:
                self.empty_lines.append(row.line)
            else:
                self.last_line = row.line
                values = [self._number(cell, row, column) for column, cell in enumerate(self._cells(row), 1)]
                if missing != "skip" or not any(isinstance(value, float) and math.isnan(value) for value in values):
                    numbers += values
        return to_array(numbers, self._declared.dtype, self._declared.name).reshape(-1, width)

    def _check_first_widths(self) -> None:
        layout, columns = self._layout, self._layout.columns
        first = layout.first
        for row in layout.rows:
            if not row.is_empty:
                widths = (len(other.cells[columns.start : columns.stop]) for other in (first, row))
                delimited.check_width(first, row, *widths, name=self._declared.name)

    def _cells(self, row: Row) -> list[str]:
        layout, columns = self._layout, self._layout.columns
        cells = row.cells[columns.start : columns.stop]
        strays = [cell for cell in row.cells[: layout.labels.start] + row.cells[columns.stop :] if cell.strip()]
        if len(cells) != len(columns) or strays:
            width = max(len(cells), len(columns)) + len(strays) if strays else len(cells)
            delimited.check_width(layout.first, row, len(columns), width, name=self._declared.name)
        return cells

    def _number(self, cell: str, row: Row, column: int) -> Number:
        if (number := parse_number(cell, decimal_comma=self.decimal_comma)) is not None:
            return number
        cell = cell.strip()
        if is_missing(cell) and self._options.missing:
            return math.nan
        if is_missing(cell):
            advice = "Correct it, or say what a missing value means (--missing nan or skip)."
        elif re.fullmatch(r"[-\d.,]+\d", cell):
            advice = "Use one decimal mark throughout."
        elif column == 1 and row.line == self._layout.first.line and len(row.cells) > 1 and not self._layout.labels:
            advice = "Correct it, or drop the first column (--row-labels yes)."
        else:
            advice = "Correct it."
        what = f"{quoted(cell)}, which is not a number," if cell else "an empty cell"
        raise InputError(self._declared.name, f"has {what} at line {row.line}, column {column}.", advice)

    def _has_decimal_commas(self, notes: Notes) -> bool:
        """The first cell that can be read in only one way decides."""
        doubtful: dict[str, tuple[int, str]] = {}
        columns, separator = self._layout.columns, self._layout.separator
        blocks = (self._rows(line, block) for line, block in self._blocks() if self._may_hold_marks(block))
        for row in chain.from_iterable(blocks):
            for cell in map(str.strip, row.cells[columns.start : columns.stop]):
                if COULD_BE_THOUSANDS.fullmatch(cell):
                    doubtful.setdefault(cell[-4], (row.line, cell))
                elif "," in cell or "." in cell:
                    return parse_number(cell) is None and parse_number(cell, decimal_comma=True) is not None
        if "," in doubtful and (separator != ";" or "." in doubtful):
            line, cell = doubtful[","]
            problem = f"has {quoted(cell)} at line {line}, where the comma may mark decimals or thousands."
            advice = "Say which: set the decimal mark (--decimal comma or point)."
            raise InputError(self._declared.name, problem, advice)
        if doubtful and separator == ";":
            other = "point" if "," in doubtful else "comma"
            notes.warnings.append(f"What was read as a decimal mark may part thousands (--decimal {other}).")
        return "," in doubtful

    def _may_hold_marks(self, block: str) -> bool:
        if self._layout.separator == ",":
            return '"' in block and ("." in block or bool(_QUOTED_COMMA.search(block)))
        return "," in block or ("." in block and (self._layout.separator == ";" or self._has_commas))


def _label(_: str) -> int:
    return 0


def _margin(cell: str) -> int:
    if cell.strip():
        raise ValueError(cell)
    return 0
