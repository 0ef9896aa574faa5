"""What the results of several jobs share."""

from collections.abc import Mapping
from typing import Any

from onnxscope.base.records import fields_of
from onnxscope.model.findings import Finding
from onnxscope.report.record import Report
from onnxscope.tensors.recipe import Feed, Size
from onnxscope.trial.outcome_json import FlatOutcome, flatten


class RunResult(FlatOutcome, kw_only=True):
    """An outcome, with what was fed and what came out."""

    inputs: tuple[Feed, ...]
    dims: tuple[Size, ...]
    findings: tuple[Finding, ...]
    tensors: Mapping[str, Any]
    """The outputs by name, as numpy arrays: a sequence is a list, and a map a dict. Empty unless the run worked."""
    details: Report
    """For the views. It is not stable."""


def run_result(report: Report, tensors: Mapping[str, Any]) -> RunResult:
    return RunResult(
        **fields_of(flatten(report.outcome)),
        inputs=report.feeds or (),
        dims=report.sizes,
        findings=report.findings,
        tensors=tensors,
        details=report,
    )
