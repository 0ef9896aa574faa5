"""Showing a trial and exporting its report."""

from argparse import Namespace
from collections.abc import Mapping
from typing import TYPE_CHECKING

from onnxscope.base.errors import UserError
from onnxscope.base.text import shorten
from onnxscope.base.units import format_duration, listed
from onnxscope.causes import ort_log
from onnxscope.cli.output import print_findings, print_json, progress, say, table
from onnxscope.model.findings import Severity
from onnxscope.model.values import format_shape
from onnxscope.report import history
from onnxscope.report.facts import frame_rows, outcome_facts, stacks
from onnxscope.report.record import Report
from onnxscope.trial.outcome import Status

if TYPE_CHECKING:
    from onnxscope.tensors.data import Data

_LAST_LINES = 8


def show(report: Report, *, as_json: bool) -> None:
    outcome = report.outcome
    if as_json:
        print_json(outcome, {"inputs": report.feeds or (), "dims": report.sizes, "findings": report.findings})
        return
    say(f"{outcome.message}\n{outcome.advice}".strip())
    if remedy := report.remedy:
        say(f"To try that, add {remedy.flags}")
    table("Outcome", outcome_facts(report))
    feeds = report.feeds or ()
    table("Inputs", [(feed.name, feed.dtype, format_shape(feed.shape), feed.description) for feed in feeds])
    table("Dimensions", [(size.name, str(size.size), size.reason) for size in report.sizes], right=(1,))
    outputs = [
        (value.name, value.dtype, format_shape(value.shape), *figures.cells(), figures.flag)
        for value, figures in zip(outcome.outputs, outcome.statistics, strict=False)
    ]
    table("Outputs", [("", "", "", "min", "max", "mean", ""), *outputs] if outputs else [], right=(3, 4, 5))
    slowest = [
        (format_duration(entry.seconds), entry.op_type, listed(entry.origins, 3) or entry.node)
        for entry in outcome.profile[:10]
    ]
    table("Slowest nodes", slowest, right=(0,))
    if not outcome.ok:
        print_findings(finding for finding in report.findings if finding.severity is not Severity.NOTE)
    for title, frames in stacks(outcome).items():
        table(title, frame_rows(frames), right=(0,))
    if outcome.status is Status.CRASH:
        table("Last log lines", [(shorten(ort_log.split(line)[1], 400),) for line in report.log[-_LAST_LINES:]])


def remember(report: Report, supplied: "Mapping[str, Data]") -> Report:
    try:
        return history.remember(report, supplied)
    except UserError as error:
        progress(f"This outcome was not added to the history. {error}")
        return report


def export(report: Report, supplied: "Mapping[str, Data]", options: Namespace) -> None:
    from onnxscope.report import archive

    inputs = supplied if options.include_inputs else None
    archive.write(
        options.report,
        report,
        archive.parts(report, with_model=options.include_model, with_minimal=options.include_minimal, inputs=inputs),
    )
    progress(f"Wrote the report to {options.report}")
