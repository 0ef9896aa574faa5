"""The table of repairs: rewrites that keep a model's meaning and may avoid a fault. Each is a guess until tried.

To add one, write a function that edits a node or the model in place, and give it a row in `REPAIRS`, at the end of
this file. An edit that changes nothing is not tried.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from onnxscope.base.errors import tolerating
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.model import convert, dtypes
from onnxscope.model.onnx_subprocess import OnnxSubprocessError, ask
from onnxscope.model.protos import pb
from onnxscope.model.releases import Release
from onnxscope.model.rewrite.traversal import copy_of, graphs_in, label, nodes_in
from onnxscope.model.rewrite.unnest import before_inlining, inlined
from onnxscope.model.rewrite.writer import ModelWriter
from onnxscope.model.values import Value

Types = Mapping[str, Value]

_SUFFIX = "_repaired"
_WIDER = {"float16": "float32", "bfloat16": "float32", "uint32": "int64"}
_WIDER |= dict.fromkeys(("int8", "uint8", "int16", "uint16"), "int32")
_NARROWER = {"float64": "float32", "uint64": "int64"}
_BIAS_SLOT = 2
_INDICES = {"int64"}
# Operators whose third input is added, and the axis of the second whose length it has (None: its whole shape).
_BIASED = {"LayerNormalization": None, "Conv": 0}
_INTEGER_PRODUCTS = ("ConvInteger", "MatMulInteger")
_MOST_BARRIERS = 12


class FailingModel(Record):
    """What a repair starts from."""

    writer: ModelWriter
    proto: "pb.ModelProto"
    types: Types
    suspects: Collection[str]
    """The labels of the nodes that are blamed."""
    release: Release | None
    """What the runtime takes, if that is known."""
    stop: StopToken

    def suspect_nodes(self) -> list["pb.NodeProto"]:
        return [node for _, node in nodes_in(self.proto) if label(node) in self.suspects]


class Candidate(Record):
    """A rewritten skeleton, and the repair that made it. `description` follows the words "repaired by"."""

    repair: "Repair"
    description: str
    proto: "pb.ModelProto"


class NodeRepair(Record):
    """An edit of every node with a suspect's operator, since the same fault usually stands in every layer."""

    description: str
    edit: Callable[["pb.GraphProto", "pb.NodeProto", Types], None]

    def candidates(self, failing: FailingModel) -> Iterator[Candidate]:
        proto, operators = copy_of(failing.proto), {node.op_type for node in failing.suspect_nodes()}
        for graph, node in nodes_in(proto):
            if node.op_type in operators:
                self.edit(graph, node, failing.types)
        if proto != failing.proto:
            yield Candidate(self, self.description, proto)


class ModelRepair(Record):
    """An edit of the whole model. `description` may name `{release}`."""

    description: str
    edit: Callable[["pb.ModelProto", FailingModel], None]

    def candidates(self, failing: FailingModel) -> Iterator[Candidate]:
        proto = copy_of(failing.proto)
        with tolerating(OnnxSubprocessError):
            self.edit(proto, failing)
            if proto != failing.proto:
                _lower_ir_version(proto, failing)  # Or the runtime would refuse it, whatever else was repaired.
                yield Candidate(self, self.description.format(release=failing.release), proto)


class FusionBarrier(Record):
    """A node that no fusion matches, on each tensor around the suspects in turn, and then on all of their outputs."""

    def candidates(self, failing: FailingModel) -> Iterator[Candidate]:
        suspects = failing.suspect_nodes()
        made = [name for node in suspects for name in node.output if name in failing.types]
        read = [name for node in suspects for name in node.input if name in failing.types]
        for name in list(dict.fromkeys(made + read))[:_MOST_BARRIERS]:
            yield Candidate(self, f"keeping {name!r} out of fusions", _with_barriers(failing.proto, [name]))
        yield Candidate(self, "keeping the nodes apart, out of fusions", _with_barriers(failing.proto, made))


