"""What the Compare page shows of one open model: the setups, and their results so far."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.compare.comparer import Comparer, Method, default_setups
from onnxscope.compare.results import Comparison
from onnxscope.gui.state.document import Activity
from onnxscope.gui.state.jobs import Job, JobCancelledError, is_active
from onnxscope.gui.state.runner import Runner
from onnxscope.model.inspection import Inspection
from onnxscope.report import history
from onnxscope.report.record import Report, report_of
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Data
from onnxscope.trial.run import Trial
from onnxscope.trial.setup import OptLevel, Setup


class CompareState(QObject):
    """Compares setups on the inputs of a `Runner`."""

    changed = Signal()

    def __init__(self, runner: Runner) -> None:
        super().__init__(runner)
        self.runner = runner
        self.setups: list[Setup] = []
        self.supplied: Mapping[str, Data] = {}
        self.progress = ""
        self._job: Job[None] | None = None
        self._clear()
        runner.changed.connect(self.changed)
        runner.document.was_read.connect(self._clear)

    @property
    def running(self) -> bool:
        return is_active(self._job)

    def set_setups(self, setups: list[Setup]) -> None:
        self.setups = setups
        self._clear()

    def start(self, method: Method) -> None:
        self.runner.with_plan(lambda plan: self._start(plan, replace(method, limits=self.runner.workspace.limits)))

    def _clear(self) -> None:
        self.comparison = Comparison()
        self.reports: list[Report] = []
        self.problem: UserError | None = None
        self.runner.document.comparison = None
        self.changed.emit()

    def _start(self, plan: Plan, method: Method) -> None:
        document, setups, current = self.runner.document, self.setups, self.runner.workspace.setup
        inspection = document.inspection
        assert inspection

        def finish(problem: UserError | None) -> None:
            self.problem = None if isinstance(problem, JobCancelledError) else problem
            document.changed.emit()

        def work(job: Job[None]) -> None:
            chosen = setups or _default_setups(current, job.stop)
            on_setups(chosen)
            _compare(plan, method, chosen, inspection, job.stop, on_text, on_results)

        document.release()
        job = self._job = Job(self, work, finish, replaces=self._job)
        on_setups, on_text = job.progress(self.set_setups), job.progress(self._set_progress)
        on_results = job.progress(self._set_results)
        self.progress, self.supplied = "Looking for usable providers", plan.supplied
        self._clear()
        document.begin(Activity.COMPARE, job)

    def _set_progress(self, text: str) -> None:
        self.progress = text
        self.changed.emit()

    def _set_results(self, comparison: Comparison, reports: list[Report]) -> None:
        self.reports = reports
        self.comparison = self.runner.document.comparison = comparison
        self.changed.emit()


def _compare(
    plan: Plan,
    method: Method,
    setups: list[Setup],
    inspection: Inspection,
    stop: StopToken,
    on_text: Callable[[str], None],
    on_results: Callable[[Comparison, list[Report]], None],
) -> None:
    def on_trial(trial: Trial) -> None:
        report = report_of(trial, inspection)
        if not trial.outcome.ok:
            with suppress(UserError):
                report = history.remember(report, trial.supplied)
        reports.append(report)

    reports: list[Report] = []
    comparer = Comparer(plan, method, stop, on_text)
    comparer.on_trial = on_trial
    for comparison in comparer.compare(setups):
        on_results(comparison, list(reports))


def _default_setups(current: Setup, stop: StopToken) -> list[Setup]:
    """Every usable provider. Where that is only the CPU, it is compared with itself unoptimized."""
    usable = [replace(current, providers=setup.providers) for setup in default_setups(current.runtime_in_use, stop)]
    if len(usable) == 1 and current.opt_level is not OptLevel.NONE:
        return [replace(usable[0], opt_level=OptLevel.NONE), *usable]
    return usable
