"""All that lies behind a verdict."""

from PySide6.QtWidgets import QWidget

from onnxscope.gui.banner import Notice
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.report_cards import circumstances, last_log_lines, what_happened
from onnxscope.gui.state.standing import BY_STATUS
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, button, column, panel, row, scrolling
from onnxscope.report.record import Report


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, report: Report) -> None:
        super().__init__(parent, "Details of the outcome")
        outcome = report.outcome
        verdict = Notice()
        verdict.say(BY_STATUS[outcome.status], outcome.headline, f"{outcome.detail} {outcome.advice}".strip())
        cards = (*what_happened(report), *last_log_lines(report), *circumstances(report))
        body = scrolling("Details", panel(column(*cards, STRETCH, margin=MARGIN, gap=MARGIN)))
        self.setLayout(column(verdict, body, row(STRETCH, button("Close", self.accept), margin=MARGIN), gap=0))
        self.resize(860, 620)
