"""One open model: what was read from it, and its latest trial."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.tasks import Lane, in_background, on_ui_thread
from onnxscope.model.findings import Finding, worst_first
from onnxscope.model.graph import Stamp
from onnxscope.model.inspection import Inspection, Stamps, inspect
from onnxscope.runtimes.runtime import bundled
from onnxscope.trial.setup import Limits, Setup

if TYPE_CHECKING:
    from onnxscope.compare.results import Comparison
    from onnxscope.gui.state.runner import Runner
    from onnxscope.report.record import Report
    from onnxscope.tensors.data import Data
    from onnxscope.tensors.inputs import Inputs
    from onnxscope.trial.run import Trial
    from onnxscope.trial.session import Session

Step = Callable[["Session"], "Trial"]


class Document(QObject):
    changed = Signal()
    was_read = Signal()
    closed = Signal()

    def __init__(self, path: Path, trials: Lane) -> None:
        super().__init__()
        self.path = path
        self.inspection: Inspection | None = None
        self.problem: UserError | None = None
        self.reading = False
        self.stamps: Stamps = {}
        self.stale = False
        self.wants_load = False
        self.checker_findings: list[Finding] | None = None
        self.checking = False
        self.session: Session | None = None
        self.activity: str | None = None
        self.comparison: Comparison | None = None
        self.node_to_show: str | None = None
        self.nodes_to_select: Sequence[str] = ()
        self.runner: Runner | None = None
        self.report: Report | None = None
        self.supplied: Mapping[str, Data] = {}
        self._trials = trials
        self._errand: StopToken | None = None
        self._obsolete = StopToken()

    @property
    def busy(self) -> bool:
        return self.activity is not None

    @property
    def unread(self) -> bool:
        return not (self.reading or self.inspection or self.problem)

    @property
    def findings(self) -> list[Finding]:
        # A report's findings are for the runtime that was used.
        own = self.report.findings if self.report else self.inspection.findings if self.inspection else ()
        return worst_first([*own, *(self.checker_findings or ())])

    def read(self) -> None:
        self.close()
        obsolete = self._obsolete = StopToken()
        self.inspection = self.problem = self.checker_findings = self.session = self.report = None
        self.reading, self.stale, self.checking, self.stamps = True, False, False, {}
        self.changed.emit()
        before: dict[Path, Stamp | None] = {}

        def work() -> Inspection:
            before[self.path] = Stamp.of(self.path)
            return inspect(self.path, bundled().version)

        def finish(result: Inspection | UserError) -> None:
            if obsolete.is_set():
                return
            if isinstance(result, UserError):
                self.problem, self.stamps = result, before
            else:
                self.inspection, self.stamps = result, result.stamps
            self.reading = False
            self.was_read.emit()
            self.changed.emit()

        in_background(work, finish, finish)

    def check(self) -> None:
        """Ask onnx's checker and shape inference, once."""
        if not self.inspection or self.checking or self.checker_findings is not None:
            return
        model, obsolete = self.inspection.model, self._obsolete

        def work() -> list[Finding]:
            from onnxscope.model.findings.checker import check

            return check(model, obsolete)

        def finish(findings: list[Finding] | None) -> None:
            if not obsolete.is_set():
                self.checking, self.checker_findings = False, findings
                self.changed.emit()

        self.checking = True
        self.changed.emit()
        in_background(work, finish, lambda _: finish(None))

    def load(self, setup: Setup, limits: Limits) -> None:
        from onnxscope.trial.run import run_trial_in

        self.start_session(setup, limits)
        self.perform("Loading", run_trial_in)

    def start_session(self, setup: Setup, limits: Limits) -> None:
        from onnxscope.trial.session import Session

        assert self.inspection
        self.release()
        session = self.session = Session(self.inspection.model, setup, limits)
        session.on_ended = lambda: on_ui_thread(lambda: self._on_worker_ended(session))
        self.report = None

    def perform(self, activity: str, step: Step, then: Callable[[], None] | None = None) -> None:
        """Take one step with the session, in the background, and keep its outcome."""
        session, inspection = self.session, self.inspection
        assert session
        assert inspection

        def work() -> "tuple[Report, Inputs | None]":
            from onnxscope.report.record import report_of

            trial = step(session)
            return report_of(trial, inspection), trial.inputs

        self.activity, self.problem = activity, None
        self.changed.emit()

        def finish(result: "tuple[Report, Inputs | None]") -> None:
            if session is self.session and then:
                then()
            self._conclude(session, *result)

        self._trials.submit(work, finish, lambda error: self._refuse(session, error))

    def stop(self) -> None:
        if self._errand:
            self._errand.set()
        elif self.session and self.busy:
            self.session.stop()

    def begin_errand(self, activity: str) -> StopToken:
        """Become busy with work that has workers of its own. The event is set when it should stop."""
        self.release()
        self.activity, self._errand = activity, StopToken()
        self.changed.emit()
        return self._errand

    def adopt(self, report: "Report", supplied: "Mapping[str, Data]") -> None:
        """Make an errand's finding the verdict, and what is exported."""
        self.report, self.supplied = report, supplied
        self.changed.emit()

    def end_errand(self, errand: StopToken) -> None:
        if errand is self._errand:
            self.activity = self._errand = None
            self.changed.emit()

    def release(self) -> None:
        """Give up the worker. A finished trial stays on show; one in progress is forgotten."""
        if errand := self._errand:
            errand.set()
            self.end_errand(errand)
        if session := self.session:
            session.stop()
            self._trials.submit(session.close)
            if self.busy:
                self.session = self.activity = self.report = None
                self.changed.emit()

    def close(self) -> None:
        self._obsolete.set()
        self.closed.emit()
        if self.runner:
            self.runner.save_pending()
        self.release()

    def notice_change(self, stamps: Stamps) -> None:
        if stamps is not self.stamps:
            return
        if self.inspection:
            self.stale = True
            self.changed.emit()
        else:
            self.read()  # A file that could not be opened has nothing to lose, and may have finished downloading.

    def _conclude(self, session: "Session", report: "Report", inputs: "Inputs | None") -> None:
        from onnxscope.report import history

        if session is not self.session or not self.inspection:
            return
        supplied = inputs.supplied if inputs else {}
        self.activity, self.report, self.supplied = None, report, supplied
        if session.model is not self.inspection.model:
            self.inspection = self.inspection.with_model(session.model)
        self.changed.emit()
        self._trials.submit(lambda: history.remember(report, supplied), self._keep_hash)

    def _keep_hash(self, kept: "Report") -> None:
        if self.report and self.report.created == kept.created:
            self.report = kept

    def _refuse(self, session: "Session", error: UserError) -> None:
        if session is self.session:
            self.activity, self.problem = None, error
            self.changed.emit()

    def _on_worker_ended(self, session: "Session") -> None:
        if session is self.session and not self.busy and session.died_while_idle:
            from onnxscope.trial.run import trial_of

            self.perform("Checking", lambda session: trial_of(session, session.idle_death()))
