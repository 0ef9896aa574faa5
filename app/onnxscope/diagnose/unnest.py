"""Taking what is inside an If, a loop or a function out into the main graph, where it can be cut."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.draft import Drafts, Specimen
from onnxscope.diagnose.lab import Lab
from onnxscope.model import convert, onnx_subprocess
from onnxscope.model.graph import Node
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.cut import value_info
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.shapes import known_types
from onnxscope.model.values import Value
from onnxscope.tensors.data import Data, describe

_MOST_SECONDS_OF_STEPS = 10
_INLINER_SUFFIX = re.compile(r"(__\d+)+(_\d+)?$")


def unnested(lab: Lab, drafts: Drafts, specimen: Specimen) -> Iterator[tuple[str, Specimen]]:
    """Each candidate with what was changed, in words."""
    nodes = convert.graph(specimen.proto.graph).nodes
    for position, node in enumerate(nodes):
        trail = (*specimen.taken_from, node.label)
        inner = [attribute.g for attribute in specimen.proto.graph.node[position].attribute if attribute.HasField("g")]
        if node.op_type == "If":
            for branch in inner:
                proto = _with_branch(specimen.proto, position, branch)
                yield f"one branch in place of {node.label}", Specimen(proto, specimen.inputs, trail)
        elif node.op_type in ("Loop", "Scan") and inner:
            with suppress(UserError):
                for proto, inputs in _Steps(lab, drafts, specimen, position, inner[0]).failing():
                    yield f"one step of {node.label} in its place", Specimen(proto, inputs, trail)
    defined = {(function.domain, function.name) for function in specimen.proto.functions}
    if calls := [node.label for node in nodes if (node.domain, node.op_type) in defined]:
        flat = inlined(lab, drafts, specimen.proto)
        if flat:
            yield "its functions inlined", Specimen(flat, specimen.inputs, (*specimen.taken_from, *calls[-1:]))


def inlined(lab: Lab, drafts: Drafts, original: "pb.ModelProto") -> "pb.ModelProto | None":
    with suppress(onnx_subprocess.OnnxSubprocessError, UserError):
        proto = pb.ModelProto.FromString(
            onnx_subprocess.ask("inline", drafts.whole(original).SerializeToString(), lab.stop)
        )
        return None if proto.functions else proto
    return None


def before_inlining(label: str) -> str:
    return _INLINER_SUFFIX.sub("", label)


def _identity(source: str, target: str) -> "pb.NodeProto":
    return pb.NodeProto(op_type="Identity", input=[source], output=[target])


def _with_branch(original: "pb.ModelProto", position: int, branch: "pb.GraphProto") -> "pb.ModelProto":
    proto, nodes = copy_of(original), original.graph.node
    pairs = zip((value.name for value in branch.output), nodes[position].output, strict=False)
    links = [_identity(inner, outer) for inner, outer in pairs if outer and inner != outer]
    del proto.graph.node[position:]
    proto.graph.node.extend([*branch.node, *links, *nodes[position + 1 :]])
    proto.graph.initializer.extend(branch.initializer)
    return proto


class _Steps:
    """Drives a loop's body from outside, one step at a time, since a fault may need the values of a late step."""

    def __init__(self, lab: Lab, drafts: Drafts, specimen: Specimen, position: int, body: "pb.GraphProto") -> None:
        self._lab, self._drafts, self._specimen, self._position, self._body = lab, drafts, specimen, position, body
        self._node: Node = convert.graph(specimen.proto.graph).nodes[position]
        self._names = [value.name for value in body.input]

    def failing(self) -> Iterator[tuple["pb.ModelProto", Values | None]]:
        if self._specimen.inputs is None:
            model = self._drafts.as_model(self._specimen.proto)
            yield self._as_model(known_types(model, self._lab.stop)), None
        elif fed := self._last_step(self._specimen.inputs):
            yield self._as_model({name: describe(name, fed[name]) for name in self._names}), fed

    def _up_to_the_loop(self) -> "pb.ModelProto":
        proto = copy_of(self._specimen.proto)
        del proto.graph.node[self._position :], proto.graph.output[:]
        return proto

    def _as_model(self, types: dict[str, Value]) -> "pb.ModelProto":
        proto = self._up_to_the_loop()
        proto.graph.node.extend(self._body.node)
        proto.graph.initializer.extend(self._body.initializer)
        proto.graph.input.extend(value_info(name, types) for name in self._names)
        proto.graph.output.extend(pb.ValueInfoProto(name=value.name) for value in self._body.output)
        return proto

    def _arguments(self, inputs: Values) -> list[Data]:
        """The values of the loop's own inputs."""
        proto = self._up_to_the_loop()
        for name in dict.fromkeys(filter(None, self._node.inputs)):
            proto.graph.node.append(_identity(name, f"{name}_argument"))
            proto.graph.output.add(name=f"{name}_argument")
        found = self._lab.run(self._drafts.loadable(proto), self._lab.plain, inputs).outputs
        return [found.get(f"{name}_argument") for name in self._node.inputs]

    def _last_step(self, inputs: Values) -> Values | None:
        """What the body is fed in the step that fails, or in the first if none does: its result may be wrong."""
        results: list[Data] = []
        arguments = self._arguments(inputs)
        steps = (self._loop if self._node.op_type == "Loop" else self._scan)(arguments, results)
        feeds = ({**inputs, **dict(zip(self._names, step, strict=False))} for step in steps)
        first = fed = next(feeds, None)
        if fed is None or any(fed.get(name) is None for name in self._names):
            return None
        kinds = {name: describe(name, fed[name]) for name in self._names}
        proto, deadline = self._as_model(kinds), time.monotonic() + _MOST_SECONDS_OF_STEPS
        for value in proto.graph.input[-len(self._names) :]:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")  # What a loop carries may grow.
        with self._lab.session(self._drafts.loadable(proto), self._lab.setup) as session:
            loaded = session.load().worked
            while loaded and fed is not None and time.monotonic() < deadline:
                if not session.run(fed).worked:
                    return fed
                results[:] = [session.outputs[value.name] for value in self._body.output]
                fed = next(feeds, None)
        return first

    def _loop(self, arguments: list[Data], results: list[Data]) -> Iterator[list[Data]]:
        trips, going, *carried = [*arguments, None, None][: max(len(arguments), 2)]
        step, condition = 0, np.asarray(True if going is None else going)
        while condition.all() and (trips is None or step < np.asarray(trips).max(initial=0)):
            yield [np.array(step, np.int64), condition, *carried]
            step, carried = step + 1, results[1 : 1 + len(carried)]
            condition = condition if going is None else np.asarray(results[0])

    def _scan(self, arguments: list[Data], results: list[Data]) -> Iterator[list[Data]]:
        attributes, count = self._node.attributes, self._node.attributes.get("num_scan_inputs")
        if not isinstance(count, int) or not 0 < count <= len(arguments) or any(a is None for a in arguments):
            return
        axes, backwards = (
            given if isinstance(given := attributes.get(name), tuple) else (0,) * count
            for name in ("scan_input_axes", "scan_input_directions")
        )
        carried = arguments[:-count]
        scanned = [
            np.moveaxis(np.asarray(value), int(str(axis)), 0)[:: -1 if backward else 1]
            for value, axis, backward in zip(arguments[-count:], axes, backwards, strict=False)
        ]
        for slices in zip(*scanned, strict=False):
            yield [*carried, *map(np.array, slices)]
            carried = results[: len(carried)]
