"""Values that are typed or pasted: JSON, Python's lists, what numpy and PyTorch print, or a plain table."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from onnxscope.base.text import quoted
from onnxscope.model.values import Kind, Value
from onnxscope.tensors.data import Array, Data
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.notes import Notes
from onnxscope.tensors.sources.numbers import COULD_BE_THOUSANDS, parse_number, to_array
from onnxscope.tensors.sources.shaping import shape_for
from onnxscope.tensors.sources.source import ReadOptions
from onnxscope.tensors.sources.string_table import read_strings
from onnxscope.tensors.sources.table import read_table

_WRAPPER = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*?)(?:,\s*\w+=(?:[^,()]|\([^()]*\))+)*\)", re.DOTALL)
_DECORATION = re.compile(r"^[ \t]*(```\w*|//.*)$", re.MULTILINE)
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_TOKEN = re.compile(_STRING.pattern + r"|[\[\](){}:,]|[^\s\[\](){}:,]+")
_THOUSANDS_IN_LIST = re.compile(r"(?<![\d.])[1-9]\d{0,2},0\d\d(?!\d)")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_MAX_DEPTH = 32


def read_text(text: str, declared: Value, options: ReadOptions, notes: Notes | None = None) -> Data:
    """The data, not yet fitted to its input. What was assumed is added to `notes`. Raises `InputError`."""
    notes = notes or Notes()
    inner = declared.element if declared.kind is Kind.OPTIONAL and declared.element else declared
    if declared.kind is Kind.OPTIONAL and text.strip().lower() in ("none", "null"):
        return None
    undecorated = without_decoration(text)
    bare = undecorated.strip()
    if wrapped := _WRAPPER.fullmatch(bare):
        bare = wrapped[1]
    is_string = inner.dtype == "string"
    opening = r"""[\[{\s]+["'\]]""" if is_string else r"[\[({]"
    if re.match(opening, bare):
        return from_nested(parse_nested(bare, declared.name), declared)
    tensor = Value(declared.name, inner.innermost.dtype, inner.innermost.shape)
    is_one_string = is_string and "\n" not in text.strip() and options.separator in (None, "none")
    if is_one_string and (shape := shape_for((1,), tensor)) is not None:
        unquoted = parse_nested(bare, declared.name) if re.fullmatch(r'"[^"]*"', bare) else text.strip("\n")
        return np.array(unquoted, object).reshape(shape)
    if is_string:
        return read_strings(bare if wrapped else text, tensor, options, notes)
    return read_table(bare if wrapped else undecorated, tensor, options, notes)


def without_decoration(text: str) -> str:
    """Blank out Markdown's code fences, and lines that are `//` comments."""
    # The pattern alone would take as long as reading a large table.
    return _DECORATION.sub("", text) if "`" in text or "/" in text else text


def parse_nested(text: str, name: str) -> Any:
    """JSON, or what Python prints, as lists and dicts. Raises `InputError` for the input `name`."""
    try:
        return json.loads(text, parse_float=parse_number)
    except (ValueError, RecursionError):
        tokens = iter(_TOKEN.findall(text))
    if grouped := _THOUSANDS_IN_LIST.search(_STRING.sub("", text)):
        raise _doubtful_comma(grouped[0], name)
    value = _parse(next(tokens, ""), tokens, name, 0)
    if extra := next((token for token in tokens if token != ","), None):
        raise InputError(name, f"has {quoted(extra)} after its last bracket.", "Put all values in one outer list.")
    return value


def from_nested(content: Any, declared: Value, name: str | None = None) -> Data:
    """Lists and dicts as the kind of data that is declared."""
    name = name or declared.name
    element = declared.element
    if isinstance(content, dict) and declared.kind is not Kind.MAP:
        if name in content:
            return from_nested(content[name], declared, name)
        if "data" in content and not element:
            return _reshaped(_tensor(content["data"], declared, name), content.get("shape", content.get("dims")), name)
    if element and declared.kind is Kind.OPTIONAL:
        return None if content is None else from_nested(content, element, name)
    if element and declared.kind is Kind.SEQUENCE and isinstance(content, list):
        return [from_nested(item, element, name) for item in content]
    if element and declared.kind is Kind.MAP and isinstance(content, dict):
        keys = _tensor(list(content), Value(name, declared.key_dtype or "string", None), name)
        return dict(zip(keys.tolist(), _tensor(list(content.values()), element, name).tolist(), strict=True))
    if isinstance(content, dict):
        raise InputError(name, f"expects {declared}, and got an object without that name.", "Give a list of values.")
    tensor = _tensor(content, declared.innermost, name)
    # A lone value or an empty list says nothing of its rank.
    unranked = tensor.ndim == 0 or tensor.shape == (0,)
    shape = shape_for(tensor.shape, declared.innermost) if unranked else None
    return tensor if shape is None else tensor.reshape(shape)


def _reshaped(tensor: Array, shape: Any, name: str) -> Array:
    try:
        return tensor if shape is None else tensor.reshape(shape)
    except (TypeError, ValueError) as error:
        problem = f"has {tensor.size} values, which do not make the shape {shape}."
        raise InputError(name, problem, "Correct it.") from error


def _tensor(content: Any, declared: Value, name: str) -> Array:
    shape: list[int] = []
    items = [content]
    while any(isinstance(item, list) for item in items):
        lengths = {len(item) if isinstance(item, list) else None for item in items}
        if len(lengths) > 1 or len(shape) >= _MAX_DEPTH:
            found = " and ".join("a lone value" if size is None else str(size) for size in list(lengths)[:2])
            problem = f"is ragged: along axis {len(shape)} it has rows of {found}."
            raise InputError(name, problem, "Give each row the same length.")
        shape.append(len(items[0]))
        items = [part for item in items for part in item]
    if declared.dtype == "string":
        if strays := [item for item in items if not isinstance(item, str)]:
            raise InputError(name, f"expects strings, and got {quoted(str(strays[0]))}.", "Put it in quotes.")
        return np.array(items, object).reshape(shape)
    numbers = []
    for item in items:
        if isinstance(item, str) and "," in item and COULD_BE_THOUSANDS.fullmatch(item.strip()):
            raise _doubtful_comma(item, name)
        number = parse_number(item) if isinstance(item, str) else item
        if not isinstance(number, int | float):
            advice = "The printout is shortened: save the whole array." if item == "..." else "Give numbers."
            came = "null" if item is None else quoted(str(item))
            raise InputError(name, f"expects {declared.dtype}, and got {came}.", advice)
        numbers.append(number)
    return to_array(numbers, declared.dtype, name).reshape(shape)


def _doubtful_comma(written: str, name: str) -> InputError:
    problem = f"has {quoted(written)}, where the comma may mark decimals or thousands."
    return InputError(name, problem, "Between brackets, write 1234 or 1.234.")


def _parse(token: str, tokens: Iterator[str], name: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise InputError(name, f"nests more than {_MAX_DEPTH} deep.", "Check its brackets.")
    if token in _CLOSERS:
        return _parse_list(token, tokens, name, depth)
    if not token or token in "])}:,":
        what = f"a stray {quoted(token)}" if token else "a bracket that is never closed"
        raise InputError(name, f"has {what}.", "Check its brackets and commas.")
    if len(token) > 1 and token[0] == token[-1] and token[0] in "\"'":
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(token)
        return token[1:-1]
    return None if token in ("None", "null") else token


def _parse_list(opener: str, tokens: Iterator[str], name: str, depth: int) -> Any:
    items, keyed, previous = [], False, ","
    while (token := next(tokens, "")) != _CLOSERS[opener]:
        if token in (",", ":") and previous not in (",", ":") and (token == "," or opener == "{"):
            keyed |= token == ":"
        else:
            items.append(_parse(token, tokens, name, depth + 1))
        previous = token
    if keyed and len(items) % 2:
        raise InputError(name, "has a key without a value.", "Check its colons and commas.")
    return dict(zip(map(str, items[::2]), items[1::2], strict=True)) if keyed else items
