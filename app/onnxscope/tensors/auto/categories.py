"""The categories that a model's encoders know, for each column of an input."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from onnxscope.base.errors import UserError
from onnxscope.model import convert
from onnxscope.model.graph import Node, Weight
from onnxscope.model.values import Value
from onnxscope.model.weights import read_numbers, read_tensor
from onnxscope.tensors.auto.flow import Flow
from onnxscope.tensors.data import is_integer, largest_value

Category = int | float | str

# The attributes in which OneHotEncoder, CategoryMapper, LabelEncoder and TfIdfVectorizer list what they know.
WORD_LISTS = ("keys_strings", "cats_strings", "string_vocabulary", "pool_strings", "keys_tensor")
_NUMBER_LISTS = ("keys_int64s", "cats_int64s", "pool_int64s", "keys_floats", "keys_tensor")
_KEEP_COLUMNS = {"Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Imputer"}
_MOST_COLUMNS = 4096
_MOST_STEPS = 20_000


def known_categories(flow: Flow, value: Value) -> tuple[Node, list[Category | None]] | None:
    """The first encoder that reads an input, and a known category for each column that is encoded. None without one.

    A table's columns are picked apart before they are encoded, so each can have categories of its own.
    """
    shape = value.innermost.shape or ()
    width = shape[-1] if len(shape) == 2 and isinstance(shape[-1], int) and 0 < shape[-1] <= _MOST_COLUMNS else 1
    categories: list[Category | None] = [None] * width
    encoders = []
    pending: deque[tuple[str, Sequence[int]]] = deque([(value.name, range(width))])
    seen = {value.name}
    while pending and len(seen) < _MOST_STEPS:
        name, columns = pending.popleft()
        for node in (use.node for use in flow.uses(name) if use.slot == 0):
            category = _first_category(flow, node, value.innermost.dtype)
            if category is not None:
                encoders.append(node)
                for column in columns:
                    if categories[column] is None:
                        categories[column] = category
            elif node.outputs and node.outputs[0] not in seen and (kept := _columns_after(flow, node, columns)):
                seen.add(node.outputs[0])
                pending.append((node.outputs[0], kept))
    return (encoders[0], categories) if encoders else None


def _first_category(flow: Flow, node: Node, dtype: str) -> Category | None:
    attributes = WORD_LISTS if dtype == "string" else _NUMBER_LISTS
    for attribute in attributes:
        known = node.attributes.get(attribute)
        if isinstance(known, Weight):
            known = tuple(_read(flow, known))
        if isinstance(known, tuple):
            return next((entry for entry in known if isinstance(entry, Category) and _fits(entry, dtype)), None)
    return None


def _read(flow: Flow, keys: Weight) -> Sequence[Category]:
    with suppress(UserError):
        if keys.dtype == "string":
            return [convert.text(word) for word in read_tensor(flow.model, keys).string_data[:1]]
        return read_numbers(flow.model, keys)
    return ()


def _fits(category: Category, dtype: str) -> bool:
    if isinstance(category, str) or dtype == "string":
        return isinstance(category, str) and dtype == "string"
    if not abs(category) <= largest_value(dtype) or (category < 0 and dtype.startswith("uint")):
        return False
    return not is_integer(dtype) or category == int(category)


def _columns_after(flow: Flow, node: Node, columns: Sequence[int]) -> Sequence[int]:
    """Which of the input's columns a node passes on. None of them, if it changes their values."""
    if node.op_type in _KEEP_COLUMNS:
        return columns
    if node.op_type not in ("ArrayFeatureExtractor", "Gather", "Slice"):
        return ()
    if len(columns) == 1:
        return columns
    constants = [[n for n in flow.numbers(name, _MOST_COLUMNS) if isinstance(n, int)] for name in node.inputs[1:]]
    if node.op_type == "Slice":
        match constants:
            case [[start], [end], [1 | -1]] | [[start], [end], [1 | -1], [1]] | [[_, start], [_, end]]:
                return columns[start:end]
    elif constants and (node.op_type == "ArrayFeatureExtractor" or node.attributes.get("axis") in (1, -1)):
        return [columns[index] for index in constants[0] if -len(columns) <= index < len(columns)]
    return columns
