"""`history`, and the one place where a report is stored."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, overload

from onnxscope.api.keywords import Progress, ReportKeywords, check_keywords, progress_of
from onnxscope.api.results import RunResult, run_result
from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.base.records import Record
from onnxscope.report import history as stored_history
from onnxscope.report.history import KEPT_OF_EACH_KIND, Entry, entries, grouped, recall
from onnxscope.report.record import Report

if TYPE_CHECKING:
    from onnxscope.tensors.data import Data

__all__ = ["KEPT_OF_EACH_KIND", "Entry", "entries", "grouped", "recall"]


class HistoryResult(Record):
    """Past outcomes, newest first."""

    entries: tuple[Entry, ...]


@overload
def history() -> HistoryResult: ...
@overload
def history(entry: int | str | None = None, **keywords: Unpack[ReportKeywords]) -> RunResult: ...
def history(entry: int | str | None = None, **keywords: Unpack[ReportKeywords]) -> HistoryResult | RunResult:
    """List past outcomes; or give entry number `entry`, where 1 is the newest, and export its `report`."""
    check_keywords(keywords, ReportKeywords)
    check_report(keywords)
    if entry is None and not keywords.get("report"):
        return HistoryResult(tuple(entries()))
    wanted = "1" if entry is None else str(entry)
    numbered = {str(number): found for number, found in enumerate(entries(), 1)}
    if wanted not in numbered:
        raise UserError(f"The history has no entry {wanted}.", "`onnxscope history` lists them.")
    report, supplied = recall(numbered[wanted])
    export_if_asked(report, supplied, keywords)
    return run_result(report, {})


def remember(report: Report, supplied: "Mapping[str, Data]", progress: Progress | None = None) -> Report:
    """Add a report to the history, and return it as it was stored. A home that cannot be written costs only that."""
    try:
        return stored_history.remember(report, supplied)
    except UserError as error:
        if progress:
            progress(f"This outcome was not added to the history. {error}")
        return report


def check_report(keywords: ReportKeywords, *sources: Path) -> None:
    """Refuse, before the work, a report that cannot be written or would replace one of the `sources`."""
    if path := keywords.get("report"):
        check_destination(Path(path), *sources)
    elif keywords.get("include_model") or keywords.get("include_inputs"):
        raise UserError("--include-model and --include-inputs go with --report.", "Name the report's file.")


@contextmanager
def keeping_the_verdict(verdict: str, progress: Progress) -> Iterator[None]:
    """Around the writing of files, which comes before the result is shown: if that fails, the verdict is still told."""
    try:
        yield
    except UserError:
        progress(verdict)
        raise


def export_if_asked(report: Report, supplied: "Mapping[str, Data]", keywords: ReportKeywords) -> None:
    if path := keywords.get("report"):
        from onnxscope.api.exports import report_parts, write_report  # Late: they need jinja2 and numpy.

        write_report(Path(path), *report_parts(report, supplied, keywords))
        progress_of(keywords)(f"Wrote the report to {path}")
