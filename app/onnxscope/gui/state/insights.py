"""What children and workers find out about a graph: types, values, the profile, the optimized graph.

The modules that run a model are imported on first use, so that drawing a graph does not wait for them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.tasks import in_background, on_ui_thread
from onnxscope.layout import overlay as overlays
from onnxscope.layout.outline import Outline
from onnxscope.model.graph import Model, Node, Weight
from onnxscope.model.values import Value
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.outcome import NodeTime

if TYPE_CHECKING:
    from onnxscope.gui.state.workspace import Workspace
    from onnxscope.tensors.auto.planner import Plan
    from onnxscope.tensors.data import Data
    from onnxscope.trial.observer import Observer, TensorScan

T = TypeVar("T")


class Insights:
    def __init__(self, document: Document, workspace: "Workspace", changed: Callable[[], None]) -> None:
        assert document.inspection
        self._document, self._workspace, self._changed = document, workspace, changed
        self.model = document.inspection.model
        self.types: Mapping[str, Value] = {value.name: value for value in self.model.graph.inputs}
        self.optimized: Model | None = None
        self.origins: Mapping[Node, list[Node]] = {}
        self.status = ""
        self.problem: UserError | None = None
        self._seen: dict[str, TensorScan] = {}
        self._surveyed = self._inferring = False
        self._profile: tuple[NodeTime, ...] | None = None
        self._documentation: dict[tuple[str, str], str] = {}
        self._conditions: tuple[object, ...] = (None, workspace.setup)
        self._job: StopToken | None = None
        self._closed = StopToken()
        document.closed.connect(self.close)

    @property
    def working(self) -> bool:
        return self._job is not None

    def close(self) -> None:
        self._closed.set()
        if self._job:
            self._job.set()

    def cancel(self) -> None:
        if self._job:
            self._job.set()
        self._job, self.status = None, ""
        self._changed()

    def infer(self) -> None:
        def work() -> dict[str, Value]:
            from onnxscope.model.shapes import declared_types, inferred_types

            declared = declared_types(self.model)
            self._post(lambda: self._add_types(declared))
            return inferred_types(self.model, self._closed)

        if not self._inferring and self._workspace.checks:
            self._inferring = True
            in_background(work, lambda types: self._post(lambda: self._add_types(types)))

    def follow_run(self) -> None:
        """After a run, or under another setup, what was measured is out of date."""
        runner, setup = self._document.runner, self._workspace.setup
        results = runner.results if runner else None
        if results is self._conditions[0] and setup == self._conditions[1]:
            return
        if setup != self._conditions[1]:
            self.optimized, self.origins = None, {}
        self._conditions, self._profile, self._seen, self._surveyed = (results, setup), None, {}, False
        self.cancel()
        if results and not self._document.busy:
            self._survey()

    def documentation(self, node: Node) -> str:
        key = node.op_type, node.domain

        def work() -> str:
            from onnxscope.model.shapes import documentation

            return documentation(*key, self.model.opsets.get(node.domain, 1))

        if key not in self._documentation:
            self._documentation[key] = "…"
            in_background(work, lambda text: self._post(lambda: self._documentation.update({key: text})))
        return self._documentation[key]

    def overlay(self, name: str, outline: Outline, *, ask: bool) -> overlays.Overlay | None:
        """None while it is not known. `ask` starts the run that it needs."""
        if name == "Weight bytes":
            return overlays.weight_bytes(outline)
        if name == "Error":
            return self._errors(outline)
        if name in ("Provider", "Time"):
            if self._profile is None and ask:
                self._fetch_profile()
            return None if self._profile is None else self._from_profile(name, outline, self._profile)
        if name not in ("Output bytes", "First NaN"):
            return None
        if not self._surveyed:
            if ask and not self.working:
                self._survey()
            return None
        if name == "Output bytes":
            return overlays.output_bytes(outline, {tensor: seen.size for tensor, seen in self._seen.items()})
        flags = {tensor: seen.flag for tensor, seen in self._seen.items() if seen.flag}
        return overlays.not_finite(outline, flags, [tensor for tensor in self._seen if tensor not in self._input_names])

    def fetch_optimized(self) -> None:
        def work(observer: "Observer") -> tuple[Model, dict[Node, list[Node]]]:
            from onnxscope.trial.origins import origins

            model = observer.optimized()
            return model, dict(zip(model.graph.nodes, origins(self.model.graph, model.graph), strict=True))

        def keep(result: tuple[Model, dict[Node, list[Node]]]) -> None:
            self.optimized, self.origins = result
            self.status = f"{len(self.model.graph.nodes):,} nodes became {len(self.optimized.graph.nodes):,}."

        self._start("Optimizing", work, keep)

    def read_weight(self, model: Model, weight: Weight, show: "Callable[[Data], None]") -> None:
        def work(_: "Observer") -> "Data":
            from onnxscope.tensors.weights import weight_array

            return weight_array(model, weight)

        self._start("Reading the weight", work, show)

    def read_tensor(self, name: str, show: "Callable[[Data], None]") -> None:
        self._start_on_inputs(
            "Running up to it",
            lambda observer, plan: observer.values(observer.resolve_inputs(plan), [name])[name],
            show,
        )

    def save_cut(self, nodes: list[Node], path: Path) -> None:
        self._start_on_inputs(
            "Saving the selection",
            lambda observer, plan: observer.save_cut(nodes, plan, path),
            lambda said: setattr(self, "status", said),
        )

    @property
    def _input_names(self) -> set[str]:
        return {value.name for value in self.model.graph.inputs}

    def _add_types(self, types: Mapping[str, Value]) -> None:
        self.types = {**self.types, **types, **{name: seen.value for name, seen in self._seen.items()}}

    def _survey(self) -> None:
        def work(observer: "Observer", plan: "Plan") -> None:
            for found in observer.scan_tensors(observer.resolve_inputs(plan)):
                self._post(lambda found=found: self._take(found, conditions))  # type: ignore[misc]

        def finish(_: None) -> None:
            self._surveyed, self.status = True, "The shapes are those of a run on the current inputs."

        conditions = self._conditions
        self._start_on_inputs("Measuring each tensor", work, finish)

    def _take(self, found: "dict[str, TensorScan]", conditions: object) -> None:
        if conditions is self._conditions:
            self._seen |= found
            self._add_types({})

    def _fetch_profile(self) -> None:
        self._start_on_inputs(
            "Profiling",
            lambda observer, plan: observer.profile(observer.resolve_inputs(plan)),
            lambda profile: setattr(self, "_profile", profile),
        )

    def _from_profile(self, name: str, outline: Outline, profile: tuple[NodeTime, ...]) -> overlays.Overlay:
        """Fused nodes share their time equally."""
        seconds: defaultdict[str, float] = defaultdict(float)
        providers = {}
        for entry in profile:
            for label in (labels := entry.origins if outline.model is self.model and entry.origins else [entry.node]):
                seconds[label] += entry.seconds / len(labels)
                providers[label] = title_of(entry.provider)
        return overlays.time_spent(outline, seconds) if name == "Time" else overlays.providers(outline, providers)

    def _errors(self, outline: Outline) -> overlays.Overlay:
        divergence = self._document.comparison.divergence if self._document.comparison else None
        if not divergence:
            return overlays.Overlay(
                legend=((overlays.NEUTRAL, "Errors come from the Compare page, when results differ."),)
            )
        return overlays.errors(outline, {point.node: point.error for point in divergence.curve})

    def _start_on_inputs(self, doing: str, work: "Callable[[Observer, Plan], T]", done: Callable[[T], object]) -> None:
        prepare = self._workspace.runner_of(self._document).planning()
        self._start(doing, lambda observer: work(observer, prepare()), done)

    def _start(self, doing: str, work: "Callable[[Observer], T]", done: Callable[[T], object]) -> None:
        if self._job:
            self._job.set()
        job = self._job = StopToken()
        self.status, self.problem = f"{doing}…", None
        setup, limits = self._workspace.setup, self._workspace.limits

        def perform() -> T:
            from onnxscope.trial.observer import Observer

            return work(Observer(self.model, setup, limits, job))

        def finish(change: Callable[[], object]) -> None:
            if job is self._job:
                self._job, self.status = None, ""
                change()

        in_background(
            perform,
            lambda result: self._post(lambda: finish(lambda: done(result))),
            lambda error: self._post(lambda: finish(lambda: setattr(self, "problem", error))),
        )
        self._changed()

    def _post(self, change: Callable[[], object]) -> None:
        def apply() -> None:
            if not self._closed.is_set():
                change()
                self._changed()

        on_ui_thread(apply)
