"""What ONNX Runtime accepts and onnx's checker does not.

The checker stops at its first complaint. Once these things are tidied away, it gets to what ONNX Runtime refuses too.
"""

import math
from collections.abc import Iterable, Iterator

from onnxscope.model import convert
from onnxscope.model.graph import Model
from onnxscope.model.protos import pb

# ONNX Runtime's own operators in the standard domain, each with the opset from which onnx's definition takes over.
_OWN_OPERATORS = {
    "SimplifiedLayerNormalization": math.inf,
    "MemcpyFromHost": math.inf,
    "MemcpyToHost": math.inf,
    "DisentangledAttention_TRT": math.inf,
    "EfficientNMS_TRT": math.inf,
    "MultilevelCropAndResize_TRT": math.inf,
    "PyramidROIAlign_TRT": math.inf,
    "LayerNormalization": 17,
    "ThresholdedRelu": 10,
    "MeanVarianceNormalization": 9,
}
# onnx has withdrawn this definition, and ONNX Runtime keeps it.
_GROUP_NORMALIZATION_OPSETS = range(18, 21)
_UNCHECKED_DOMAIN = "onnxscope.unchecked"


def is_own_operator(op_type: str, domain: str, opset: int) -> bool:
    """Whether ONNX Runtime defines this operator of the standard domain at `opset`, and onnx does not."""
    if domain:
        return False
    if op_type == "GroupNormalization":
        return opset in _GROUP_NORMALIZATION_OPSETS
    return opset < _OWN_OPERATORS.get(op_type, 0)


def sort_and_hide_own_operators(proto: "pb.ModelProto", model: Model) -> None:
    """Sort the main graph of `proto`, a skeleton of `model`, and move ONNX Runtime's operators to a custom domain."""
    index = model.graph.index
    if not index.is_sorted:
        nodes = [proto.graph.node[index.position(node)] for node in index.topological_order()]
        proto.graph.ClearField("node")
        proto.graph.node.extend(nodes)
    _hide_own_operators(proto, proto.graph.node)
    for function in proto.functions:
        _hide_own_operators(function, function.node)


def tidy_what_is_ignored(proto: "pb.ModelProto", model: Model) -> None:
    """Fill in or remove what ONNX Runtime does not ask of `proto`, a skeleton of `model`. Its shapes become false."""
    graph = proto.graph
    graph.name = "main"
    proto.ClearField("metadata_props")
    if proto.ir_version in (2, 3):
        proto.ir_version = 4  # From here on, an initializer need not be an input.
    for info in (*graph.input, *graph.output):
        info.type.CopyFrom(pb.TypeProto(tensor_type={"elem_type": pb.TensorProto.FLOAT, "shape": {}}))
    outputs = {value.name for value in model.graph.outputs}
    for position in reversed(range(len(graph.initializer))):
        name = convert.text(graph.initializer[position].name)
        if name not in outputs and not model.graph.index.consumers(name):
            del graph.initializer[position]
    for position in reversed(range(len(proto.functions))):
        if model.functions[position] not in model.called_functions:
            del proto.functions[position]


def _hide_own_operators(owner: "pb.ModelProto | pb.FunctionProto", nodes: Iterable["pb.NodeProto"]) -> None:
    opsets = {convert.domain(entry.domain): entry.version for entry in owner.opset_import}
    if "" not in opsets:
        return
    own = [node for node in _nodes(nodes) if is_own_operator(node.op_type, convert.domain(node.domain), opsets[""])]
    for node in own:
        node.domain = _UNCHECKED_DOMAIN
    if own:
        owner.opset_import.add(domain=_UNCHECKED_DOMAIN, version=1)


def _nodes(nodes: Iterable["pb.NodeProto"]) -> Iterator["pb.NodeProto"]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g.node)
