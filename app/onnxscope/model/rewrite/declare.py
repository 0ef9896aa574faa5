"""Declaring a type and a rank for each input and output, which onnx's checker wants."""

from collections.abc import Iterator, Mapping

from onnxscope.base.stop import StopToken
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.cut import value_info
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.rewrite.writer import ModelWriter
from onnxscope.model.values import Value

_RANKS = (2, 3, 4, 1)


def undeclared(proto: "pb.ModelProto") -> list["pb.ValueInfoProto"]:
    """The inputs and outputs that lack a type or a rank."""
    return [value for value in (*proto.graph.input, *proto.graph.output) if _is_vague(value)]


def declarations(
    writer: ModelWriter, original: "pb.ModelProto", fed: Mapping[str, Value], stop: StopToken
) -> Iterator["pb.ModelProto"]:
    """Copies with everything declared: from what is `fed`, then from inference, and else with each guess of a rank."""
    known = _with_types(original, fed)
    for rank in _RANKS:
        proto = copy_of(known)
        vague_inputs = [value for value in proto.graph.input if _is_vague(value)]
        _guess(vague_inputs, rank, pb.TensorProto.FLOAT)
        proto = _with_types(proto, writer.types_in(proto, stop))
        vague_outputs = undeclared(proto)
        if proto.graph.input:  # An output is most often like the first input.
            first = proto.graph.input[0].type.tensor_type
            _guess(vague_outputs, len(first.shape.dim) if rank == _RANKS[0] else rank, first.elem_type)
        else:
            _guess(vague_outputs, rank, pb.TensorProto.FLOAT)
        yield proto
        if not (vague_inputs or vague_outputs):
            return


def _is_vague(value: "pb.ValueInfoProto") -> bool:
    return value.type.WhichOneof("value") in (None, "tensor_type") and not value.type.tensor_type.HasField("shape")


def _with_types(original: "pb.ModelProto", types: Mapping[str, Value]) -> "pb.ModelProto":
    proto = copy_of(original)
    for value in (value for value in undeclared(proto) if value.name in types):
        value.CopyFrom(value_info(value.name, types))
    return proto


def _guess(values: list["pb.ValueInfoProto"], rank: int, element: int) -> None:
    for tensor in (value.type.tensor_type for value in values):
        if not tensor.elem_type:
            tensor.elem_type = element or pb.TensorProto.FLOAT
        tensor.shape.SetInParent()
        tensor.shape.dim.extend(pb.TensorShapeProto.Dimension() for _ in range(rank))
