"""Checking a model for the trigger of a known fault, and saving it without. Nothing here was tried on the device."""

import struct
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.files import check_destination, reading, writing
from onnxscope.base.records import Record
from onnxscope.base.stop import StopToken
from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.explain.result import Explanation
from onnxscope.model import convert, onnx_subprocess
from onnxscope.model.external import external_files
from onnxscope.model.graph import Format, Model
from onnxscope.model.protos import pb
from onnxscope.model.rewrite import traversal
from onnxscope.model.rewrite.inline_weights import (
    MOST_IN_ONE_FILE,
    bring_weights_in,
    portable_skeleton,
    size_elsewhere,
    tensors_in_model,
)
from onnxscope.model.weights import read_tensor

_UNTESTED = "This is untested on that device."
# The types that CommonSubexpressionElimination reads through a cast pointer: their typed field, and their layout.
_TYPED_FIELDS: dict[int, tuple[str, struct.Struct]] = {
    pb.TensorProto.FLOAT: ("float_data", struct.Struct("<f")),
    pb.TensorProto.FLOAT16: ("int32_data", struct.Struct("<H")),
    pb.TensorProto.INT64: ("int64_data", struct.Struct("<q")),
}


class Rewrite(StrEnum):
    TYPED_ATTRIBUTES = "aligned"
    INFERRED_SHAPES = "shapes"


class Offer(Record):
    rewrite: Rewrite
    finding: str
    action: str
    nodes: tuple[str, ...]
    """The labels of the nodes that hold the trigger."""
    file_name: str


def check_model(explanation: Explanation, model: Model) -> tuple[Offer, ...]:
    """Nothing, unless the log is of a crash that a known trigger may be behind."""
    is_suspected = any(fault.name == "misaligned-attribute" for fault in explanation.known_faults)
    # A backtrace often comes without its signal.
    may_be = explanation.architecture == "arm" and explanation.frames and explanation.signal is None
    if model.format is Format.ORT or not (is_suspected or may_be):
        return ()
    nodes = tuple(dict.fromkeys(label for label, _ in _misaligned(pb.ModelProto.FromString(model.skeleton))))

    def offer(rewrite: Rewrite, finding: str, action: str, nodes: tuple[str, ...] = ()) -> Offer:
        return Offer(rewrite, f"{finding} {_UNTESTED}", action, nodes, f"{model.path.stem}.{rewrite}.onnx")

    cure = "Saving the model with inferred shapes cured one reported crash at load on 32-bit Arm."
    absent = "" if nodes else "The model has none of the tensor attributes that ONNX Runtime reads misaligned. "
    shapes = offer(Rewrite.INFERRED_SHAPES, absent + cure, "Save with inferred shapes")
    if not nodes:
        return (shapes,)
    finding = (
        f"{'1 node has' if len(nodes) == 1 else f'{len(nodes):,} nodes have'} a tensor attribute that ONNX Runtime "
        f"reads misaligned on 32-bit Arm: {listed([quoted(node) for node in nodes], 3)}. "
        "The same value in a typed field, instead of raw_data, is not read that way."
    )
    return offer(Rewrite.TYPED_ATTRIBUTES, finding, "Save with those attributes rewritten", nodes), shapes


def save_rewrite(offer: Offer, model: Model, destination: Path, stop: StopToken | None = None) -> None:
    """The copy stands alone: it holds its weights or, past protobuf's limit, has copies of their files beside it."""
    sources = external_files(model)
    check_destination(destination, model.path, *sources.values())
    proto = pb.ModelProto.FromString(model.skeleton)
    if offer.rewrite is Rewrite.INFERRED_SHAPES:
        _add_shapes(proto, model, stop)
    if size_elsewhere(proto) <= MOST_IN_ONE_FILE:
        bring_weights_in(model, proto)
    else:
        _copy_weights(proto, model, sources, destination, stop)
    if offer.rewrite is Rewrite.TYPED_ATTRIBUTES:  # Only now: a value from external data has become raw_data too.
        for _, tensor in _misaligned(proto):
            field, layout = _TYPED_FIELDS[tensor.data_type]
            if len(tensor.raw_data) == layout.size:
                getattr(tensor, field)[:] = layout.unpack(tensor.raw_data)
                tensor.ClearField("raw_data")
    _raise_if_stopped(stop)
    with writing(destination) as file:
        file.write(proto.SerializeToString())


def _misaligned(proto: "pb.ModelProto") -> Iterator[tuple[str, "pb.TensorProto"]]:
    """A `Constant` is safe: ONNX Runtime turns it into an initializer before it optimizes."""
    owners = [(f"the function {convert.text(function.name)}", function.attribute_proto) for function in proto.functions]
    for nodes in (
        *(graph.node for graph in traversal.graphs_in(proto)),
        *(function.node for function in proto.functions),
    ):
        owners += (
            (traversal.label(node), node.attribute) for node in nodes if node.attribute and node.op_type != "Constant"
        )
    for label, attributes in owners:
        for tensor in (attribute.t for attribute in attributes if attribute.HasField("t")):
            if tensor.dims == [1] and tensor.data_type in _TYPED_FIELDS and tensor.HasField("raw_data"):
                yield label, tensor


def _add_shapes(proto: "pb.ModelProto", model: Model, stop: StopToken | None) -> None:
    """The child gets no large weights, so only the shapes are taken from its answer."""
    try:
        inferred = pb.ModelProto.FromString(onnx_subprocess.ask("annotate", portable_skeleton(model), stop))
    except onnx_subprocess.OnnxSubprocessError as error:
        raise UserError(f"Shape inference failed: {error}.", "`onnxscope inspect --check` says more.") from error
    for graph, annotated in zip(traversal.graphs_in(proto), traversal.graphs_in(inferred), strict=True):
        for field in ("input", "output", "value_info"):
            graph.ClearField(field)
            getattr(graph, field).extend(getattr(annotated, field))


def _copy_weights(
    proto: "pb.ModelProto", model: Model, sources: dict[str, Path], destination: Path, stop: StopToken | None
) -> None:
    copies = {location: destination.with_name(f"{destination.name}.{at}.data") for at, location in enumerate(sources)}
    for tensor in (tensor for tensor, _ in tensors_in_model(proto) if tensor.external_data):
        location = convert.external(tensor).location
        if tensor.data_location == tensor.EXTERNAL and location in copies:
            next(entry for entry in tensor.external_data if entry.key == "location").value = copies[location].name
        else:  # It lies in the model's own file, or is missing, which this says.
            tensor.CopyFrom(read_tensor(model, convert.weight(tensor)))
    for location, copy in copies.items():
        check_destination(copy, model.path, *sources.values())
        with reading(sources[location]) as source, writing(copy) as target:
            while piece := source.read(2**24):
                _raise_if_stopped(stop)
                target.write(piece)


def _raise_if_stopped(stop: StopToken | None) -> None:
    if stop and stop.is_set():
        raise CancelledError
