"""The fewest nodes that still fail the same way."""

from collections.abc import Callable, Mapping, Sequence

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.draft import Drafts, Specimen
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.result import WRONG_RESULT, Effect
from onnxscope.diagnose.unnest import unnested
from onnxscope.model.graph import Node
from onnxscope.model.order import in_order
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.cut import cut_proto, plan_cut
from onnxscope.model.rewrite.traversal import copy_of
from onnxscope.model.shapes import known_types
from onnxscope.model.values import Value
from onnxscope.tensors.data import Data, describe
from onnxscope.trial.outcome import Stage, Status

_OBSERVE_AHEAD = 400


def shrink(lab: Lab, drafts: Drafts, inputs: Values | None, improved: Callable[[Specimen], None]) -> None:
    """`improved` gets each smaller specimen, so that a search that is stopped has still given its best."""
    specimen = Specimen(drafts.original(), inputs if lab.symptom.stage is Stage.RUN else None)
    while True:
        specimen = _Shrinker(lab, drafts, specimen, improved).shrink()
        # Each level less of nesting only makes a slow load faster, until it is merely near the timeout.
        for change, candidate in () if lab.symptom.status == Status.TIMEOUT else unnested(lab, drafts, specimen):
            model = drafts.loadable(candidate.proto)
            if lab.attempt(change, model, candidate.inputs, same_meaning=False) is Effect.SAME:
                improved(specimen := candidate)
                break
        else:
            return


class _Shrinker:
    def __init__(self, lab: Lab, drafts: Drafts, specimen: Specimen, improved: Callable[[Specimen], None]) -> None:
        self._lab, self._drafts, self._best, self._improved = lab, drafts, specimen, improved
        self._model = drafts.as_model(specimen.proto)
        self._nodes = [node for node in in_order(self._model.graph) if not node.constant]
        self._kept = self._nodes
        self._values: dict[str, Data] = dict(specimen.inputs or {})
        self._types: dict[str, Value] = known_types(self._model, lab.stop)
        self._runs = specimen.inputs is not None

    def shrink(self) -> Specimen:
        self._fails(self._nodes)
        self._trim(lambda nodes, count: nodes[:count])
        self._trim(lambda nodes, count: nodes[-count:])
        size = len(self._kept) // 2
        # Cutting is not monotonic, so what bisection left is tried again in ever smaller pieces.
        while size:
            start, before = 0, len(self._kept)
            while start < len(self._kept):
                if not self._fails([*self._kept[:start], *self._kept[start + size :]]):
                    start += size
            size = min(size // 2, len(self._kept) // 2) or int(size > 1 or len(self._kept) < before) * (
                len(self._kept) > 1
            )
        return self._best

    def _trim(self, take: Callable[[list[Node], int], list[Node]]) -> None:
        nodes, passing, failing = self._kept, 0, len(self._kept)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            passing, failing = (passing, middle) if self._fails(take(nodes, middle)) else (middle, failing)

    def _fails(self, nodes: list[Node]) -> bool:
        if not nodes or not (candidate := self._cut(nodes)):
            return False
        change = (
            f"only {nodes[0].label}"
            if len(nodes) == 1
            else f"{len(nodes):,} nodes, {nodes[0].label} to {nodes[-1].label}"
        )
        if (
            self._lab.attempt(change, self._drafts.loadable(candidate.proto), candidate.inputs, same_meaning=False)
            is not Effect.SAME
        ):
            return False
        self._kept, self._best = nodes, candidate
        self._improved(candidate)
        return True

    def _cut(self, nodes: Sequence[Node], outputs: Sequence[str] = ()) -> Specimen | None:
        cut = plan_cut(self._model, nodes)
        # An output in the middle would keep a fusion from matching, so only the ends are outputs.
        read = {name for node in nodes for name in node.all_inputs()} - {
            value.name for value in self._model.graph.outputs
        }
        ends = [name for node in nodes for name in node.outputs if name and name not in read]
        self._observe([name for name in cut.inputs if name not in (self._values if self._runs else self._types)])
        if self._runs and not set(cut.inputs) <= set(self._values):
            return None
        try:
            proto = cut_proto(self._model, replace(cut, outputs=tuple(outputs or ends)), self._types)
        except UserError:
            return None
        inputs = {name: self._values[name] for name in cut.inputs} if self._runs else None
        return replace(self._best, proto=proto, inputs=inputs)

    def _observe(self, names: list[str]) -> None:
        """Record tensors by running only what leads to them, unoptimized."""
        if not (names and self._runs):
            return
        upstream: list[Node] = []
        wanted = set(names)
        for node in reversed(self._nodes):
            if wanted.intersection(node.outputs):
                upstream.insert(0, node)
                wanted.update(name for name in node.all_inputs() if name not in self._values)
        if not upstream or not wanted.isdisjoint(self._model.graph.captures):
            return
        # Those just before are likely to be asked for next. Under a memory fault they may be the large ones.
        ahead = [] if self._lab.symptom.status == Status.OUT_OF_MEMORY else upstream[-_OBSERVE_AHEAD:]
        feeding = self._cut(
            upstream, list(dict.fromkeys([*names, *(name for node in ahead for name in node.outputs if name)]))
        )
        if feeding:
            found = self._lab.run(self._drafts.loadable(feeding.proto), self._lab.plain, feeding.inputs).outputs
            self._values |= found
            self._types |= _real_types(found, self._types, always=self._lab.symptom.status == WRONG_RESULT)


def _real_types(values: Values, known: Mapping[str, Value], *, always: bool) -> dict[str, Value]:
    real = {name: describe(name, data) for name, data in values.items()}
    return {
        name: value
        for name, value in real.items()
        if not value.element and (always or name not in known or known[name].shape is None)
    }


def with_a_harmless_graph(original: "pb.ModelProto") -> "pb.ModelProto":
    proto, scalar = copy_of(original), pb.TypeProto(tensor_type=pb.TypeProto.Tensor(elem_type=pb.TensorProto.FLOAT))
    ends = [[pb.ValueInfoProto(name=name, type=scalar)] for name in "xy"]
    node = pb.NodeProto(op_type="Identity", input=["x"], output=["y"])
    proto.graph.CopyFrom(pb.GraphProto(name="harmless", node=[node], input=ends[0], output=ends[1]))
    return proto
