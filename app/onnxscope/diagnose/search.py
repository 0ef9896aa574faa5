"""The search, from reproducing a fault to repairing it."""

import threading
from collections.abc import Callable

from onnxscope.base import scratch
from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.records import Record
from onnxscope.base.stop import StopToken
from onnxscope.diagnose import cures, variations
from onnxscope.diagnose.case import Case, DiagnoseOptions
from onnxscope.diagnose.draft import Drafts
from onnxscope.diagnose.minimal import Minimizer
from onnxscope.diagnose.reproduce import find_a_reference, reproduce
from onnxscope.diagnose.result import WRONG_RESULT, Diagnosis, Workaround
from onnxscope.diagnose.triggers import find_trigger
from onnxscope.model.graph import Format
from onnxscope.runtimes import registry
from onnxscope.runtimes.runtime import Runtime
from onnxscope.tensors.auto.planner import Plan
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.run import Trial
from onnxscope.trial.setup import Setup

FILES_MADE = ("minimal.onnx", "minimal.npz", "anonymized.onnx", "anonymized.npz", "repaired.onnx", "optimized.onnx")


def other_runtimes(setup: Setup) -> list[Runtime]:
    """Those that are installed, the bundled one first."""
    return [runtime for runtime in registry.known() if runtime.path != setup.runtime_in_use.path]


class SearchResult(Record):
    diagnosis: Diagnosis
    first_trial: Trial | None
    """The model as it is, which a report describes. None if the search ended before it."""


def diagnose(
    plan: Plan, options: DiagnoseOptions, stop: StopToken, progress: Callable[[Diagnosis], object]
) -> SearchResult:
    """Find why a model fails and what cures it. `progress` gets the answer so far after each trial."""
    case = Case(plan, options, StopToken(stop), progress)
    return SearchResult(_search(case), case.first)


def _search(case: Case) -> Diagnosis:
    """A spent budget, Stop or a full disk ends it early, with the best answer so far."""
    drafts = Drafts(case.model)
    minimizer = Minimizer(case, drafts)
    budget = threading.Timer(min(case.brief.budget, threading.TIMEOUT_MAX), case.lab.stop.set)
    budget.daemon = True
    budget.start()
    try:
        case.lab.step = "Reproduce"
        if reproduce(case):
            _investigate(case, drafts, minimizer)
            if case.brief.find_release and case.version:
                case.lab.step = "Release"
                variations.find_the_releases(case)
    except CancelledError:
        case.doubt("The search was cut short, by Stop or by its time budget.")
        case.update(cut_short=True)
        minimizer.save()
    except UserError as error:
        if not case.first:
            raise
        case.doubt(f"The search ended early. {error}")
        case.update(cut_short=True)
    finally:
        budget.cancel()
        scratch.remove(drafts.folder)
    return case.answer()


def _investigate(case: Case, drafts: Drafts, minimizer: Minimizer) -> None:
    lab = case.lab
    lab.step = "Vary"
    find_a_reference(case)
    optimizer_is_involved = variations.lower_the_level(case)
    variations.vary_the_rest(case, drafts)
    if lab.symptom.stage is Stage.RUN and lab.symptom.status != WRONG_RESULT and case.inputs:
        case.update(cause=find_trigger(lab, case.plan, case.inputs))
    if case.found.cause:
        case.offer(Workaround(f"Correct the data: it fails on {case.found.cause}."))
    if optimizer_is_involved:
        lab.step = "Optimizer"
        variations.name_the_optimizers(case)
    if case.model.format is Format.ORT:
        case.doubt("A model in the ORT format cannot be cut or rewritten.")
        return
    lab.step = "Shrink"
    minimizer.search()
    if case.found.cause or case.inputs is None:
        return
    lab.step = "Repair"
    is_a_matter_of_size = lab.symptom.status in (Status.TIMEOUT, Status.OUT_OF_MEMORY)
    if (is_a_matter_of_size or not cures.repair(case, drafts, _search)) and case.found.optimizers:
        cures.pre_optimize(case, case.found.optimizers[0])
