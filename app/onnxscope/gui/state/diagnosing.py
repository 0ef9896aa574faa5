"""Diagnosing one open model."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from onnxscope.base import scratch
from onnxscope.base.errors import UserError
from onnxscope.diagnose.case import DiagnoseOptions
from onnxscope.diagnose.result import Diagnosis
from onnxscope.diagnose.search import diagnose, other_runtimes
from onnxscope.gui.state.runner import Runner
from onnxscope.gui.state.tasks import on_ui_thread
from onnxscope.report import history
from onnxscope.report.record import Report, diagnosed_report
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Data

if TYPE_CHECKING:
    from onnxscope.gui.state.workspace import Workspace


class Diagnosing(QObject):
    changed = Signal()

    def __init__(self, runner: Runner, workspace: "Workspace") -> None:
        super().__init__(runner)
        self.runner, self._workspace = runner, workspace
        self.running = False
        self.supplied: Mapping[str, Data] = {}
        self._folder: Path | None = None
        self._forget()
        runner.document.closed.connect(self._remove_files)
        runner.changed.connect(self.changed)
        runner.document.was_read.connect(self._forget)

    def start(self, *, find_release: bool = False) -> None:
        self.runner.with_plan(lambda plan: self._start(plan, find_release))

    def _remove_files(self) -> None:
        """In the lane of the trials, so that it comes after a search that is still writing them."""
        if folder := self._folder:
            self._workspace.trials.submit(lambda: scratch.remove(folder))
        self._folder = None

    def _forget(self) -> None:
        self._remove_files()
        self.diagnosis: Diagnosis | None = None
        self.report: Report | None = None
        self.problem: UserError | None = None

    def _start(self, plan: Plan, find_release: bool) -> None:
        document, workspace = self.runner.document, self._workspace
        inspection, setup, limits = document.inspection, workspace.setup, workspace.limits
        assert inspection
        self._forget()
        try:
            folder = self._folder = scratch.new_folder()
        except UserError as error:
            self.problem = error
            return
        self.running, self.supplied = True, plan.supplied
        stop = document.begin_errand("Diagnosing")

        def show(diagnosis: Diagnosis) -> None:
            if document in workspace.documents and folder is self._folder:
                self.diagnosis = diagnosis
                self.changed.emit()

        def work() -> Report | None:
            brief = DiagnoseOptions(setup, limits, folder, other_runtimes(setup), find_release=find_release)
            result = diagnose(plan, brief, stop, lambda found: on_ui_thread(lambda: show(found)))
            on_ui_thread(lambda: show(result.diagnosis))
            report = diagnosed_report(result.first_trial, result.diagnosis, inspection) if result.first_trial else None
            with suppress(UserError):
                return report and history.remember(report, self.supplied)
            return report

        def finish(result: Report | UserError | None) -> None:
            if document in workspace.documents:
                self.running = False
                if folder is self._folder:  # Or the model has been read again since.
                    self.report, self.problem = (None, result) if isinstance(result, UserError) else (result, None)
                    is_still_wanted = document.activity == "Diagnosing"
                    if is_still_wanted and self.report and self.diagnosis and self.diagnosis.failure_rate[0]:
                        document.adopt(self.report, self.supplied)
                document.end_errand(stop)
                workspace.catalogue.refresh()
                self.changed.emit()

        workspace.trials.submit(work, finish, finish)
