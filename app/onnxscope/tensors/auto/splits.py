"""Sizes for a Split that add up to the length of what it splits."""

from collections.abc import Callable, Iterator

from onnxscope.model.graph import Node
from onnxscope.tensors.auto.flow import Flow

_MOST_TOTALS = 12
_MOST_PARTS = 4096


def split_sizes(
    flow: Flow, split: Node, parts: int, shape_of: Callable[[str], tuple[int, ...]]
) -> list[tuple[int, ...]]:
    """Lists of `parts` sizes, likeliest first. `shape_of` gives the shape that an input of the model has now."""
    axis = split.attributes.get("axis", 0)
    if not 0 < parts <= _MOST_PARTS or not isinstance(axis, int):
        return []
    totals = list(dict.fromkeys(_totals(flow, split.inputs[0], axis, shape_of)))[:_MOST_TOTALS]
    found = [tuple(total // parts + (part < total % parts) for part in range(parts)) for total in totals]
    outputs = {value.name: value.shape or () for value in flow.model.graph.outputs}
    shapes = [outputs.get(name, ()) for name in split.outputs]
    declared = tuple(size for shape in shapes if _has_axis(len(shape), axis) and isinstance(size := shape[axis], int))
    if len(declared) == parts:
        found.insert(0, declared)
    return list(dict.fromkeys(found))


def _totals(flow: Flow, name: str, axis: int, shape_of: Callable[[str], tuple[int, ...]]) -> Iterator[int]:
    """The lengths that a tensor may have on an axis: those of the nearest inputs and weights that it comes from."""
    inputs = {value.name for value in flow.model.graph.inputs}
    sources = [name, *(read for node in flow.model.index.upstream([name]) for read in node.inputs)]
    shapes = []
    for source in sources:
        if source in inputs:
            shapes.append(shape_of(source))
        elif weight := flow.weight(source, through=()):
            shapes.append(weight.shape)
    yield from (shape[axis] for shape in shapes if _has_axis(len(shape), axis) and shape[axis] >= 0)
    yield from (size for shape in shapes for size in shape if size > 1)


def _has_axis(rank: int, axis: int) -> bool:
    return -rank <= axis < rank
