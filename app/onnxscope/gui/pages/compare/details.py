"""One row in detail, and the charts of all."""

from collections.abc import Callable

from PySide6.QtWidgets import QTabWidget, QWidget

from onnxscope.base.units import format_duration, listed
from onnxscope.compare import wording
from onnxscope.compare.results import Comparison
from onnxscope.gui.banner import Notice
from onnxscope.gui.pages.compare.charts import ErrorChart, LatencyChart, MemoryChart
from onnxscope.gui.state.standing import BY_STATUS
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, Label, button, column, panel, row
from onnxscope.gui.widgets.table import Table

_SLOWEST_NODES = 300


class RowDetails(QTabWidget):
    def __init__(self, export_report: Callable[[], None]) -> None:
        super().__init__()
        self.tabBar().setProperty("role", "flush")
        self.verdict = Notice(button("Report…", export_report))
        self.agreement = Table("Agreement", wording.AGREEMENT_HEADERS, numbers=(2, 3, 4, 5), most_rows=None)
        self.latency, self.memory, self.errors = LatencyChart(), MemoryChart(), ErrorChart()
        self.operators = Table(
            "Time by operator", ["Operator", "Nodes", "Time", ""], stretch=3, numbers=(1, 2), most_rows=None
        )
        self.nodes = Table("Time by node", ["Your nodes", "Ran as", "Time"], numbers=[2], most_rows=None)
        result = column(self.verdict)
        result.addWidget(self.agreement, 1)
        self._filler = QWidget()
        result.addWidget(self._filler, 1)
        self.addTab(panel(result), "Result")
        self.addTab(
            panel(
                row(
                    self._titled("Latency: median, middle half and p95", self.latency),
                    self._titled("Memory", self.memory),
                    gap=MARGIN,
                )
            ),
            "Charts",
        )
        self._divergence = self.addTab(
            self._titled("Largest error along the graph, as a share of the largest value", self.errors), "Divergence"
        )
        self._profile = self.addTab(panel(row(self.operators, self.nodes, gap=MARGIN)), "Profile")

    def show_row(self, comparison: Comparison, index: int) -> None:
        entry = comparison.rows[index]
        outcome = entry.outcome
        self.verdict.say(BY_STATUS[outcome.status], outcome.headline, f"{outcome.detail} {outcome.advice}".strip())
        compared = bool(entry.agreements) and index != comparison.baseline
        self.agreement.set_rows(wording.agreement_cells(comparison, entry))
        self.agreement.setVisible(compared)
        self._filler.setVisible(not compared)
        for chart in (self.latency, self.memory, self.errors):
            chart.show_comparison(comparison, index)
        totals = wording.by_operator(entry.profile)
        self.operators.set_rows([(name, f"{count:,}", format_duration(seconds), "") for name, count, seconds in totals])
        self.operators.set_bars(3, [seconds for _, _, seconds in totals])
        slowest = entry.profile[:_SLOWEST_NODES]
        self.nodes.set_rows([(listed(e.origins, 8) or e.node, e.op_type, format_duration(e.seconds)) for e in slowest])
        self.setTabVisible(self._divergence, comparison.divergence is not None)
        self.setTabVisible(self._profile, bool(entry.profile))

    @staticmethod
    def _titled(title: str, chart: QWidget) -> QWidget:
        layout = column(row(Label(title, "muted"), STRETCH), gap=2)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.addWidget(chart, 1)
        return panel(layout)
