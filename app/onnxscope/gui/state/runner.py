"""Running one open model: its inputs as the user has them, what was made of those, and the latest results."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record, replace
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.tasks import in_background
from onnxscope.model.graph import Model
from onnxscope.tensors.auto.planner import Choice, Plan, Planner
from onnxscope.tensors.data import Data
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.recipe import Feed, Size
from onnxscope.tensors.sources import sets
from onnxscope.tensors.sources.resolve import OtherOutputs, resolve
from onnxscope.tensors.sources.source import InputSet, Source
from onnxscope.trial.outcome import Outcome
from onnxscope.trial.run import Trial, run_trial_in
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Setup

if TYPE_CHECKING:
    from onnxscope.gui.state.workspace import Workspace

_TYPING_PAUSE_MS = 250
GENERAL = ""
"""The key of a problem that belongs to no one input."""


class Preview(Record):
    """What a run would be fed, or why it cannot start."""

    planner: Planner
    plan: Plan | None
    feeds: tuple[Feed, ...]
    sizes: tuple[Size, ...]
    problems: Mapping[str, UserError]


class Results(Record):
    setup: Setup
    outcome: Outcome
    outputs: Mapping[str, Data]
    sample_rate: int | None


class Runner(QObject):
    changed = Signal()
    replaced = Signal()
    """The whole input set is new, so the editors must show it afresh."""

    def __init__(self, document: Document, workspace: "Workspace") -> None:
        super().__init__(document)
        self.document, self.workspace = document, workspace
        self.inputs = sets.recall(document.path)
        if self.inputs == InputSet() and document.inspection:
            self.inputs = sets.saved_beside(document.inspection.model)
        self.preview: Preview | None = None
        self.results: Results | None = None
        self.preparing = False
        self._model: Model | None = None
        self._found: tuple[InputSet, Planner, Choice] | None = None
        self._latest = 0
        self._pause = QTimer(self, interval=_TYPING_PAUSE_MS, singleShot=True)
        self._pause.timeout.connect(self._on_pause)

    def follow_model(self) -> None:
        """Start over if the model has been read again. Results of another model or setup are dropped."""
        model = self.document.inspection.model if self.document.inspection else None
        if self.results and (self.results.setup != self.workspace.setup or model is not self._model):
            self.results = None
        if model and model is not self._model:
            self._model, self.preview = model, None
            self._prepare()

    def set_source(self, name: str, source: Source | None) -> None:
        sources = {key: entry for key, entry in (self.inputs.sources | {name: source}).items() if entry}
        self._edit(replace(self.inputs, sources=sources))

    def set_dim(self, name: str, size: int | None) -> None:
        dims = {key: entry for key, entry in (self.inputs.dims | {name: size}).items() if entry is not None}
        self._edit(replace(self.inputs, dims=dims))

    def set_seed(self, seed: int) -> None:
        self._edit(replace(self.inputs, seed=seed))

    def use(self, inputs: InputSet) -> None:
        self._edit(inputs)
        self.replaced.emit()

    def other_outputs(self) -> OtherOutputs:
        others = (document.runner for document in self.workspace.documents if document.runner)
        return {str(runner.document.path): runner.results.outputs for runner in others if runner.results}

    def run(self, repeats: int = 1) -> None:
        self.with_plan(lambda plan: self._start(plan, repeats))

    def with_plan(self, proceed: Callable[[Plan], None]) -> None:
        """Read the inputs again, as their files may have changed, and go on if all are sound."""
        if not (self.document.busy or self.preparing):
            self.preparing = True
            self.changed.emit()
            self._pause.stop()
            self.save()
            self._prepare(proceed)

    def planning(self) -> Callable[[], Plan]:
        """A function for another thread, which gives the plan of the current inputs or says what is wrong."""
        model, inputs, others = self._model, self.inputs, self.other_outputs()
        known = self.preview.planner if self.preview else None
        assert model

        def plan() -> Plan:
            preview = _preview(known or Planner(model), inputs, others)
            if not preview.plan:
                raise UserError(str(next(iter(preview.problems.values()))), "It is on the Run page.")
            return preview.plan

        return plan

    def start_of(self, plan: Plan) -> Choice:
        """Where the search begins: at what it found last time, if nothing has changed since."""
        found = self._found
        unchanged = found and found[:2] == (self.inputs, plan.planner) and not plan.request.supplied
        return found[2] if found and unchanged else plan.first

    def save(self) -> None:
        path, inputs = self.document.path, self.inputs
        self.workspace.stores.submit(lambda: sets.remember(path, inputs))

    def save_pending(self) -> None:
        if self._pause.isActive():
            self._pause.stop()
            self.save()

    def _edit(self, inputs: InputSet) -> None:
        if inputs != self.inputs:
            self.inputs = inputs
            self._pause.start()

    def _on_pause(self) -> None:
        self.save()
        self._prepare()

    def _prepare(self, proceed: Callable[[Plan], None] | None = None) -> None:
        model, inputs, others = self._model, self.inputs, self.other_outputs()
        assert model
        known = self.preview.planner if self.preview else None
        self._latest += 1
        request = self._latest

        def finish(preview: Preview | None) -> None:
            if self.document not in self.workspace.documents:
                return
            if request == self._latest and preview:
                self.preview = preview
            if proceed:
                self.preparing = False
                is_current = (
                    self.document is self.workspace.current and self.document.inspection and model is self._model
                )
                if preview and preview.plan and is_current and not self.document.busy:
                    proceed(preview.plan)
            self.changed.emit()

        in_background(lambda: _preview(known or Planner(model), inputs, others), finish, lambda _: finish(None))

    def _start(self, plan: Plan, repeats: int) -> None:
        document, inputs, start = self.document, self.inputs, self.start_of(plan)
        if not (document.session and document.session.ready):
            document.start_session(self.workspace.setup, self.workspace.limits)
        setup = self.workspace.setup
        trials: list[Trial] = []

        def step(session: Session) -> Trial:
            trials.append(run_trial_in(session, plan, repeats=repeats, start=start))
            return trials[-1]

        def finish() -> None:
            self.results, trial = None, trials[-1]
            if trial.inputs and self.preview and inputs == self.inputs:
                self.preview = replace(self.preview, feeds=trial.inputs.feeds, sizes=trial.inputs.sizes)
            if trial.outcome.worked and trial.choice:
                self._found = inputs, plan.planner, trial.choice
                self.results = Results(setup, trial.outcome, trial.outputs, plan.planner.sample_rate)
            self.changed.emit()

        document.perform("Running", step, finish)


def _preview(planner: Planner, inputs: InputSet, others: OtherOutputs) -> Preview:
    # A remembered set may name what an edited model no longer has.
    inputs = replace(
        inputs,
        dims={name: size for name, size in inputs.dims.items() if name in planner.axes},
        sources={name: source for name, source in inputs.sources.items() if name in planner.suppliable},
    )
    problems: dict[str, UserError] = {}
    try:
        request, problems = resolve(planner, inputs, others)
        plan = Plan(planner, request)
        return Preview(planner, None if problems else plan, plan.feeds(plan.first), plan.sizes(plan.first), problems)
    except UserError as error:
        return Preview(
            planner, None, (), (), problems | {error.name if isinstance(error, InputError) else GENERAL: error}
        )
