"""A specimen with its names and weights replaced, so that a private model can be reported."""

from collections import defaultdict

import numpy as np

from onnxscope.diagnose.difference import Values
from onnxscope.model import convert
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.inline_weights import tensors_in_model
from onnxscope.model.rewrite.traversal import graphs_in
from onnxscope.tensors.data import is_float, numpy_dtype, pack

_SETTINGS_UP_TO = 8


def anonymize(proto: "pb.ModelProto", inputs: Values) -> Values:
    """Changes `proto`, and returns inputs for it. Small tensors stay, as they are settings such as axes."""
    names: defaultdict[str, str] = defaultdict(lambda: f"t{len(names)}", {"": ""})
    random = np.random.RandomState(0)
    for tensor, _ in tensors_in_model(proto):
        weight = convert.weight(tensor)
        if weight.count > (1 if is_float(weight.dtype) else _SETTINGS_UP_TO) and weight.dtype != "unknown":
            fresh = pb.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            if weight.dtype == "string":
                fresh.string_data.extend(b"%d" % index for index in range(weight.count))
            else:
                fresh.raw_data = pack(random.uniform(0.1, 1, weight.count).astype(numpy_dtype(weight.dtype))).tobytes()
            tensor.CopyFrom(fresh)
        if tensor.name:
            tensor.name = names[tensor.name]
        if tensor.doc_string:
            tensor.ClearField("doc_string")
    graphs = list(graphs_in(proto))
    for graph in graphs:
        graph.name = "graph"
        for info in (*graph.input, *graph.output, *graph.value_info):
            info.name = names[info.name]
            info.ClearField("doc_string")
            info.ClearField("metadata_props")
            for size in info.type.tensor_type.shape.dim:
                if size.dim_param:
                    size.dim_param = names[f"size {size.dim_param}"]
        for node in graph.node:
            node.input[:], node.output[:] = ([names[name] for name in side] for side in (node.input, node.output))
            node.name = names[f"node {node.name}"].replace("t", "n") if node.name else ""
            node.ClearField("doc_string")
            node.ClearField("metadata_props")
        graph.ClearField("doc_string")
        graph.ClearField("metadata_props")
    return {
        names[name]: random.uniform(0, 1, data.shape).astype(data.dtype)
        if isinstance(data, np.ndarray) and data.dtype.kind == "f"
        else data
        for name, data in inputs.items()
    }