class Inlining(Record):
    """The model's functions inlined, alone and then with each repair that works on nodes."""

    def candidates(self, failing: FailingModel) -> Iterator[Candidate]:
        if not failing.proto.functions or not (flat := inlined(failing.writer, failing.proto, failing.stop)):
            return
        yield Candidate(self, "inlining its functions", flat)
        copies = {label(node) for _, node in nodes_in(flat) if before_inlining(label(node)) in failing.suspects}
        failing = replace(failing, proto=flat, suspects=copies, types=failing.writer.types_in(flat, failing.stop))
        for repair in REPAIRS:
            if isinstance(repair, NodeRepair | FusionBarrier):
                for found in repair.candidates(failing):
                    yield replace(found, description=f"inlining its functions and {found.description}")


def _supply_inputs(graph: "pb.GraphProto", node: "pb.NodeProto", _: Types) -> None:
    """Give an omitted bias as zeros, or else drop the empty names at the end of the inputs."""
    weight = next((tensor for tensor in graph.initializer if tensor.name in node.input[1:2]), None)
    if node.op_type in _BIASED and weight and not any(node.input[_BIAS_SLOT:]):
        axis, name = _BIASED[node.op_type], f"{node.output[0]}_bias{_SUFFIX}"
        shape = weight.dims if axis is None else [weight.dims[axis]]
        bias = graph.initializer.add(name=name, data_type=weight.data_type, dims=shape)
        bias.raw_data = bytes(convert.weight(bias).size)
        node.input[_BIAS_SLOT:] = [name]
    while node.input and not node.input[-1]:
        node.input.pop()


def _name_outputs(_graph: "pb.GraphProto", node: "pb.NodeProto", _: Types) -> None:
    """Give a name to each omitted output."""
    stem = next(filter(None, node.output), node.name)
    node.output[:] = [name or f"{stem}_unused{index}" for index, name in enumerate(node.output)]


def _retype(stand_ins: Mapping[str, str], graph: "pb.GraphProto", node: "pb.NodeProto", types: Types) -> None:
    """Compute in the type that `stand_ins` gives, for a missing kernel. The types of the outputs are kept."""
    known = _dtypes_around(graph, node, types)
    # Inputs of different types are a fault of the model, which a cast would only mask.
    kinds = {known.get(name, "") for name in (*node.input, *node.output) if name} - _INDICES
    if len(kinds) != 1 or (dtype := kinds.pop()) not in stand_ins or node.op_type == "Cast":
        return
    stem = node.output[0]
    for slot, name in enumerate(node.input):
        if known.get(name) == dtype:
            node.input[slot] = f"{stem}_wide_input{slot}"
            _insert(graph, _cast(name, node.input[slot], stand_ins[dtype]), beside=node)
    for slot, name in enumerate(node.output):
        if known.get(name) == dtype:
            node.output[slot] = f"{name}_wide"
            _insert(graph, _cast(node.output[slot], name, dtype), beside=node, after=True)


def _make_unsigned(graph: "pb.GraphProto", node: "pb.NodeProto", types: Types) -> None:
    """Add 128 to an int8 tensor and to its zero point, which keeps their difference. It is for a missing kernel."""
    known, stem = _dtypes_around(graph, node, types), node.output[0]
    signed = [slot for slot in range(2) if node.op_type in _INTEGER_PRODUCTS and known.get(node.input[slot]) == "int8"]
    if not signed:
        return
    shift, middle = f"{stem}_shift{_SUFFIX}", f"{stem}_middle{_SUFFIX}"
    graph.initializer.add(name=shift, data_type=pb.TensorProto.INT32, int32_data=[128])
    graph.initializer.add(name=middle, data_type=pb.TensorProto.UINT8, int32_data=[128])
    node.input.extend([""] * (4 - len(node.input)))
    for slot in (*signed, *(slot + 2 for slot in signed)):
        if not node.input[slot]:
            node.input[slot] = middle
            continue
        wide, shifted, unsigned = (f"{stem}_{step}{slot}" for step in ("wide", "shifted", "unsigned"))
        add = pb.NodeProto(op_type="Add", input=[wide, shift], output=[shifted])
        for step in (_cast(node.input[slot], wide, "int32"), add, _cast(shifted, unsigned, "uint8")):
            _insert(graph, step, beside=node)
        node.input[slot] = unsigned


