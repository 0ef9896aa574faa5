"""A watched program: its memory and output as it runs, and then the verdict."""

from PySide6.QtWidgets import QWidget

from onnxscope.base.text import shorten
from onnxscope.gui import report_cards
from onnxscope.gui.dialogs.export import ExportDialog
from onnxscope.gui.monitor.panel import MonitorPanel
from onnxscope.gui.state.imported_items import ImportedItem
from onnxscope.gui.state.status_badge import BY_STATUS, WAITING, WHY_WAITING, StatusBadge
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import Grow, button, card_columns, column
from onnxscope.gui.widgets.notice import Notice
from onnxscope.gui.widgets.panes import splitter
from onnxscope.report.record import Report
from onnxscope.watch.result import Blame


class ProgramPage(QWidget):
    """It is made anew when the program has ended."""

    def __init__(self, item: ImportedItem, workspace: Workspace) -> None:
        super().__init__()
        self._item, self._workspace = item, workspace
        self.monitor = MonitorPanel()
        if item.report:
            self._lay_out_verdict(item.report)
            return
        self.verdict = Notice(button("Stop", item.stop))
        self.monitor.follow_recording(item.recording)
        self.setLayout(column(self.verdict, Grow(self.monitor), gap=0))
        self.show_status()

    def show_status(self) -> None:
        item, busy = self._item, StatusBadge("busy", "accent")
        if self._workspace.processes.is_waiting(item.job):
            self.verdict.show_message(WAITING, "The program is waiting for its turn.", WHY_WAITING)
        elif item.watching:
            headline = f"{item.status}…" if item.status else f"Watching {item.name}…"
            self.verdict.show_message(busy, headline, "Stop ends it, and all that it started.")

    def _lay_out_verdict(self, report: Report) -> None:
        buttons = [
            button("Watch again", self._watch_again),
            button("Export report…", lambda: ExportDialog(self.window(), report, {}).open()),
        ]
        if report.program and report.program.blame is Blame.MODEL:
            buttons.append(
                button("Diagnose", lambda: self._workspace.diagnose(report.model_path, report.setup), primary=True)
            )
        outcome, self.verdict = report.outcome, Notice(*buttons)
        detail = f"{shorten(outcome.detail, 600)} {outcome.advice}".strip()
        self.verdict.show_message(BY_STATUS[outcome.status], outcome.headline, detail)
        self.monitor.show_report(report)
        *evidence, figures = report_cards.what_happened(report)
        cards = card_columns(evidence, [figures])
        body = splitter(cards, self.monitor, sizes=[1000, 200], grows=0, vertical=True)
        self.setLayout(column(self.verdict, Grow(body), gap=0))

    def _watch_again(self) -> None:
        item, imported = self._item, self._workspace.imported
        if item.program:
            imported.watch(item.program, self._workspace.limits)
            imported.close(item)
