"""Delimited text as a tensor of numbers, and what to do where it can be read in two ways."""

import re

from onnxscope.base.text import quoted
from onnxscope.model.values import Value, format_shape
from onnxscope.tensors.data import Array, is_float
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources import delimited
from onnxscope.tensors.sources.delimited import WHOLE_LINES, counts_up, fits
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.numbers import is_number, parse_number
from onnxscope.tensors.sources.source import ReadOptions
from onnxscope.tensors.sources.table_cells import CellReader
from onnxscope.tensors.sources.table_layout import Layout, find_layout

_BLANK_LINE = re.compile(r"\n\n[^\n]")
_SPACED_THOUSANDS = re.compile(r"\d\s\d{3},")


def read_table(text: str, declared: Value, options: ReadOptions, notes: Notes) -> Array:
    """The numbers in the declared shape, not yet fitted to its type. Raises `InputError`, also if it is ambiguous."""
    text, stated = delimited.stated_separator(text, options)
    if not stated and re.fullmatch(r"\s*[+-]?[1-9]\d{0,2},0\d\d\s*", text):
        if not options.decimal:
            problem = f"has {quoted(text.strip())}, where the comma may part values, or mark decimals or thousands."
            advice = "Put a space after it, or set the decimal mark (--decimal comma or point)."
            raise InputError(declared.name, problem, advice)
        stated = WHOLE_LINES
    separator = stated or delimited.guess_separator(text, options, numbers=True)
    layout = find_layout(text, separator, declared, options)
    if not stated and _may_be_one_column(layout, declared, options):
        values = _one_column_or_more(text, layout, declared, options, notes)
    else:
        values = _values(text, layout, declared, options, notes)
    return values.reshape(delimited.table_shape(len(values), values.shape[1], declared))


def _may_be_one_column(layout: Layout, declared: Value, options: ReadOptions) -> bool:
    """One column of numbers such as 1,5 or 1,234.5 or 1 234,5 looks like two."""
    lines = [row.text for row in layout.rows if not row.is_empty]
    if layout.separator not in ", " or layout.labels:
        return False
    if any(line.strip().strip(",") != line.strip() for line in lines):
        return False  # "1," ends with an empty cell.
    if is_float(declared.dtype) and options.decimal != "point":
        return all(map(is_number, lines))
    return all(parse_number(line) is not None for line in lines)


def _one_column_or_more(text: str, layout: Layout, declared: Value, options: ReadOptions, notes: Notes) -> Array:
    """The input's shape decides. Where it allows both, a header of one cell does, or a space between thousands."""
    lines = [row.text for row in layout.rows if not row.is_empty]
    has_commas = layout.separator == "," or any("," in line for line in lines)
    split = Notes()

    def one_column(*, doubtful: bool) -> Array:
        if doubtful or (layout.separator == "," and len(layout.line_above) > 1):
            name = "comma" if layout.separator == "," else "space"
            notes.warnings.append(f"Each line was read as one number. It may hold several (--separator {name}).")
        return _values(text, find_layout(text, WHOLE_LINES, declared, options), declared, options, notes)

    try:
        values = _values(text, layout, declared, options, split)
    except InputError:
        if not has_commas:
            raise
        return one_column(doubtful=len(layout.line_above) != 1)
    count, width = values.shape
    if width > 1 and not _has_declared_width(values, declared) and fits(count, 1, declared):
        if not fits(count, width, declared):
            if has_commas:
                return one_column(doubtful=False)
            problem = f"expects shape {format_shape(declared.shape)}, and got {width} values a line."
            raise InputError(declared.name, problem, "If the spaces mark thousands, say so (--separator none).")
        if has_commas and (len(layout.line_above) == 1 or any(map(_SPACED_THOUSANDS.search, lines))):
            return one_column(doubtful=True)
        if count > 1 or (has_commas and is_float(declared.dtype)):
            split.warnings.append("Each line was split into columns. It may be one number (--separator none).")
    notes.extend(split)
    return values


def _has_declared_width(values: Array, declared: Value) -> bool:
    count, width = values.shape
    return (declared.shape or ())[-1:] == (width,) and fits(count, width, declared)


