"""A minimal model must pass onnx's checker, which wants a type and a rank for each input and output."""

from collections.abc import Mapping

from onnxscope.base.records import replace
from onnxscope.diagnose.draft import Drafts, Specimen
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.result import Effect
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.cut import value_info
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.shapes import known_types
from onnxscope.model.values import Value
from onnxscope.tensors.data import describe

_RANKS = (2, 3, 4, 1)


def declared(lab: Lab, drafts: Drafts, specimen: Specimen) -> Specimen | None:
    """From what is fed, then from inference, and else by guessing ranks. None if it no longer fails that way."""
    if not _undeclared(specimen.proto):
        return specimen
    fed = {name: describe(name, data) for name, data in (specimen.inputs or {}).items()}
    known = _with_types(specimen.proto, fed)
    for rank in _RANKS:
        proto = copy_of(known)
        vague_inputs = [value for value in proto.graph.input if _is_vague(value)]
        _guess(vague_inputs, rank, pb.TensorProto.FLOAT)
        model = drafts.as_model(proto)
        proto = _with_types(proto, known_types(model, lab.stop))
        guessed = _undeclared(proto)
        first = next((value.type.tensor_type for value in proto.graph.input), None)
        _guess(guessed, len(first.shape.dim) if first and rank == _RANKS[0] else rank, first.elem_type if first else 1)
        effect = lab.attempt("its types declared", drafts.loadable(proto), specimen.inputs, same_meaning=False)
        if effect is Effect.SAME:
            return replace(specimen, proto=proto)
        if not (vague_inputs or guessed):
            break
    return None


def _is_vague(value: "pb.ValueInfoProto") -> bool:
    return value.type.WhichOneof("value") in (None, "tensor_type") and not value.type.tensor_type.HasField("shape")


def _undeclared(proto: "pb.ModelProto") -> list["pb.ValueInfoProto"]:
    return [value for value in (*proto.graph.input, *proto.graph.output) if _is_vague(value)]


def _with_types(original: "pb.ModelProto", types: Mapping[str, Value]) -> "pb.ModelProto":
    proto = copy_of(original)
    for value in (value for value in _undeclared(proto) if value.name in types):
        value.CopyFrom(value_info(value.name, types))
    return proto


def _guess(values: list["pb.ValueInfoProto"], rank: int, element: int) -> None:
    for tensor in (value.type.tensor_type for value in values):
        tensor.elem_type = tensor.elem_type or element or pb.TensorProto.FLOAT
        tensor.shape.SetInParent()
        tensor.shape.dim.extend(pb.TensorShapeProto.Dimension() for _ in range(rank))
