"""All that lies behind a verdict."""

from PySide6.QtWidgets import QWidget

from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.report_cards import last_log_lines, setup_and_machine, what_happened
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, button, column, panel, row, scrolling
from onnxscope.gui.widgets.notice import Notice
from onnxscope.report.record import Report


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, report: Report) -> None:
        super().__init__(parent, "Details of the outcome")
        verdict = Notice()
        verdict.show_outcome(report.outcome)
        cards = (*what_happened(report), *last_log_lines(report), *setup_and_machine(report))
        body = scrolling("Details", panel(column(*cards, STRETCH, margin=MARGIN, gap=MARGIN)))
        self.setLayout(column(verdict, body, row(STRETCH, button("Close", self.accept), margin=MARGIN), gap=0))
        self.resize(860, 620)
