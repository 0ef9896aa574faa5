"""Replacing a model's names and weights, so that a private model can be reported."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from onnxscope.model import convert
from onnxscope.model.graph import Weight
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.inline_weights import tensors_in_model
from onnxscope.model.rewrite.traversal import graphs_in


def anonymize(proto: "pb.ModelProto", stand_in: Callable[[Weight], bytes | list[bytes] | None]) -> Mapping[str, str]:
    """Edit `proto` in place, and return the new name of each tensor.

    `stand_in` gives the new raw data of a weight, or its new strings, or None to keep it.
    """
    names: defaultdict[str, str] = defaultdict(lambda: f"t{len(names)}", {"": ""})
    for tensor, _ in tensors_in_model(proto):
        if (data := stand_in(convert.weight(tensor))) is not None:
            tensor.CopyFrom(pb.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type))
            if isinstance(data, bytes):
                tensor.raw_data = data
            else:
                tensor.string_data.extend(data)
        # An attribute's unset tensor is listed too, and touching a field would set it.
        if tensor.name:
            tensor.name = names[tensor.name]
        if tensor.doc_string:
            tensor.ClearField("doc_string")
    for graph in list(graphs_in(proto)):
        graph.name = "graph"
        values = (*graph.input, *graph.output, *graph.value_info)
        for value in values:
            value.name = names[value.name]
            for size in value.type.tensor_type.shape.dim:
                if size.dim_param:
                    size.dim_param = names[f"size {size.dim_param}"]
        for node in graph.node:
            node.input[:], node.output[:] = ([names[name] for name in side] for side in (node.input, node.output))
            node.name = names[f"node {node.name}"].replace("t", "n") if node.name else ""
        for part in (graph, *values, *graph.node):
            part.ClearField("doc_string")
            part.ClearField("metadata_props")
    return names
