"""Comparing setups on one open model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.compare.comparer import Comparer, Method, default_setups
from onnxscope.compare.results import Comparison
from onnxscope.gui.state.runner import Runner
from onnxscope.gui.state.tasks import on_ui_thread
from onnxscope.report import history
from onnxscope.report.record import Report, report_of
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Data
from onnxscope.trial.run import Trial
from onnxscope.trial.setup import OptLevel, Setup

if TYPE_CHECKING:
    from onnxscope.gui.state.workspace import Workspace


class Comparing(QObject):
    changed = Signal()

    def __init__(self, runner: Runner, workspace: "Workspace") -> None:
        super().__init__(runner)
        self.runner, self._workspace = runner, workspace
        self.setups: list[Setup] = []
        self.comparison = Comparison()
        self.reports: list[Report] = []
        self.supplied: Mapping[str, Data] = {}
        self.progress = ""
        self.problem: UserError | None = None
        self._stop: StopToken | None = None
        runner.changed.connect(self.changed)
        runner.document.was_read.connect(self._forget)

    @property
    def running(self) -> bool:
        return self._stop is not None

    def set_setups(self, setups: list[Setup]) -> None:
        self.setups = setups
        self._forget()

    def start(self, method: Method) -> None:
        self.runner.with_plan(lambda plan: self._start(plan, replace(method, limits=self._workspace.limits)))

    def _forget(self) -> None:
        self.comparison, self.reports, self.problem = Comparison(), [], None
        self.runner.document.comparison = None
        self.changed.emit()

    def _start(self, plan: Plan, method: Method) -> None:
        document, setups, current = self.runner.document, self.setups, self._workspace.setup
        inspection = document.inspection
        assert inspection
        stop = self._stop = document.begin_errand("Comparing")
        self.progress = "Looking for usable providers"
        self._forget()

        def post(**changes: object) -> None:
            self._if_open(lambda: self._update(changes))

        def keep(trial: Trial) -> None:
            report, supplied = report_of(trial, inspection), trial.supplied
            reports.append(report)
            with suppress(UserError):
                if not trial.outcome.ok:
                    reports[-1] = history.remember(report, supplied)
            post(reports=list(reports), supplied=supplied)

        def work() -> None:
            with suppress(CancelledError):
                chosen = setups or _worth_comparing(current, stop)
                post(setups=chosen)
                comparer = Comparer(plan, method, stop, lambda text: post(progress=text))
                comparer.on_trial = keep
                for comparison in comparer.compare(chosen):
                    post(comparison=comparison)

        def finish(problem: UserError | None) -> None:
            if document in self._workspace.documents:
                self._stop, self.problem = None, problem
                document.end_errand(stop)
                self.changed.emit()

        reports: list[Report] = []
        self._workspace.trials.submit(work, finish, finish)

    def _if_open(self, change: Callable[[], None]) -> None:
        on_ui_thread(lambda: change() if self.runner.document in self._workspace.documents else None)

    def _update(self, changes: Mapping[str, object]) -> None:
        for name, value in changes.items():
            setattr(self, name, value)
        self.runner.document.comparison = self.comparison
        self.changed.emit()


def _worth_comparing(current: Setup, stop: StopToken) -> list[Setup]:
    """Every usable provider. Where that is only the CPU, it is compared with itself unoptimized."""
    usable = [replace(current, providers=setup.providers) for setup in default_setups(current.runtime_in_use, stop)]
    if len(usable) == 1 and current.opt_level is not OptLevel.NONE:
        return [replace(usable[0], opt_level=OptLevel.NONE), *usable]
    return usable
