"""The work behind the window's exports of reports and comparisons. Each function blocks, so a job calls it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from onnxscope.base.files import check_destination
from onnxscope.compare.results import Comparison
from onnxscope.report import archive, comparison
from onnxscope.report.record import Report, with_hash
from onnxscope.tensors.data import Data


def report_parts(
    report: Report, inputs: Mapping[str, Data] | None, *, with_model: bool, with_minimal: bool
) -> tuple[Report, list[archive.Part]]:
    """Return the report with its model's hash, and the files of its zip."""
    hashed = with_hash(report)
    return hashed, archive.parts(hashed, with_model=with_model, with_minimal=with_minimal, inputs=inputs)


def write_comparison(path: Path, results: Comparison, protected: Sequence[Path]) -> None:
    """Write a comparison in the format that the suffix names. Raises `UserError` rather than overwrite `protected`."""
    check_destination(path, *protected)
    comparison.export(path, results)
