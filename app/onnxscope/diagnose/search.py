"""The whole search, from reproducing a fault to repairing it: the order of the steps, and merging their findings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVarTuple

from onnxscope.base import scratch
from onnxscope.base.errors import CancelledError, DiskFullError, UserError
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.causes.loader_errors import WrongRuntime
from onnxscope.diagnose import minimal_model, optimizer_search, releases, repair_search, reproduce, vary, wording
from onnxscope.diagnose.baseline import Baseline, DiagnoseOptions, Symptom
from onnxscope.diagnose.experiments import Experiments
from onnxscope.diagnose.findings import Caveat, Finding, Findings, Reproducer
from onnxscope.diagnose.ranking import cheapest_first
from onnxscope.diagnose.result import WRONG_RESULT, Diagnosis, Evidence, Step, Workaround
from onnxscope.diagnose.shrink import shrink
from onnxscope.diagnose.snippets import snippets_for
from onnxscope.model.graph import Format, Model
from onnxscope.model.rewrite.writer import ModelWriter
from onnxscope.runtimes import registry
from onnxscope.runtimes.runtime import Runtime
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.run import Trial, run_trial
from onnxscope.trial.setup import Setup

FILES_MADE = (
    "private.npz",
    "minimal.onnx",
    "minimal.npz",
    "anonymized.onnx",
    "anonymized.npz",
    "repaired.onnx",
    "optimized.onnx",
)

_Arguments = TypeVarTuple("_Arguments")


def other_runtimes(setup: Setup) -> list[Runtime]:
    """The installed runtimes that `setup` does not use, the bundled one first."""
    return [runtime for runtime in registry.known() if runtime.path != setup.runtime_in_use.path]


class SearchResult(Record):
    diagnosis: Diagnosis
    first_trial: Trial
    """The model as it is, which a report describes."""


def diagnose(
    plan: Plan, options: DiagnoseOptions, stop: StopToken, progress: Callable[[Diagnosis], object]
) -> SearchResult:
    """Find why the model of `plan` fails and what cures it. `progress` gets the answer so far after each trial.

    A spent budget, `stop` or a full `out` ends the search early, with the best answer so far. It raises `UserError`
    if the first trial cannot be made, or the temporary folder is full.
    """
    stop, model = StopToken(stop, options.budget), plan.planner.model
    first = run_trial(model, options.setup, options.limits, plan, stop=stop)
    if isinstance(first.outcome.cause, WrongRuntime):
        raise UserError(first.outcome.message, first.outcome.advice)
    inputs = first.inputs.values if first.inputs else None
    baseline = Baseline(plan, model, options.setup, options.limits, first.outcome, Symptom.of(first.outcome), inputs)
    state = SearchState(baseline, ModelWriter(model, scratch.new_folder()), stop, progress)
    try:
        if _reproduce(state, first, options):
            _investigate(state, options)
            if options.find_release and first.outcome.runtime.version:
                state.run(Step.RELEASE, releases.find_releases, first.outcome.runtime.version)
    except CancelledError:
        state.cut_short("The search was cut short, by Stop or by its time budget.")
        if state.reproducer and not state.found.minimal_model:
            state.run(Step.SHRINK, minimal_model.save, state.reproducer, options.out)
    except UserError as error:
        # Trials that had no room for their files prove nothing.
        if isinstance(error, DiskFullError) and not Path(error.path).is_relative_to(options.out):
            raise
        state.cut_short(f"The search ended early. {error}")
    finally:
        scratch.remove(state.writer.folder)
    return SearchResult(state.answer(), first)


class SearchState:
    """What is known so far. It is the only state of a search, and no step sees it."""

    def __init__(
        self, baseline: Baseline, writer: ModelWriter, stop: StopToken, progress: Callable[[Diagnosis], object]
    ) -> None:
        self.baseline, self.writer, self.stop, self._progress = baseline, writer, stop, progress
        self.found = Diagnosis(status=baseline.symptom.status)
        self.reproducer: Reproducer | None = None

    def run(self, step: Step, find: Callable[[Experiments, *_Arguments], Findings], *arguments: *_Arguments) -> None:
        """Run `find` on the baseline. Each finding is merged at once, so that it survives a stop."""
        for finding in find(Experiments(self.baseline, step, self.writer, self.stop, self.add_evidence), *arguments):
            self._merge(finding)

    def answer(self) -> Diagnosis:
        workarounds = cheapest_first(self.found.workarounds, self.baseline.latency)
        return replace(self.found, summary=wording.summary(self.found, self.baseline.outcome), workarounds=workarounds)

    def add_evidence(self, evidence: Evidence) -> None:
        if self.baseline.model.has_changed:
            raise UserError("The model has changed on disk, or is gone.", "Diagnose it again once it is complete.")
        self.found = replace(self.found, evidence=(*self.found.evidence, evidence))
        self._progress(self.answer())

    def add_caveat(self, text: str) -> None:
        self.found = replace(self.found, unknowns=(*self.found.unknowns, text))

    def cut_short(self, why: str) -> None:
        self.add_caveat(why)
        self._merge(Diagnosis(cut_short=True))

    def _merge(self, finding: Finding) -> None:
        match finding:
            case Baseline():
                self.baseline, self.found = finding, replace(self.found, status=finding.symptom.status)
            case Caveat():
                self.add_caveat(finding.text)
            case Diagnosis():
                self.found = self.found.updated_with(finding)
            case Reproducer():
                self.reproducer, self.found = finding, minimal_model.with_blame(self.found, self.baseline, finding)
            case Workaround():
                self._add_workaround(finding)

    def _add_workaround(self, new: Workaround) -> None:
        kept = self.found.workarounds
        if setup := new.setup:
            runtime, file = setup.runtime_in_use, Path(new.model or self.baseline.model.path).name
            release = runtime.version if runtime != self.baseline.setup.runtime_in_use else None
            new = replace(new, snippets=snippets_for(setup, file, release))
            kept = tuple(old for old in kept if (old.setup, old.model) != (setup, new.model))
        self.found = replace(self.found, workarounds=(*kept, new))


def _reproduce(state: SearchState, first: Trial, options: DiagnoseOptions) -> bool:
    """Whether there is a steady fault to investigate."""
    state.run(Step.REPRODUCE, reproduce.report_first_trial)
    if first.outcome.status is Status.PROVIDER_UNUSED or first.outcome.stage is Stage.START:
        return False
    if first.outcome.ok:
        state.run(Step.REPRODUCE, reproduce.check_results, first.outputs)
    if state.found.status == Status.OK:
        return False
    if first.outcome.status is Status.TIMEOUT:
        state.run(Step.REPRODUCE, reproduce.shorten_timeout, options.budget)
    else:
        state.run(Step.REPRODUCE, reproduce.repeat)
    failed, tried = state.found.failure_rate
    return failed == tried


def _investigate(state: SearchState, options: DiagnoseOptions) -> None:
    symptom = state.baseline.symptom
    if not state.baseline.reference:
        state.run(Step.VARY, reproduce.find_reference, options.runtimes)
    state.run(Step.VARY, vary.lower_the_level)
    state.run(Step.VARY, vary.change_each_setting, options.runtimes)
    if symptom.stage is Stage.RUN and symptom.status != WRONG_RESULT and state.baseline.inputs:
        state.run(Step.VARY, vary.find_bad_input, state.baseline.inputs)
    if state.baseline.changes_with_level:
        state.run(Step.OPTIMIZER, optimizer_search.find_optimizers)
    if state.baseline.model.format is Format.ORT:
        state.add_caveat("A model in the ORT format cannot be cut or rewritten.")
        return
    _minimize(state, options.out)
    if state.found.cause or state.baseline.inputs is None:
        return
    if symptom.status not in (Status.TIMEOUT, Status.OUT_OF_MEMORY):  # No repair makes the work smaller.
        diagnose_next = partial(_diagnose_next_fault, state, options) if options.further_faults else None
        state.run(Step.REPAIR, repair_search.find_repair, state.found.innermost_nodes, options.out, diagnose_next)
    if state.found.optimizers and not state.found.repaired_model:
        state.run(Step.REPAIR, repair_search.pre_optimize, state.found.optimizers[0], options.out)


def _minimize(state: SearchState, out: Path) -> None:
    state.run(Step.SHRINK, shrink)
    if not state.reproducer:
        state.add_caveat("No part of the model failed the same way by itself.")
        return
    state.run(Step.SHRINK, minimal_model.declare_types, state.reproducer)
    state.run(Step.SHRINK, minimal_model.save, state.reproducer, out)
    state.run(Step.SHRINK, minimal_model.check, state.reproducer, state.found.optimizers)
    if state.found.minimal_model:
        state.run(Step.SHRINK, minimal_model.save_anonymized, state.reproducer, out)


def _diagnose_next_fault(state: SearchState, options: DiagnoseOptions, model: Model) -> Diagnosis:
    """A search inside the search, whose trials join the evidence. Its files go beside `model`."""

    def add_evidence(so_far: Diagnosis) -> None:
        state.add_evidence(replace(so_far.evidence[-1], step=Step.NEXT_FAULT, is_telling=False))

    options = replace(options, runtimes=(), find_release=False, further_faults=options.further_faults - 1)
    plan = Plan(Planner(model), state.baseline.plan.request)
    return diagnose(plan, replace(options, out=model.path.parent), state.stop, add_evidence).diagnosis
