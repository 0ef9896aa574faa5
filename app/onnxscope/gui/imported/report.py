"""A report that someone sent, read-only, and its replay here."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSplitter, QWidget

from onnxscope.api.replays import ModelNotInReportError, Replayed, own_model
from onnxscope.base.errors import UserError
from onnxscope.base.text import shorten
from onnxscope.gui import report_cards
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.details import DetailsDialog
from onnxscope.gui.monitor.panel import Monitor
from onnxscope.gui.state.imported_items import ImportedItem
from onnxscope.gui.state.status_badge import BY_STATUS, WAITING, WHY_WAITING, StatusBadge
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import Grow, Label, button, card_columns, column, panel, row
from onnxscope.gui.widgets.notice import Notice
from onnxscope.report import facts, trust
from onnxscope.report.opening import ImportedReport


class ReportPage(QWidget):
    def __init__(self, item: ImportedItem, received: ImportedReport, workspace: Workspace) -> None:
        super().__init__()
        self._item, self._received, self._workspace = item, received, workspace
        report, outcome = received.report, received.report.outcome
        self.replay = button("Replay here" if own_model(received) else "Replay here…", self._replay, primary=True)
        self._stop = button("Stop", item.stop)
        self.install = QCheckBox(f"Download {trust.official_release(report)} for it")
        self.install.setToolTip("The official package. Otherwise the bundled release stands in.")
        about = f"A report on {shorten(report.model_name, 60)}, made on {report.created:%Y-%m-%d}. It is read-only."
        bar = row(Grow(Label(about, "muted", wrap=True)), self.install, self._stop, self.replay, margin=(14, 8, 12, 8))

        self.verdict = Notice()
        headline, detail = shorten(outcome.headline, 400), shorten(outcome.detail, 800)
        self.verdict.show_message(BY_STATUS[outcome.status], headline, detail)
        self._details = button("Details", self._show_details)
        self.result = Notice(self._details)
        self.monitor = Monitor()
        self.monitor.show_report(report)
        main = [*report_cards.what_happened(report), report_cards.facts_card("Model", facts.model_facts(report))]
        body = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        body.addWidget(card_columns(main, report_cards.setup_and_machine(report)))
        body.addWidget(self.monitor)
        body.setStretchFactor(0, 1)
        body.setSizes([1000, 200])
        self.setLayout(column(panel(bar, "surface"), self.verdict, self.result, Grow(body), gap=0))
        self.show_replay()

    def show_replay(self) -> None:
        item, found, report = self._item, self._item.replayed, self._received.report
        is_missing = not trust.installed_release(report, self._workspace.runtime_list.runtimes)
        self.install.setVisible(bool(is_missing and trust.official_release(report)))
        self.replay.setEnabled(not item.replaying)
        self._stop.setVisible(item.replaying)
        self._details.setVisible(isinstance(found, Replayed))
        self.result.setVisible(item.replaying or found is not None)
        if self._workspace.processes.is_waiting(item.job):
            self.result.show_message(WAITING, "The replay is waiting for its turn.", WHY_WAITING)
        elif item.replaying:
            self.result.show_message(StatusBadge("busy", "accent"), "Replaying it on this machine…")
        elif isinstance(found, UserError):
            advice = (
                "Ask for that file, and choose it with Replay."
                if isinstance(found, ModelNotInReportError)
                else found.advice
            )
            self.result.show_message(StatusBadge("warning", "warn"), found.problem, advice)
        elif found:
            detail = " ".join([found.report.outcome.headline, *found.differences])
            self.result.show_message(StatusBadge("reload", "accent"), found.verdict, detail)

    def _replay(self) -> None:
        item, received, imported = self._item, self._received, self._workspace.imported
        install, recorded = self.install.isVisible() and self.install.isChecked(), received.report
        start = partial(imported.replay, item, received, install=install)
        models = [document.inspection.model for document in self._workspace.documents if document.inspection]
        same = [model.path for model in models if model.stamp.size == recorded.model_stamp.size]
        if own_model(received):
            start(None)
        elif same and item.replayed is None:
            start(same[0])
        else:
            title = f"Where is {shorten(recorded.model_name, 60)}?"
            prompts.ask_for_file(self.window(), title, "Models (*.onnx *.ort);;All files (*)", start)

    def _show_details(self) -> None:
        if isinstance(self._item.replayed, Replayed):
            DetailsDialog(self.window(), self._item.replayed.report).open()