def _with_barriers(original: "pb.ModelProto", tensors: Collection[str]) -> "pb.ModelProto":
    """The maximum of one tensor is that tensor, and no optimizer removes it as it would an Identity."""
    proto = copy_of(original)
    for graph, node in nodes_in(proto):
        for slot, name in enumerate(node.output):
            if name in tensors:
                node.output[slot] = f"{name}_before_barrier"
                barrier = pb.NodeProto(op_type="Max", input=[node.output[slot]], output=[name])
                _insert(graph, barrier, beside=node, after=True)
    return proto


def _insert(graph: "pb.GraphProto", new: "pb.NodeProto", *, beside: "pb.NodeProto", after: bool = False) -> None:
    position = next(index for index, other in enumerate(graph.node) if other.output == beside.output)
    new.name = f"{new.output[0]}_{new.op_type}{_SUFFIX}"
    graph.node.insert(position + 1 if after else position, new)


def _dtypes_around(graph: "pb.GraphProto", node: "pb.NodeProto", types: Types) -> dict[str, str]:
    known = {name: types[name].dtype for name in (*node.input, *node.output) if name in types}
    weights = (tensor for tensor in graph.initializer if tensor.name in node.input)
    return known | {tensor.name: dtypes.name_of(tensor.data_type) for tensor in weights}


def _cast(source: str, target: str, dtype: str) -> "pb.NodeProto":
    to = pb.AttributeProto(name="to", type=pb.AttributeProto.INT, i=dtypes.BY_NAME[dtype].code)
    return pb.NodeProto(op_type="Cast", input=[source], output=[target], attribute=[to])


def _lower_ir_version(proto: "pb.ModelProto", failing: FailingModel) -> None:
    if failing.release and proto.ir_version > failing.release.ir_version:
        proto.ir_version = failing.release.ir_version


def _strip_shapes(proto: "pb.ModelProto", _: FailingModel) -> None:
    for graph in graphs_in(proto):
        del graph.value_info[:]


def _make_names_unique(proto: "pb.ModelProto", _: FailingModel) -> None:
    for graph in graphs_in(proto):
        seen = Counter[str]()
        for node in graph.node:
            seen[node.name] += 1
            if node.name and seen[node.name] > 1:
                node.name = f"{node.name}_{seen[node.name]}{_SUFFIX}"


def _lower_opset(proto: "pb.ModelProto", failing: FailingModel) -> None:
    if failing.release and failing.writer.model.opsets.get("", 0) > failing.release.opset:
        request = b"%d\0" % failing.release.opset + failing.writer.with_weights(proto).SerializeToString()
        proto.ParseFromString(ask("convert", request, failing.stop))


def _save_shapes(proto: "pb.ModelProto", failing: FailingModel) -> None:
    proto.ParseFromString(ask("annotate", failing.writer.with_weights(proto).SerializeToString(), failing.stop))


Repair = NodeRepair | ModelRepair | FusionBarrier | Inlining

# In the order in which they are tried.
REPAIRS: tuple[Repair, ...] = (
    NodeRepair("supplying omitted optional inputs", _supply_inputs),
    NodeRepair("naming omitted outputs", _name_outputs),
    NodeRepair("computing in a wider type", partial(_retype, _WIDER)),
    NodeRepair("shifting signed bytes to unsigned ones", _make_unsigned),
    NodeRepair("computing in a type of less range or precision", partial(_retype, _NARROWER)),
    FusionBarrier(),
    Inlining(),
    ModelRepair("stamping it with IR version {release.ir_version}", _lower_ir_version),
    ModelRepair("stripping its saved shapes", _strip_shapes),
    ModelRepair("renaming the nodes that share a name", _make_names_unique),
    ModelRepair("converting it to opset {release.opset}", _lower_opset),
    ModelRepair("saving inferred shapes in it", _save_shapes),
)


def repair_candidates(
    writer: ModelWriter, suspects: Collection[str], release: Release | None, stop: StopToken
) -> Iterator[Candidate]:
    """Each rewrite of the writer's model that applies. `suspects` are the labels of the nodes that are blamed."""
    proto = writer.original()
    failing = FailingModel(writer, proto, writer.types_in(proto, stop), suspects, release, stop)
    for repair in REPAIRS:
        yield from repair.candidates(failing)
