"""One diagnosis in progress: what was asked, and what is known so far."""

from collections.abc import Callable, Sequence
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.diagnose import wording
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.ranking import cheapest_first
from onnxscope.diagnose.result import AGAIN, Diagnosis, Workaround
from onnxscope.diagnose.snippets import snippets_for
from onnxscope.runtimes.runtime import Runtime
from onnxscope.tensors.auto.planner import Plan
from onnxscope.trial.run import Trial, run_trial
from onnxscope.trial.setup import Limits, Setup


class DiagnoseOptions(Record):
    setup: Setup
    limits: Limits
    out: Path
    """The folder for the models that it makes."""
    runtimes: Sequence[Runtime] = ()
    budget: float = 600
    find_release: bool = False
    further_faults: int = 2
    """How many more are repaired, where each hides the next."""


class Case:
    def __init__(
        self, plan: Plan, brief: DiagnoseOptions, stop: StopToken, progress: Callable[[Diagnosis], object]
    ) -> None:
        self.plan, self.model, self.brief = plan, plan.planner.model, brief
        self.lab = Lab(brief.setup, brief.limits, stop, self._on_trial)
        self._progress = progress
        self.found = Diagnosis()
        self.first: Trial | None = None
        self.inputs: Values | None = None

    @property
    def version(self) -> str:
        return (self.first and self.first.outcome.runtime_version) or ""

    def answer(self) -> Diagnosis:
        summary = wording.summary(self.found, self.first.outcome if self.first else None)
        workarounds = cheapest_first(self.found.workarounds, self.lab.latencies.get(AGAIN))
        return replace(self.found, summary=summary, workarounds=workarounds, evidence=tuple(self.lab.evidence))

    def _on_trial(self) -> None:
        if self.model.has_changed:
            self.lab.evidence.pop()
            raise UserError("The model has changed on disk, or is gone.", "Diagnose it again once it is complete.")
        self._progress(self.answer())

    def update(self, **changes: object) -> None:
        self.found = replace(self.found, **changes)

    def doubt(self, words: str) -> None:
        self.update(unknowns=(*self.found.unknowns, words))

    def offer(self, workaround: Workaround, change: str = "") -> None:
        """`change` names the attempt in which it worked."""
        if setup := workaround.setup:
            runtime, file = setup.runtime_in_use, Path(workaround.model or self.model.path).name
            release = runtime.version if runtime != self.lab.setup.runtime_in_use else None
            snippets = snippets_for(setup, file, release)
            workaround = replace(workaround, latency_ms=self.lab.latencies.get(change), snippets=snippets)
        others = [entry for entry in self.found.workarounds if not (setup and _is_the_same(entry, workaround))]
        self.update(workarounds=(*others, workaround))

    def try_planned_inputs(self, setup: Setup) -> Trial:
        return run_trial(self.model, setup, self.lab.limits, self.plan, stop=self.lab.stop)


def _is_the_same(one: Workaround, other: Workaround) -> bool:
    return (one.setup, one.model) == (other.setup, other.model)
