"""Simple inputs for whatever the user did not supply."""

from collections.abc import Mapping
from pathlib import Path

from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.model.graph import Model
from onnxscope.model.values import Kind
from onnxscope.tensors import npy
from onnxscope.tensors.data import Data, is_float
from onnxscope.tensors.fit import InputError, fit
from onnxscope.tensors.inputs import Inputs, Supplied, make, supplied_feed
from onnxscope.tensors.recipe import Feed, Fill, Generator, Recipe


def read_supplied(model: Model, path: Path) -> dict[str, Supplied]:
    arrays = npy.read_npz(path)
    declared = (*model.graph.inputs, *model.graph.overridable)
    found = [(value, npy.gather(value.name, arrays)) for value in declared]
    for name in arrays:
        known = listed([quoted(value.name) for value in model.graph.inputs], 12)
        raise InputError(name, f"in {path.name} is not an input of the model.", f"Its inputs are {known}.")
    return {value.name: Supplied(fit(data, value), path.name) for value, data in found if data is not None}


def plan(model: Model, supplied: Mapping[str, Supplied], seed: int = 0) -> Inputs:
    values: dict[str, Data] = {name: given.data for name, given in supplied.items()}
    feeds = [supplied_feed(name, given) for name, given in supplied.items()]
    for index, value in enumerate(model.graph.inputs):
        if value.name not in supplied:
            tensor = value.innermost
            shape = tuple(size if isinstance(size, int) else 1 for size in tensor.shape or ())
            fill = Fill(Generator.UNIFORM, 0.1, 1.0) if is_float(tensor.dtype) else Fill(Generator.ONES)
            wrapper = value.kind if value.kind in (Kind.SEQUENCE, Kind.MAP) else None
            recipe = Recipe(fill, tensor.dtype, shape, seed + index, wrapper, value.key_dtype)
            values[value.name] = make(value.name, recipe)
            feeds.append(Feed(value.name, value.dtype, shape, recipe))
    return Inputs(values, tuple(feeds))
