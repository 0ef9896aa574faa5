"""A model's skeleton in a form that onnx's own tools accept, without the weights."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from onnxscope.base.errors import UserError
from onnxscope.base.units import GB
from onnxscope.model import convert
from onnxscope.model.graph import Model
from onnxscope.model.protos import pb
from onnxscope.model.skeleton import INLINE_BYTES
from onnxscope.model.weights import read_tensor

MOST_IN_ONE_FILE = 1.9 * GB
_PLAIN_ATTRIBUTES = {pb.AttributeProto.INT, pb.AttributeProto.INTS, pb.AttributeProto.FLOAT, pb.AttributeProto.STRING}


def portable_skeleton(model: Model) -> bytes:
    """The serialized skeleton, with the small weights inside and no reference to a file."""
    proto = pb.ModelProto.FromString(model.skeleton)
    for tensor, checker_reads_it in tensors_in_model(proto):
        if tensor.external_data:
            _detach(model, tensor, checker_reads_it)
    return proto.SerializeToString()


def tensors_in_model(proto: "pb.ModelProto") -> list[tuple["pb.TensorProto", bool]]:
    """Each tensor, and whether the checker reads its data."""
    found = list(_graph_tensors(proto.graph))
    for function in proto.functions:
        found += [*_node_tensors(function.node), *_attribute_tensors(function.attribute_proto)]
    for training in proto.training_info:
        found += [*_graph_tensors(training.initialization), *_graph_tensors(training.algorithm)]
    return found


def size_elsewhere(proto: "pb.ModelProto") -> int:
    """The bytes of the weights that a skeleton only points to."""
    return sum(convert.weight(tensor).size for tensor, _ in tensors_in_model(proto) if tensor.external_data)


def bring_weights_in(model: Model, proto: "pb.ModelProto") -> None:
    """Read the weights that `proto`, a skeleton of `model`, points to into it. Raises `UserError` if one is missing."""
    for tensor, _ in tensors_in_model(proto):
        if tensor.external_data:
            tensor.CopyFrom(read_tensor(model, convert.weight(tensor)))


def _detach(model: Model, tensor: "pb.TensorProto", checker_reads_it: bool) -> None:
    weight = convert.weight(tensor)
    # Shape inference reads small tensors, such as the target of a Reshape.
    if checker_reads_it or weight.size <= INLINE_BYTES:
        with suppress(UserError):
            tensor.CopyFrom(read_tensor(model, weight))
            return
    # The checker takes a location that starts with "#" for data held in memory, and looks for no file.
    del tensor.external_data[:]
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="#elsewhere")


def _graph_tensors(graph: "pb.GraphProto") -> Iterator[tuple["pb.TensorProto", bool]]:
    yield from ((tensor, False) for tensor in graph.initializer)
    for sparse in graph.sparse_initializer:
        yield from ((sparse.values, False), (sparse.indices, True))
    yield from _node_tensors(graph.node)


def _node_tensors(nodes: Iterable["pb.NodeProto"]) -> Iterator[tuple["pb.TensorProto", bool]]:
    return _attribute_tensors(attribute for node in nodes for attribute in node.attribute)


def _attribute_tensors(attributes: Iterable["pb.AttributeProto"]) -> Iterator[tuple["pb.TensorProto", bool]]:
    for attribute in attributes:
        if attribute.type in _PLAIN_ATTRIBUTES:
            continue
        yield from ((tensor, False) for tensor in (attribute.t, *attribute.tensors))
        for sparse in (attribute.sparse_tensor, *attribute.sparse_tensors):
            yield from ((sparse.values, False), (sparse.indices, True))
        for graph in (attribute.g, *attribute.graphs):
            yield from _graph_tensors(graph)