def _values(text: str, layout: Layout, declared: Value, options: ReadOptions, notes: Notes) -> Array:
    reader = CellReader(text, layout, declared, options, notes)
    values = reader.read()
    if not len(values):
        raise delimited.no_values(declared.name)
    headings = len(layout.headings)
    if options.header is None and _is_numbered_header(layout, values, declared, notes):
        values, headings = values[1:], headings + 1
    if options.missing is None:
        _check_empty_rows(reader, layout, values, declared, notes)
    _check_columns(layout, values, declared, options, notes)
    notes.facts.append(delimited.separator_words(layout.separator, len(layout.first.cells)))
    if reader.decimal_comma:
        notes.facts.append("decimal comma")
    notes.facts.append({0: "no header", 1: "header"}.get(headings, f"{headings} header rows"))
    if layout.labels:
        notes.facts.append("row labels")
    # A spreadsheet with one column writes an empty cell as a blank line.
    if len(layout.first.cells) == 1 and _BLANK_LINE.search(text, layout.first.end - 1):
        notes.facts.append("blank lines skipped")
    return values


def _is_numbered_header(layout: Layout, values: Array, declared: Value, notes: Notes) -> bool:
    """pandas heads unnamed columns with 0, 1, 2..., which could also be data."""
    count, width = values.shape
    first = layout.first.filled
    if layout.has_header or len(first) != width or not counts_up(first) or not fits(count - 1, width, declared):
        return False
    if not fits(count, width, declared):
        return True
    if layout.first.cells == ["", *first]:
        notes.warnings.append("Its first row was taken for pandas' header. It may be data (--header no).")
        return True
    # pandas writes no float as a bare integer.
    below = (cell for row in layout.rows if row.line > layout.first.line for cell in row.filled)
    if not any(cell.lstrip("+-").isdecimal() for cell in below):
        row = "the row 0, 1, 2..." if width > 1 else "a lone 0"
        problem = f"starts with {row}, which may be a header or data."
        raise InputError(declared.name, problem, "Say which: set the header option (--header yes or no).")
    notes.warnings.append("Its first row was read as data. It may be the header that pandas writes (--header yes).")
    return False


def _check_empty_rows(reader: CellReader, layout: Layout, values: Array, declared: Value, notes: Notes) -> None:
    """A spreadsheet writes a gap as a row of separators, and pandas writes a row of NaN in the same way."""
    count, width = values.shape
    gaps = reader.empty_lines
    if not gaps or not fits(count + len(gaps), width, declared):
        return
    top = layout.headings[-1].line if layout.has_header else layout.first.line
    inner = [line for line in gaps if top < line < reader.last_line]
    if inner and is_float(declared.dtype):
        problem = f"has only empty cells at line {inner[0]}, which may be a gap or a row of missing values."
        raise InputError(declared.name, problem, "Say which (--missing skip or nan).")
    notes.warnings.append("Its empty rows were skipped. They may be missing values (--missing nan or skip).")


def _check_columns(layout: Layout, values: Array, declared: Value, options: ReadOptions, notes: Notes) -> None:
    """Warn where the header and the values disagree, or the first column looks like labels."""
    header, columns, width = layout.line_above, layout.columns, len(layout.first.cells)
    beside = header[: layout.labels.start] + header[columns.stop :]
    if len(header) == width and any(map(str.strip, beside)):
        notes.warnings.append("A column with a name but no values was dropped. They may be missing (--missing nan).")
    if layout.separator == "," and len(header) > 1 and 2 * len(header) == width:
        notes.warnings.append("It has two cells for each name. If commas mark decimals, save it with semicolons.")
    if options.row_labels or layout.labels or _has_declared_width(values, declared):
        return
    if len(columns) == 1 or not fits(len(values), len(columns) - 1, declared):
        return
    first = [row.cells[columns.start].strip() for row in layout.rows if not row.is_empty]
    counts_rows = len(first) > 2 and (counts_up(first) or counts_up(first, 1))
    is_unnamed = len(header) == width - 1 and all(map(str.isdecimal, first)) and len(set(first)) == len(first)
    if counts_rows or is_unnamed:
        notes.warnings.append("Its first column was read as data. It may only number the rows (--row-labels yes).")
