"""A report's zip, in two steps, so that the window can show its files before they are written."""

from collections.abc import Mapping

from onnxscope.api.keywords import ReportKeywords
from onnxscope.report.archive import Part, parts, suggested_name
from onnxscope.report.archive import write as write_report
from onnxscope.report.record import Report, with_hash
from onnxscope.tensors.data import Data

__all__ = ["Part", "report_parts", "suggested_name", "write_report"]


def report_parts(report: Report, supplied: Mapping[str, Data], keywords: ReportKeywords) -> tuple[Report, list[Part]]:
    """The report with its model's hash, and the files that the keywords ask for."""
    hashed = with_hash(report)
    return hashed, parts(
        hashed,
        supplied,
        with_model=bool(keywords.get("include_model")),
        with_minimal=bool(keywords.get("include_minimal")),
        with_inputs=bool(keywords.get("include_inputs")),
    )
