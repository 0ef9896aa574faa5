"""A model's weight as an array."""

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.base.text import quoted
from onnxscope.model.graph import Model, Weight
from onnxscope.model.weights import read_tensor
from onnxscope.tensors.data import Array, unpack


def weight_array(model: Model, weight: Weight) -> Array:
    tensor = read_tensor(model, weight)
    try:
        if raw := tensor.raw_data:
            return unpack(np.frombuffer(raw, np.uint8), weight.dtype, weight.shape)
        from onnx import numpy_helper

        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(
            f"The data of {quoted(weight.name)} does not fit its type and shape.", "Export it again."
        ) from error
