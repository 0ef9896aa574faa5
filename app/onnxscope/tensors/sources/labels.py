"""The names of a model's classes, from text or JSON."""

import csv
import re
from typing import Any

from onnxscope.tensors.sources import delimited
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.source import ReadOptions

_NAME_HEADING = re.compile(r"(?:(?:display|class|label|category)[ _]?)?names?|labels?|class(?:es)?|category", re.I)
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_COMMENT = re.compile(r"(?:#|//) +\w")
_NUMBER_FIRST = re.compile(r"\s*(?P<index>\d{1,9})(?:\s*[:=]\s*|\s+)(?P<label>.*)")
_NUMBER_LAST = re.compile(r"(?P<label>.*?)(?:(?<=\w):)?\s+(?P<index>\d{1,9})\s*")
_MOST_HEADINGS = 5


def labels_from_json(content: Any) -> dict[int, str]:
    """From a list, an object by index, a vocabulary, or a configuration. Empty if it is none of those."""
    if isinstance(content, list):
        return {index: str(label).strip() for index, label in enumerate(content)}
    for key, inner in content.items():
        if isinstance(inner, dict | list) and (key == "id2label" or _NAME_HEADING.fullmatch(key)):
            return labels_from_json(inner)
    if all(isinstance(index, int) for index in content.values()):
        return {index: label for label, index in content.items()}
    return {
        int(index): str(label[-1] if isinstance(label, list) and label else label)
        for index, label in content.items()
        if index.isdecimal()
    }


def labels_from_text(text: str, count: int | None, notes: Notes) -> dict[int, str]:
    """From one label a line, with or without its index. The `count` of classes, if known, settles what it can."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    text, separator = delimited.stated_separator(text, ReadOptions())
    if not text.strip():
        return {}
    lines = _unquoted(text.removesuffix("\n").split("\n"))
    while len(lines) not in (1, count) and not lines[-1].strip():
        lines.pop()
    separator = separator or delimited.guess_separator(text, ReadOptions(), numbers=False)
    if separator != delimited.WHOLE_LINES and (labels := _from_table(_cells(text, separator), count, notes)):
        return labels
    for pattern in (_NUMBER_FIRST, _NUMBER_LAST):
        if labels := _from_numbered_lines(lines, pattern, count, notes):
            return labels
    return dict(enumerate(_by_position([line.strip() for line in lines], count, notes)))


def _unquoted(lines: list[str]) -> list[str]:
    """R quotes every line, and pandas those with a comma. In a vocabulary, a quote is part of its token."""
    all_quoted = all(_QUOTED.fullmatch(line) for line in lines if line)
    return [
        line[1:-1].replace('""', '"') if _QUOTED.fullmatch(line) and (all_quoted or ", " in line) else line
        for line in lines
    ]


def _cells(text: str, separator: str) -> list[list[str]]:
    """Line by line, so that a token which is a lone quote cannot swallow the lines after it."""
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in text.split("\n") if line)
    try:
        return [[cell.strip() for cell in row] for row in rows if any(row)]
    except csv.Error:
        return []


def _from_table(rows: list[list[str]], count: int | None, notes: Notes) -> dict[int, str]:
    """Empty unless a column holds indexes, or a header names the labels: a label may itself hold commas."""
    if len(rows) < 2:
        return dict(enumerate(rows[0])) if rows and len(rows[0]) == count else {}
    for start in range(min(_MOST_HEADINGS, len(rows) // 2) + 1):
        header, body = rows[start - 1] if start else [], rows[start:]
        columns = [list(column) for column in zip(*body, strict=False)]
        indexes = next(filter(None, map(_as_indexes, columns)), None)
        named = [column for cell, column in zip(header, columns, strict=False) if _NAME_HEADING.fullmatch(cell)]
        words = [column for column in named or columns if not all(cell.isdecimal() or not cell for cell in column)]
        words = words or [column for column in columns if any(column) and not _as_indexes(column)]
        if len(columns) < 2 or not words or not (indexes or named):
            continue
        if header:
            notes.facts.append("header")
        names = words[-1] if header else words[0]
        return _numbered(indexes, names, count, notes) if indexes else dict(enumerate(names))
    return {}


def _from_numbered_lines(lines: list[str], pattern: re.Pattern[str], count: int | None, notes: Notes) -> dict[int, str]:
    matches = [pattern.fullmatch(line) for line in lines if line.strip()]
    found = [match for match in matches if match]
    headings = len(matches) - len(found)
    if headings > min(_MOST_HEADINGS, len(found) - 1) or any(matches[:headings]):
        return {}
    indexes, names = _as_indexes([match["index"] for match in found]), [match["label"].strip() for match in found]
    # In "class 0", "class 1" and in "1 star", "2 stars", the number is part of the name.
    if not indexes or 2 * len(set(names)) <= len(names) or (headings and len(lines) == count):
        return {}
    if indexes == list(range(1, len(names) + 1)) and count != len(names) + 1:
        return {}
    if headings:
        notes.facts.append("header")
    return _numbered(indexes, names, count, notes)


def _as_indexes(cells: list[str]) -> list[int]:
    """The numbers, if they are all different and start at 0 or 1. Otherwise none."""
    if not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return []
    numbers = [int(cell) for cell in cells]
    return numbers if len(set(numbers)) == len(numbers) and min(numbers) <= 1 else []


def _numbered(indexes: list[int], names: list[str], count: int | None, notes: Notes) -> dict[int, str]:
    if sorted(indexes) == list(range(1, len(names) + 1)) and count != len(names) + 1:
        notes.facts.append("its number 1 is class 0")
        return {index - 1: name for index, name in zip(indexes, names, strict=True)}
    notes.facts.append("by its own numbers")
    return dict(zip(indexes, names, strict=True))


def _by_position(lines: list[str], count: int | None, notes: Notes) -> list[str]:
    """A blank line is a class without a name, such as CTC's blank, unless only the other lines match the count."""
    if len(lines) == count:
        return lines
    start = 0
    while start + 1 < len(lines) and _COMMENT.match(lines[start]):
        start += 1
    # pandas heads a column without a name with 0, and R with x.
    is_default_heading = lines[start] in ("0", "x") and len(lines) - start - 1 == count
    if start + 1 < len(lines) and (is_default_heading or _NAME_HEADING.fullmatch(lines[start])):
        start += 1
    if start:
        notes.facts.append("header")
    lines = lines[start:]
    filled = [line for line in lines if line]
    if len(filled) == count != len(lines):
        notes.facts.append("blank lines skipped")
        return filled
    if not lines[0]:
        notes.facts.append("class 0 is blank")
    return lines
