"""A report that someone sent, read-only, and its replay here."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSplitter, QWidget

from onnxscope.base.errors import UserError
from onnxscope.base.text import shorten
from onnxscope.gui import report_cards
from onnxscope.gui.banner import Notice
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.details import DetailsDialog
from onnxscope.gui.monitor.panel import Monitor
from onnxscope.gui.state.inbox import Item
from onnxscope.gui.state.standing import BY_STATUS, Standing
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import MARGIN, Label, button, card_columns, column, panel, row
from onnxscope.report import facts, trust
from onnxscope.report.opening import ImportedReport
from onnxscope.report.replay import Replayed, own_model


class ReportPage(QWidget):
    def __init__(self, item: Item, received: ImportedReport, workspace: Workspace) -> None:
        super().__init__()
        self._item, self._received, self._workspace = item, received, workspace
        report, outcome = received.report, received.report.outcome
        self.replay = button("Replay here" if own_model(received) else "Replay here…", self._replay, primary=True)
        self._stop = button("Stop", lambda: item.stop.set())
        self.install = QCheckBox(f"Download {trust.official_release(report)} for it")
        self.install.setToolTip("The official package. Otherwise the bundled release stands in.")
        bar = row(margin=8)
        bar.setContentsMargins(14, 8, MARGIN, 8)
        about = f"A report on {shorten(report.model_name, 60)}, made on {report.created:%Y-%m-%d}. It is read-only."
        bar.addWidget(Label(about, "muted", wrap=True), 1)
        bar.addLayout(row(self.install, self._stop, self.replay))

        self.verdict = Notice()
        self.verdict.say(BY_STATUS[outcome.status], shorten(outcome.headline, 400), shorten(outcome.detail, 800))
        self._details = button("Details", self._show_details)
        self.result = Notice(self._details)
        self.monitor = Monitor()
        self.monitor.show_report(report)
        main = [*report_cards.what_happened(report), report_cards.facts_card("Model", facts.model_facts(report))]
        body = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        body.addWidget(card_columns(main, report_cards.circumstances(report)))
        body.addWidget(self.monitor)
        body.setStretchFactor(0, 1)
        body.setSizes([1000, 200])
        layout = column(panel(bar, "surface"), self.verdict, self.result, gap=0)
        layout.addWidget(body, 1)
        self.setLayout(layout)
        self.show_replay()

    def show_replay(self) -> None:
        item, found, report = self._item, self._item.replayed, self._received.report
        is_missing = not trust.installed_release(report, self._workspace.catalogue.runtimes)
        self.install.setVisible(bool(is_missing and trust.official_release(report)))
        self.replay.setEnabled(not item.replaying)
        self._stop.setVisible(item.replaying)
        self._details.setVisible(isinstance(found, Replayed))
        self.result.setVisible(item.replaying or found is not None)
        if item.replaying:
            self.result.say(Standing("busy", "accent", ""), "Replaying it on this machine…")
        elif isinstance(found, UserError):
            self.result.say(Standing("warning", "warn", ""), found.problem, found.advice.replace("--model", "Replay"))
        elif found:
            detail = " ".join([found.report.outcome.headline, *found.differences])
            self.result.say(Standing("reload", "accent", ""), found.verdict, detail)

    def _replay(self) -> None:
        item, received, inbox = self._item, self._received, self._workspace.inbox
        install, recorded = self.install.isVisible() and self.install.isChecked(), received.report

        def start(model: Path | None) -> None:
            inbox.replay(item, received, model, install=install)

        same = [
            document.path
            for document in self._workspace.documents
            if document.inspection and document.inspection.model.stamp.size == recorded.model_stamp.size
        ]
        if own_model(received) or (same and item.replayed is None):
            start(None if own_model(received) else same[0])
        else:
            title = f"Where is {shorten(recorded.model_name, 60)}?"
            prompts.ask_for_file(self.window(), title, "Models (*.onnx *.ort);;All files (*)", start)

    def _show_details(self) -> None:
        if isinstance(self._item.replayed, Replayed):
            DetailsDialog(self.window(), self._item.replayed.report).open()
