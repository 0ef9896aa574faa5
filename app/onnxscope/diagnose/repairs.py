"""Rewrites that keep a model's meaning and may keep it away from a fault. Each is only a guess until it is tried."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.diagnose.draft import Drafts
from onnxscope.model import convert, dtypes, onnx_subprocess
from onnxscope.model.protos import pb
from onnxscope.model.releases import Release
from onnxscope.model.rewrite.traversal import copy_of, graphs_in, label
from onnxscope.model.values import Value

Candidate = tuple[str, "pb.ModelProto"]

_SUFFIX = "_repaired"
_MOST_BARRIERS = 12
_BIAS_SLOT = 2
_INDICES = {"int64"}
# Operators whose third input is added, and the axis of the second whose length it has (None: its whole shape).
_BIASED = {"LayerNormalization": None, "Conv": 0}
_INTEGER_PRODUCTS = ("ConvInteger", "MatMulInteger")
_WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "int8": "int32",
    "uint8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
}
_NARROWER = {"float64": "float32", "uint64": "int64"}


def around_nodes(original: "pb.ModelProto", guilty: Collection[str], types: Mapping[str, Value]) -> Iterator[Candidate]:
    """`guilty` holds the labels of nodes."""
    edits: tuple[tuple[str, Callable[..., bool]], ...] = (
        ("supplying omitted optional inputs", _supply_inputs),
        ("naming omitted outputs", _name_outputs),
        ("computing in a wider type", partial(_retype, _WIDER)),
        ("shifting signed bytes to unsigned ones", _unsign),
        ("computing in a type of less range or precision", partial(_retype, _NARROWER)),
    )
    for words, edit in edits:
        proto = copy_of(original)
        # The same fault usually stands in every layer, so all nodes of the guilty operators are changed.
        operators = {node.op_type for _, node in _nodes(proto) if label(node) in guilty}
        if sum(edit(graph, node, types) for graph, node in _nodes(proto) if node.op_type in operators):
            yield words, proto
    suspects = [node for _, node in _nodes(original) if label(node) in guilty]
    made = [name for node in suspects for name in node.output if name]
    tensors = [
        name for name in dict.fromkeys([*made, *(name for node in suspects for name in node.input)]) if name in types
    ]
    for chosen in ([name] for name in tensors[:_MOST_BARRIERS]):
        yield f"keeping {chosen[0]!r} out of fusions", _with_barriers(original, chosen)
    yield "keeping the nodes apart, out of fusions", _with_barriers(original, [name for name in made if name in types])


def whole_model(drafts: Drafts, release: Release | None, stop: StopToken) -> Iterator[Candidate]:
    original = drafts.original()
    if release and original.ir_version > release.ir_version:
        original.ir_version = release.ir_version
        yield f"stamping it with IR version {release.ir_version}", original
    if original.graph.value_info:
        yield "stripping its saved shapes", without_saved_shapes(original)
    if (renamed := _with_unique_names(original)) != original:
        yield "renaming the nodes that share a name", renamed
    tasks = []
    if release and drafts.model.opsets.get("", 0) > release.opset:
        tasks.append((f"converting it to opset {release.opset}", "convert", b"%d\0" % release.opset))
    for words, task, prefix in (*tasks, ("saving inferred shapes in it", "annotate", b"")):
        with suppress(onnx_subprocess.OnnxSubprocessError, UserError):
            yield (
                words,
                pb.ModelProto.FromString(
                    onnx_subprocess.ask(task, prefix + drafts.whole(original).SerializeToString(), stop)
                ),
            )


def without_saved_shapes(original: "pb.ModelProto") -> "pb.ModelProto":
    proto = copy_of(original)
    for graph in graphs_in(proto):
        del graph.value_info[:]
    return proto


def _with_unique_names(original: "pb.ModelProto") -> "pb.ModelProto":
    proto, seen = copy_of(original), Counter[tuple[int, str]]()
    for number, graph in enumerate(graphs_in(proto)):
        for node in (node for node in graph.node if node.name):
            seen[number, node.name] += 1
            if (count := seen[number, node.name]) > 1:
                node.name = f"{node.name}_{count}{_SUFFIX}"
    return proto


def _nodes(proto: "pb.ModelProto") -> list[tuple["pb.GraphProto", "pb.NodeProto"]]:
    return [(graph, node) for graph in graphs_in(proto) for node in graph.node]


def _insert(graph: "pb.GraphProto", position: int, node: "pb.NodeProto") -> None:
    node.name = f"{node.output[0]}_{node.op_type}{_SUFFIX}"
    graph.node.insert(position, node)


def _position(graph: "pb.GraphProto", node: "pb.NodeProto") -> int:
    return next(index for index, other in enumerate(graph.node) if other.output == node.output)


def _supply_inputs(graph: "pb.GraphProto", node: "pb.NodeProto", _: Mapping[str, Value]) -> bool:
    weight = next((tensor for tensor in graph.initializer if tensor.name in node.input[1:2]), None)
    if node.op_type in _BIASED and weight and not any(node.input[_BIAS_SLOT:]):
        axis, name = _BIASED[node.op_type], f"{node.output[0]}_bias{_SUFFIX}"
        bias = graph.initializer.add(
            name=name, data_type=weight.data_type, dims=weight.dims if axis is None else [weight.dims[axis]]
        )
        bias.raw_data = bytes(convert.weight(bias).size)
        node.input[_BIAS_SLOT:] = [name]
        return True
    count = len(node.input)
    while node.input and not node.input[-1]:
        node.input.pop()
    return len(node.input) < count


def _name_outputs(_graph: "pb.GraphProto", node: "pb.NodeProto", _: Mapping[str, Value]) -> bool:
    stem, unnamed = next(filter(None, node.output), node.name), "" in node.output
    node.output[:] = [name or f"{stem}_unused{index}" for index, name in enumerate(node.output)]
    return unnamed


def _dtypes_around(graph: "pb.GraphProto", node: "pb.NodeProto", types: Mapping[str, Value]) -> dict[str, str]:
    weights = {
        tensor.name: dtypes.name_of(tensor.data_type) for tensor in graph.initializer if tensor.name in node.input
    }
    return {name: types[name].dtype for name in (*node.input, *node.output) if name in types} | weights


def _cast(source: str, target: str, dtype: str) -> "pb.NodeProto":
    to = pb.AttributeProto(name="to", type=pb.AttributeProto.INT, i=dtypes.BY_NAME[dtype].code)
    return pb.NodeProto(op_type="Cast", input=[source], output=[target], attribute=[to])


def _retype(
    stand_ins: Mapping[str, str], graph: "pb.GraphProto", node: "pb.NodeProto", types: Mapping[str, Value]
) -> bool:
    """For a missing kernel. The types of the node's outputs are kept."""
    known = _dtypes_around(graph, node, types)
    # Inputs of different types are a fault of the model, which a cast would only mask.
    kinds = {known.get(name, "") for name in (*node.input, *node.output) if name} - _INDICES
    if len(kinds) != 1 or (narrow := kinds.pop()) not in stand_ins or node.op_type == "Cast":
        return False
    stem = node.output[0]
    for slot, name in enumerate(node.input):
        if known.get(name) == narrow:
            node.input[slot] = f"{stem}_wide_input{slot}"
            _insert(graph, _position(graph, node), _cast(name, node.input[slot], stand_ins[narrow]))
    for slot, name in enumerate(node.output):
        if known.get(name) == narrow:
            node.output[slot] = f"{name}_wide"
            _insert(graph, _position(graph, node) + 1, _cast(node.output[slot], name, narrow))
    return True


def _unsign(graph: "pb.GraphProto", node: "pb.NodeProto", types: Mapping[str, Value]) -> bool:
    """For a missing int8 kernel. Adding 128 to a tensor and to its zero point keeps their difference."""
    known, stem = _dtypes_around(graph, node, types), node.output[0]
    signed = [slot for slot in range(2) if node.op_type in _INTEGER_PRODUCTS and known.get(node.input[slot]) == "int8"]
    if not signed:
        return False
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
            _insert(graph, _position(graph, node), step)
        node.input[slot] = unsigned
    return True


def _with_barriers(original: "pb.ModelProto", tensors: Collection[str]) -> "pb.ModelProto":
    """The maximum of one tensor is that tensor, and no optimizer removes it as it would an Identity."""
    proto = copy_of(original)
    for graph, node in _nodes(proto):
        for slot, name in enumerate(node.output):
            if name in tensors:
                node.output[slot] = f"{name}_before_barrier"
                _insert(
                    graph,
                    _position(graph, node) + 1,
                    pb.NodeProto(op_type="Max", input=[node.output[slot]], output=[name]),
                )
    return proto
