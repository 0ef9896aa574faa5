"""All setups side by side. The selected one has the accent colour, and each is named where it is drawn."""

import html
import math

import numpy as np
import pyqtgraph as pg

from onnxscope.base.text import shorten
from onnxscope.base.units import format_duration, format_size
from onnxscope.compare.results import Comparison
from onnxscope.gui import theme
from onnxscope.gui.widgets.plot import Plot
from onnxscope.report.plot_axes import round_steps, size_ticks

_SMALLEST_ERROR, _LARGEST_ERROR = 1e-9, 10


class _Chart(Plot):
    comparison = Comparison()
    selected = 0

    def show_comparison(self, comparison: Comparison, selected: int) -> None:
        self.comparison, self.selected = comparison, selected
        self.redraw()

    def tone(self, index: int) -> str:
        return "accent" if index == self.selected else "faint"

    def write(self, text: str, x: float, y: float, anchor: tuple[float, float], tone: str = "text") -> None:
        label = pg.TextItem(shorten(text, 60), theme.colour(tone), anchor=anchor)
        label.setPos(x, y)
        self.canvas.addItem(label, ignoreBounds=True)


class LatencyChart(_Chart):
    def __init__(self) -> None:
        super().__init__("The latency of each setup")
        self.left.hide()
        self.canvas.invertY()

    def redraw(self) -> None:
        self.canvas.clear()
        rows = enumerate(self.comparison.rows)
        timed = [(index, row, latency) for index, row in rows if (latency := row.outcome.timing.latency_ms)]
        for line, (index, row, latency) in enumerate(timed):
            y, brush = line + 0.72, theme.colour(self.tone(index))
            self.canvas.addItem(pg.BarGraphItem(x0=[0], x1=[latency.median], y=[y], height=0.3, brush=brush, pen=brush))
            self.canvas.addItem(pg.PlotCurveItem([latency.p25, latency.p75], [y, y], pen=self.pen("text", 2)))
            p95 = pg.ScatterPlotItem([latency.p95], [y], symbol="d", size=7, pen=None, brush=theme.colour("text"))
            self.canvas.addItem(p95)
            self.write(f"{row.setup.title}: {format_duration(latency.median / 1000)}", 0, line + 0.62, (0, 1))
        end = 1.08 * max((latency.p95 for _, _, latency in timed), default=1) or 1
        self.canvas.setRange(xRange=(0, end), yRange=(0, max(len(timed), 3)), padding=0)
        self.bottom.setTicks([[(tick, format_duration(tick / 1000)) for tick in round_steps(end, 5)[1:]]])


class MemoryChart(_Chart):
    def __init__(self) -> None:
        super().__init__("The memory of each setup over time")
        self.left.setWidth(self.fontMetrics().horizontalAdvance("1000 MB") + 10)

    def redraw(self) -> None:
        self.canvas.clear()
        rows = self.comparison.rows
        end = 1.02 * max([0.05, *(row.timeline.duration for row in rows)])
        ceiling = 1.25 * max([1 << 20, *(row.timeline.peak[1] for row in rows)])
        for index, row in sorted(enumerate(rows), key=lambda item: item[0] == self.selected):
            seconds, sizes = np.array(row.timeline.samples or [(0, 0)], float).T
            self.canvas.addItem(pg.PlotCurveItem(seconds, sizes, pen=self.pen(self.tone(index), 1.5), antialias=True))
            if index == self.selected:
                self.write(f"{row.setup.title}: peak {format_size(row.timeline.peak[1])}", 0, ceiling, (0, 0), "accent")
        self.canvas.setRange(xRange=(0, end), yRange=(0, ceiling), padding=0)
        self.left.setTicks([[(tick, format_size(tick)) for tick in size_ticks(ceiling)[1:]]])
        self.bottom.setTicks([[(tick, format_duration(tick)) for tick in round_steps(end, 5)[1:]]])


class ErrorChart(_Chart):
    def __init__(self) -> None:
        super().__init__("The error along the graph")
        self.left.setWidth(self.fontMetrics().horizontalAdvance("0.0001") + 14)
        self.left.setTicks([[(-9, "0"), (-6, "1e-6"), (-3, "0.001"), (0, "1")]])
        self.bottom.setLabel("tensor")

    def redraw(self) -> None:
        self.canvas.clear()
        if not (divergence := self.comparison.divergence):
            return
        for matches, tone, symbol in ((True, "accent", "o"), (False, "bad", "x")):
            points = [point for point in divergence.curve if point.matches == matches]
            errors = np.log10(np.clip([point.error for point in points], _SMALLEST_ERROR, _LARGEST_ERROR))
            names = [f"<p>{html.escape(point.node)}</p>" for point in points]
            style = {"symbol": symbol, "size": 6, "pen": None, "brush": theme.colour(tone), "hoverable": True}
            positions = [point.position for point in points]
            self.canvas.addItem(pg.ScatterPlotItem(positions, errors, data=names, tip=lambda x, y, data: data, **style))
        first = next(point.position for point in divergence.curve if point.tensor == divergence.tensor)
        end = divergence.curve[-1].position + 1
        self.canvas.addItem(pg.InfiniteLine(first, pen=self.pen("bad", dashed=True)))
        self.write(f"first: {divergence.node}", first, -4, (1 if first > end / 2 else 0, 0.5), "bad")
        self.canvas.setRange(xRange=(-1, end), yRange=(math.log10(_SMALLEST_ERROR) - 0.6, 1.6), padding=0)
