"""Telling a wrong result from rounding and from quantization noise."""

from collections.abc import Mapping

import numpy as np

from onnxscope.model.graph import Model
from onnxscope.tensors.agreement import agreement
from onnxscope.tensors.data import Data

Values = Mapping[str, Data]
_QUANTIZING = ("QuantizeLinear", "DynamicQuantizeLinear")
_COARSE_OPERATORS = ("Quant", "QLinear", "Integer", "NBits")
_HALF_TYPES, _HALF_CODES = ("float16", "bfloat16"), (10, 16)
# Quantization turns a last bit's rounding into a whole step, so there only a change of direction counts.
_QUANTIZED_COSINE, _QUANTIZED_ERROR = 0.9, 0.5
_ROUNDING_COSINE, _ROUNDING_ERROR = 0.9999, 0.015
SLIGHT = 1e-3


def real_difference(model: Model, outputs: Values, reference: Values, *, slight_too: bool = False) -> str:
    """In words, or nothing if the results differ only by noise. `slight_too` also counts a few wrong values."""
    is_quantized = any(node.op_type in _QUANTIZING for graph in model.all_graphs() for node in graph.nodes)
    cosine, error = (_QUANTIZED_COSINE, _QUANTIZED_ERROR) if is_quantized else (_ROUNDING_COSINE, _ROUNDING_ERROR)
    for name in (name for name in reference if name in outputs):
        found = agreement(name, outputs[name], reference[name])
        # A result that is merely scaled keeps its direction, and shows in its typical error.
        is_close = (found.cosine or 0) > cosine and found.typical_error < error and not found.problem
        if slight_too and is_close:
            is_close = worst_error({name: outputs[name]}, reference) < SLIGHT
        if not (found.matches or is_close):
            return f"The output {name!r} is wrong: {found}."
    return ""


def worst_error(outputs: Values, reference: Values) -> float:
    """Of any one float, against its own size and that of its tensor's usual value."""
    worst = 0.0
    for name, ours in outputs.items():
        theirs = reference.get(name)
        if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and _are_like_floats(ours, theirs):
            with np.errstate(all="ignore"):
                size = np.abs(theirs)
                errors = np.abs(ours - theirs) / (size + size.mean(where=np.isfinite(size)))
            worst = max(worst, float(np.max(errors, initial=0, where=np.isfinite(errors))))
    return worst


def computes_precisely(model: Model) -> bool:
    """Whether it has no half floats and no quantization, whose rounding alone can be more than slight."""
    nodes = [node for graph in model.all_graphs() for node in graph.nodes]
    return not (
        any(entry.dtype in _HALF_TYPES for entry in model.graph.inputs)
        or any(weight.dtype in _HALF_TYPES for weight in model.all_weights())
        or any(part in node.op_type for node in nodes for part in _COARSE_OPERATORS)
        or any(node.attributes.get("to") in _HALF_CODES for node in nodes)
    )


def nudged(inputs: Values, seed: int) -> Values:
    """The floats changed in their last bits. Whole numbers stay, since they may be a mask or a count."""
    random, changed = np.random.default_rng(seed), dict(inputs)
    for name, data in inputs.items():
        if isinstance(data, np.ndarray) and data.dtype.kind == "f":
            steps = random.integers(-3, 4, data.shape) * (data != np.round(data))
            changed[name] = np.asarray(data * (1 + steps * np.finfo(data.dtype).eps), data.dtype)
    return changed


def _are_like_floats(one: "np.ndarray", other: "np.ndarray") -> bool:
    return one.shape == other.shape and one.size > 0 and one.dtype.kind == other.dtype.kind == "f"
