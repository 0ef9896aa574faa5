"""The memory plot of a report, laid out for the SVG in its template."""

from onnxscope.base.records import Record
from onnxscope.base.units import format_duration, format_size
from onnxscope.report.plot_axes import memory_ceiling, round_steps, size_ticks
from onnxscope.trial.recording import Timeline

WIDTH, HEIGHT = 860, 260
LEFT, RIGHT, TOP, BOTTOM = 64, 840, 24, 232
_LETTER_WIDTH = 6.5


class Band(Record):
    x: float
    width: float
    stage: str
    label: str


class Point(Record):
    x: float
    y: float
    label: str


class Plot(Record):
    curve: str
    bands: list[Band]
    x_ticks: list[Point]
    y_ticks: list[Point]
    peak: Point
    limit: Point | None
    death: Point | None


def lay_out(timeline: Timeline) -> Plot:
    duration, ceiling = max(timeline.duration, 0.001) * 1.02, memory_ceiling(timeline)

    def at(seconds: float, size: float, label: str = "") -> Point:
        x, y = LEFT + (RIGHT - LEFT) * seconds / duration, BOTTOM - (BOTTOM - TOP) * size / ceiling
        return Point(round(x, 1), round(y, 1), label)

    bands = []
    for period in timeline.periods():
        left, width = at(period.start, 0).x, round(at(period.end, 0).x - at(period.start, 0).x, 1)
        label_fits = width > len(period.label) * _LETTER_WIDTH
        bands.append(Band(left, width, period.stage, period.label if label_fits else ""))
    return Plot(
        curve=" ".join(f"{point.x},{point.y}" for point in (at(*sample) for sample in timeline.samples)),
        bands=bands,
        x_ticks=[at(tick, 0, format_duration(tick) if tick else "0") for tick in round_steps(duration)],
        y_ticks=[at(0, tick, format_size(tick) if tick else "0") for tick in size_ticks(ceiling)],
        peak=at(*timeline.peak, f"peak {format_size(timeline.peak[1])}"),
        limit=at(0, timeline.limit, f"limit {format_size(timeline.limit)}") if 0 < timeline.limit < ceiling else None,
        death=None if timeline.died_at is None else at(timeline.died_at, 0),
    )
