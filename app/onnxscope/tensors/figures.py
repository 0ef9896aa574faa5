"""Figures about tensors, as records that an outcome can carry without importing numpy."""

from onnxscope.base.records import Record


class Statistics(Record):
    """The minimum, maximum and mean are of the finite values, and None if there are none."""

    name: str
    min: int | float | None = None
    max: int | float | None = None
    mean: float | None = None
    nan_count: int = 0
    inf_count: int = 0

    @property
    def flag(self) -> str:
        """Such as `3 NaN, 1 infinite`, or nothing."""
        counts = ((self.nan_count, "NaN"), (self.inf_count, "infinite"))
        return ", ".join(f"{count:,} {word}" for count, word in counts if count)

    def cells(self) -> list[str]:
        """The minimum, maximum and mean as text."""
        return [format_number(number) for number in (self.min, self.max, self.mean)]


class Agreement(Record):
    """How one output compares with a reference. The errors are over the places where both are finite."""

    name: str
    matches: bool
    max_abs_diff: float | None = None
    max_rel_diff: float | None = None
    cosine: float | None = None
    nan_count: int = 0
    problem: str = ""
    typical_error: float = 0.0
    """The length of the difference, as a share of the reference's."""

    def __str__(self) -> str:
        return self.problem or f"{'matches' if self.matches else 'differs'}, off by {format_number(self.max_abs_diff)}"


class Tolerance(Record):
    """A value agrees within `absolute + relative * |reference|`. None leaves a bound to the output's type."""

    relative: float | None = None
    absolute: float | None = None


def format_number(number: float | None) -> str:
    """An integer in full, a float to four digits, and a dash for None."""
    if number is None:
        return "–"
    return str(number) if isinstance(number, int) else f"{number:.4g}"
