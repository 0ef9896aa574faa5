"""Lines or delimited text as a tensor of strings."""

import re

import numpy as np

from onnxscope.model.values import Value
from onnxscope.tensors.data import Array
from onnxscope.tensors.sources import delimited
from onnxscope.tensors.sources.delimited import WHOLE_LINES, Row, counts_up, fits
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.source import ReadOptions

_EMPTY_ROW = re.compile(r"\n[ \t,;]*\n")
_RECORD = re.compile(r'^(?:"((?:[^"]|"")*+)"|(.*))$', re.MULTILINE)
_ONE_LINE_RECORD = re.compile(r'^(?:"((?:[^"\n]|"")*+)"|(.*))$', re.MULTILINE)
_INDEX_HEADING = re.compile(r'\n*(?:"")?([,;\t|]).*\n+"?\d+"?\1')


def read_strings(text: str, declared: Value, options: ReadOptions, notes: Notes) -> Array:
    """The strings in the declared shape. Raises `InputError` if they do not make that shape."""
    text, separator = delimited.stated_separator(text, options)
    is_vector = len(declared.shape or ()) < 2
    lines = _whole_lines(text, _ONE_LINE_RECORD if is_vector else _RECORD)
    separator = separator or _separator(text, len(lines), declared, options, notes)
    if separator == WHOLE_LINES and not options.separator and len(_whole_lines(text, _RECORD)) < len(lines):
        notes.warnings.append("A quote spans several lines. They may be one cell of a CSV (--separator comma).")
    rows = lines if separator == WHOLE_LINES else list(delimited.split_rows(text, separator, declared.name))
    rows = [row for row in rows if not row.is_empty or len(row.cells) == 1]
    if not rows:
        raise delimited.no_values(declared.name)
    rows = _without_last_separator(rows, declared, notes)
    notes.facts.append(delimited.separator_words(separator, len(rows[-1].cells)))
    if _EMPTY_ROW.search(text.strip()):
        notes.facts.append("empty rows skipped")
    indexed = _has_index(rows)
    drops_labels = options.row_labels == "yes" if options.row_labels else indexed
    first_column = 1 if drops_labels and len(rows[-1].cells) > 1 else 0
    if options.header:
        has_header = options.header == "yes" and len(rows) > 1
    else:
        has_header = indexed or _has_header(rows, len(rows[-1].cells) - first_column, declared, notes)
    notes.facts.append("header" if has_header else "no header")
    if first_column:
        notes.facts.append("row labels")
    if has_header:
        rows = rows[1:]
    width = len(rows[0].cells)
    for row in rows:
        delimited.check_width(rows[0], row, width, len(row.cells), name=declared.name)
    shape = delimited.table_shape(len(rows), width - first_column, declared)
    return np.array([cell for row in rows for cell in row.cells[first_column:]], object).reshape(shape)


def _whole_lines(text: str, record: re.Pattern[str]) -> list[Row]:
    """Each line that is not blank as one cell. Quotes are CSV's only where they enclose all of it."""
    rows, line = [], 1
    for match in record.finditer(text):
        cell = match[2] if match[1] is None else match[1].replace('""', '"')
        if match[0].strip():
            rows.append(Row(line, [cell], match[0], match.end() + 1))
        line += 1 + cell.count("\n")
    return rows


def _separator(text: str, lines: int, declared: Value, options: ReadOptions, notes: Notes) -> str:
    """Sentences hold commas too, so a line is split only where the input has room for its parts."""
    if indexed := _INDEX_HEADING.match(text):
        return indexed[1]
    separator = delimited.guess_separator(text, options, numbers=False)
    if lines == 1 or separator == WHOLE_LINES or options.row_labels == "yes":
        return separator
    shape = declared.shape or ()
    is_prose = text.count(separator) == text.count(f"{separator} ")
    lines_fit = fits(lines - 1 if options.header == "yes" else lines, 1, declared)
    takes_one_column = len(shape) < 2 or (shape[-1] == 1 and (lines_fit or fits(lines - 1, 1, declared)))
    if takes_one_column or (lines_fit and is_prose and set(shape[:-1]) == {1}):
        if not is_prose:
            notes.warnings.append("Each line was read as one string. It may hold several cells (--separator).")
        return WHOLE_LINES
    if lines_fit and is_prose:
        notes.warnings.append("Its lines were split into columns. If each is one string, say so (--separator none).")
    return separator


def _without_last_separator(rows: list[Row], declared: Value, notes: Notes) -> list[Row]:
    """Some programs end each row with a separator, which reads as a column of empty strings."""
    width = len(rows[0].cells)
    if width == 1 or any(row.cells[-1] for row in rows):
        return rows
    if declared.shape and declared.shape[-1] == width - 1:
        return [row._replace(cells=row.cells[:-1]) for row in rows]
    notes.facts.append("last column empty")
    return rows


def _has_index(rows: list[Row]) -> bool:
    """pandas and R number the rows under an empty heading."""
    first, *others = (row.cells[0] for row in rows)
    return len(rows) > 1 and len(rows[0].cells) > 1 and not first and all(map(str.isdecimal, others))


def _has_header(rows: list[Row], width: int, declared: Value, notes: Notes) -> bool:
    """A header looks like any other strings, so only the input's shape can show that there is one."""
    if len(rows) == 1:
        return False
    if not fits(len(rows), width, declared) and fits(len(rows) - 1, width, declared):
        notes.warnings.append("It has one row too many, so the first was taken for a header (--header yes or no).")
        return True
    first = rows[0].cells
    sentences = sum(" " in row.text for row in rows)
    is_word_above_sentences = len(first) == 1 and first[0].isidentifier() and 2 * sentences >= len(rows)
    is_title = len(rows[0].filled) == 1 < len(rows[1].filled)
    if counts_up(first) or declared.name in first or is_word_above_sentences or is_title:
        notes.warnings.append("Its first row was read as data. If it is a header, say so (--header yes).")
    return False
