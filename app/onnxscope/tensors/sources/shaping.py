"""Giving a shape to data that has none of its own: a line of numbers, a table, samples, raw bytes."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

from onnxscope.model.values import Dimension, Value

Shape = tuple[int, ...]


def shape_for(came: Shape, declared: Value) -> Shape | None:
    """The declared shape that holds these rows and columns in the same order, if there is one."""
    wanted = declared.shape
    if wanted is None:
        return came
    if len(came) == len(wanted) and _fits(came, declared):
        return came
    sizes = [size for size in came if size != 1]
    # Axes of length 1 are added around the data, which goes as far to the right as it can.
    for places in reversed(list(combinations(range(len(wanted)), len(sizes)))):
        shape = tuple(sizes[places.index(axis)] if axis in places else 1 for axis in range(len(wanted)))
        if _fits(shape, declared):
            return shape
    smallest = tuple(size if isinstance(size, int) else 1 for size in wanted)
    if came == (0,) and (empty := tuple(size if isinstance(size, int) else 0 for size in wanted)).count(0):
        return empty
    if math.prod(smallest) == math.prod(came) and (len(sizes) == 1 or smallest[-1:] == came[-1:]):
        return smallest
    return None


def known_sizes(name: str, shape: Sequence[Dimension], dims: Mapping[str, int]) -> list[int | None]:
    """The size of each axis of an input, where the model fixes it or the user has set it in `dims`."""
    return [size if isinstance(size, int) else dims.get(size or f"{name}[{axis}]") for axis, size in enumerate(shape)]


def _fits(shape: Shape, declared: Value) -> bool:
    pairs = zip(shape, declared.shape or (), strict=True)
    return all(size == wanted or not isinstance(wanted, int) for size, wanted in pairs)
