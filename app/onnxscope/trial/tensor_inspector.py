"""Looking inside a run: any tensor's value, every tensor's shape, the profile and the optimized graph."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from onnxscope.base import scratch
from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination, writing
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.base.units import MB, counted
from onnxscope.model.graph import Model, Node
from onnxscope.model.rewrite.cut import cut_model, cut_proto, plan_cut
from onnxscope.model.rewrite.writer import ModelWriter
from onnxscope.model.shapes import known_types
from onnxscope.model.values import Value
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Data, describe
from onnxscope.tensors.save import save
from onnxscope.tensors.statistics import measure, tensors_in
from onnxscope.trial.outcome import NodeTime, Stage, Status
from onnxscope.trial.run import require_success, run_trial, run_trial_in
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Limits, Setup

BATCH_BYTES = 256 * MB
FIRST_BATCH_SIZE = 32


class TensorScan(Record):
    value: Value
    size: int
    flag: str


def next_batch_size(count: int, bytes_seen: int) -> int:
    """How many tensors to observe next, so that memory stays bounded."""
    return max(min(4 * count, count * BATCH_BYTES // max(bytes_seen, 1)), 1)


def tensors_of(model: Model) -> list[tuple[str, Node]]:
    """The tensors that the main graph computes and uses, in order, each with its node."""
    nodes = model.graph.index.topological_order()
    used = {name for node in nodes for name in node.all_inputs()} | {value.name for value in model.graph.outputs}
    return [(name, node) for node in nodes for name in node.outputs if name in used and not node.constant]


class TensorInspector:
    """Each look takes a worker of its own, and raises `UserError` with the verdict if that fails."""

    def __init__(self, model: Model, setup: Setup, limits: Limits, stop: StopToken) -> None:
        self.model, self._setup, self._limits, self._stop = model, replace(setup, profile=False), limits, stop

    def resolve_inputs(self, plan: Plan) -> Mapping[str, Data]:
        """The inputs of a plan, after the search."""
        trial = run_trial(self.model, self._setup, self._limits, plan, stop=self._stop)
        if trial.inputs is None or trial.outcome.status is Status.CANCELLED:
            require_success(trial.outcome)
        return trial.inputs.values if trial.inputs else {}

    def values(self, inputs: Mapping[str, Data], names: Sequence[str]) -> Mapping[str, Data]:
        """These tensors, and the model's outputs."""
        there = {*inputs, *(value.name for value in self.model.graph.outputs)}
        exposed = [name for name in names if name not in there]
        trial = run_trial(self.model, self._setup, self._limits, inputs, stop=self._stop, exposed=exposed)
        require_success(trial.outcome)
        return {**{name: inputs[name] for name in names if name in inputs}, **trial.outputs}

    def scan_tensors(self, inputs: Mapping[str, Data]) -> Iterator[dict[str, TensorScan]]:
        """Every tensor of the main graph, a batch at a time."""
        yield {name: _scan(name, data) for name, data in inputs.items()}
        names, start, count = [name for name, _ in tensors_of(self.model)], 0, 4 * FIRST_BATCH_SIZE
        while batch := names[start : start + count]:
            values = self.values(inputs, batch)
            found = {name: _scan(name, values[name]) for name in batch}
            yield found
            start, count = start + count, next_batch_size(count, sum(seen.size for seen in found.values()))

    def profile(self, inputs: Mapping[str, Data]) -> tuple[NodeTime, ...]:
        """From a separate run, because profiling slows one by a tenth or more."""
        # A graph that a provider has compiled cannot be saved; its profile then keeps the provider's own names.
        for keep_optimized in (True, False):
            with self._session(profile=True, keep_optimized=keep_optimized) as session:
                outcome = run_trial_in(session, inputs, repeats=2).outcome
            if outcome.stage is Stage.RUN:
                break
        return require_success(outcome).timing.profile

    def optimized(self) -> Model:
        folder = scratch.new_folder()
        with self._session(keep_optimized=True) as session:
            require_success(session.load())
            optimized = session.optimized_model(move_to=folder)
        if optimized is None:
            raise UserError("ONNX Runtime saved no optimized graph.", "Use the .onnx original, on the CPU.")
        return optimized

    def save_cut(self, nodes: Sequence[Node], plan: Plan, path: Path) -> str:
        """Save the nodes as a model, and beside it the inputs that reach them. Returns what was done, in words."""
        cut, tensors = plan_cut(self.model, nodes), path.with_suffix(".inputs.npz")
        check_destination(path, self.model.path)
        types = known_types(self.model, self._stop)
        try:
            inputs = self.resolve_inputs(plan)
            reaching = inputs if set(cut.inputs) <= set(inputs) else self._reaching(cut.inputs, inputs)
            values, note = {name: reaching[name] for name in cut.inputs}, f"Its inputs are in {tensors.name}."
        except UserError as error:
            values, note = {}, f"Its inputs could not be recorded. {error.problem}"
        types = {name: describe(name, data) for name, data in values.items()} | types
        content = cut_model(self.model, cut, types)
        with writing(path) as file:
            file.write(content)
        if values:
            save(tensors, values)
        return f"Saved {counted(len(cut.nodes), 'node')} as {path.name}. {note if cut.inputs else ''}".strip()

    def _reaching(self, names: Sequence[str], inputs: Mapping[str, Data]) -> Mapping[str, Data]:
        """Only what lies upstream is run, since the selection may be the very part that fails."""
        upstream = plan_cut(self.model, self.model.graph.index.upstream(names))
        cut = replace(upstream, outputs=tuple(name for name in names if name not in inputs))
        folder = scratch.new_folder()
        try:
            proto = cut_proto(self.model, cut, {value.name: value for value in self.model.graph.inputs})
            inspector = TensorInspector(
                ModelWriter(self.model, folder).loadable(proto), self._setup, self._limits, self._stop
            )
            return {**inputs, **inspector.values({name: inputs[name] for name in cut.inputs}, ())}
        finally:
            scratch.remove(folder)

    def _session(self, *, profile: bool = False, keep_optimized: bool) -> Session:
        return Session(
            self.model, replace(self._setup, profile=profile), self._limits, self._stop, keep_optimized=keep_optimized
        )


def _scan(name: str, data: Data) -> TensorScan:
    return TensorScan(describe(name, data), sum(array.nbytes for array in tensors_in(data)), measure(name, data).flag)
