"""Everything that one run is fed."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record
from onnxscope.base.text import quoted
from onnxscope.base.units import format_size
from onnxscope.model.values import Kind, format_shape
from onnxscope.process.memory import spare_memory
from onnxscope.tensors.data import Data, describe, is_integer, is_packed, numpy_dtype
from onnxscope.tensors.generate import generate
from onnxscope.tensors.recipe import Feed, Recipe

# Generating goes through float64 or int64, and then the real type.
_BYTES_TO_GENERATE_ONE = 16
_MAX_RANK = 32


class Supplied(Record):
    data: Data
    origin: str


class Inputs(Record):
    values: Mapping[str, Data] = {}
    feeds: tuple[Feed, ...] = ()

    @property
    def supplied(self) -> dict[str, Data]:
        return {feed.name: self.values[feed.name] for feed in self.feeds if feed.recipe is None}


def supplied_feed(name: str, supplied: Supplied) -> Feed:
    real = describe(name, supplied.data)
    return Feed(
        name,
        real.dtype,
        tuple(size for size in real.shape or () if isinstance(size, int)),
        None,
        supplied.origin,
    )


def generated_dtype(dtype: str) -> str:
    """The type that stands in for one that numpy lacks."""
    return ("int8" if is_integer(dtype) else "float32") if is_packed(dtype) else dtype


def make(name: str, recipe: Recipe) -> Data:
    needed = math.prod(recipe.shape) * _BYTES_TO_GENERATE_ONE
    if len(recipe.shape) > _MAX_RANK or (needed > 1 << 24 and needed > spare_memory()):
        raise UserError(
            f"Input {quoted(name)} is too large to generate: {format_shape(recipe.shape)} "
            f"would take {format_size(needed)}.",
            "Choose smaller dimensions, or give a file.",
        )
    fill, dtype = recipe.fill, recipe.dtype
    tensor: Any = generate(fill.generator, generated_dtype(dtype), recipe.shape, fill.a, fill.b, recipe.seed)
    tensor = tensor.astype(numpy_dtype(dtype), copy=False)
    if recipe.container == Kind.MAP:
        keys = np.arange(tensor.size).astype(str if recipe.key_dtype == "string" else int)
        return dict(zip(keys.tolist(), tensor.reshape(-1).tolist(), strict=True))
    return [tensor] if recipe.container == Kind.SEQUENCE else tensor
