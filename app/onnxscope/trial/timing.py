"""What a series of runs says about speed and memory."""

from collections.abc import Sequence

from onnxscope.base.records import Record
from onnxscope.base.units import MB, format_duration, format_size

_FEWEST_RUNS_FOR_A_TREND = 6
_FEWEST_SAMPLES_FOR_A_TREND = 9


class Latency(Record):
    """Milliseconds. The first run warms caches and the arena, so the other figures leave it out if they can."""

    first: float
    median: float
    p95: float
    p25: float
    p75: float
    runs: int

    @staticmethod
    def of(seconds: Sequence[float]) -> "Latency | None":
        if not seconds:
            return None
        import statistics  # Late: the window needs this record at launch.

        warm = [1000 * entry for entry in seconds[1:] or seconds]
        cuts = statistics.quantiles(warm, n=20, method="inclusive") if len(warm) > 1 else warm * 19
        return Latency(1000 * seconds[0], cuts[9], cuts[18], cuts[4], cuts[14], len(seconds))

    def __str__(self) -> str:
        first, median, p95 = (format_duration(entry / 1000) for entry in (self.first, self.median, self.p95))
        return f"first {first}, median {median}, p95 {p95}"


def memory_trend(sizes: Sequence[int], runs: int) -> str:
    """Whether memory still grows as the runs go on. They all have the same inputs, so it says nothing of others."""
    if runs < _FEWEST_RUNS_FOR_A_TREND or len(sizes) < _FEWEST_SAMPLES_FOR_A_TREND:
        return ""
    third = len(sizes) // 3
    early, middle, late = max(sizes[:third]), max(sizes[third:-third]), max(sizes[-third:])
    # Our own list of timings grows too.
    noise = max(MB, late // 200) + 100 * runs
    if middle - early > noise and late - middle > noise:
        return f"Memory kept growing, by about {format_size((late - early) * 1.5 / runs)} a run: that may be a leak."
    if late - middle > noise:
        return f"Memory rose to {format_size(late)} late in the series: run more often to see if it levels off."
    return f"Memory levelled off with these inputs, at {format_size(late)}."
