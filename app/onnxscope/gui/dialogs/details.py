"""All that lies behind a verdict."""

from PySide6.QtWidgets import QWidget

from onnxscope.base.text import shorten
from onnxscope.base.units import format_duration
from onnxscope.gui.banner import Notice
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.state.standing import BY_STATUS
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, Card, Label, button, column, panel, row, scrolling
from onnxscope.gui.widgets.facts import facts_layout
from onnxscope.gui.widgets.table import Table
from onnxscope.report import facts
from onnxscope.report.record import Report
from onnxscope.trial import ort_log

_LAST_LINES = 10
_LABEL_WIDTH = 150


class DetailsDialog(Dialog):
    def __init__(self, parent: QWidget, report: Report) -> None:
        super().__init__(parent, "Details of the outcome")
        outcome = report.outcome
        verdict = Notice()
        verdict.say(BY_STATUS[outcome.status], outcome.headline, f"{outcome.detail} {outcome.advice}".strip())
        cards = [Card("Outcome", facts_layout(facts.outcome_facts(report), _LABEL_WIDTH))]
        if outcome.error:
            cards.append(Card("What ONNX Runtime said", Label(shorten(outcome.error, 6000), wrap=True)))
        if not outcome.ok and report.log:
            last = "\n".join(shorten(ort_log.split(line)[1], 500) for line in report.log[-_LAST_LINES:])
            cards.append(Card("Last log lines", Label(last, wrap=True)))
        if outcome.profile:
            table = Table("Slowest nodes", ["Node", "Operator", "Time"], numbers=[2], most_rows=10)
            table.set_rows([(entry.node, entry.op_type, format_duration(entry.seconds)) for entry in outcome.profile])
            cards.append(Card("Slowest nodes", table))
        cards.append(Card("Setup", facts_layout(facts.setup_facts(report), _LABEL_WIDTH)))
        cards.append(Card("Machine", facts_layout(facts.system_facts(report.system), _LABEL_WIDTH)))
        body = scrolling(panel(column(*cards, STRETCH, margin=MARGIN, gap=MARGIN)))
        self.setLayout(column(verdict, body, row(STRETCH, button("Close", self.accept), margin=MARGIN), gap=0))
        self.resize(780, 620)
