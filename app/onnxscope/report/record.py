"""Everything that is known about one trial. This is `report.json`, and an entry of the history."""

import hashlib
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from onnxscope.base.errors import UserError
from onnxscope.base.files import reading
from onnxscope.base.records import Record, replace
from onnxscope.base.text import shorten
from onnxscope.diagnose.result import Diagnosis
from onnxscope.model.external import locate
from onnxscope.model.findings import Finding
from onnxscope.model.graph import Stamp
from onnxscope.model.inspection import Inspection
from onnxscope.model.summary import Summary
from onnxscope.report.system import System, this_system
from onnxscope.tensors.recipe import Feed, Size
from onnxscope.trial.outcome import Outcome
from onnxscope.trial.recording import Timeline
from onnxscope.trial.remedy import Remedy, remedy_for
from onnxscope.trial.run import Trial
from onnxscope.trial.setup import Limits, Setup
from onnxscope.trial.verdict import with_optimizer_named

FORMAT_VERSION = 1
LOG_LINES_KEPT = 20_000
_LONGEST_METADATA = 2_000


class Report(Record, kw_only=True):
    created: datetime
    outcome: Outcome
    setup: Setup
    limits: Limits
    feeds: tuple[Feed, ...] | None
    """None for a trial that only loaded the model."""
    sizes: tuple[Size, ...] = ()
    model: Summary
    model_location: str = ""
    """The model's exact path, percent-encoded. It is left out of an export."""
    model_stamp: Stamp
    model_sha256: str | None = None
    findings: tuple[Finding, ...] = ()
    diagnosis: Diagnosis | None = None
    system: System
    timeline: Timeline
    log: tuple[str, ...] = ()

    @property
    def model_name(self) -> str:
        return re.split(r"[/\\](?!udc)", self.model.path)[-1]

    @property
    def model_path(self) -> Path:
        return Path(os.fsdecode(unquote_to_bytes(self.model_location)))

    @property
    def model_files(self) -> list[Path]:
        """The model and its external data."""
        data = (locate(self.model_path.parent, location) for location in self.model.external_files)
        return [self.model_path, *filter(None, data)]

    @property
    def model_is_unchanged(self) -> bool:
        return Stamp.of(self.model_path) == self.model_stamp

    @property
    def remedy(self) -> Remedy | None:
        return remedy_for(self.outcome, self.setup)

    @property
    def has_supplied_inputs(self) -> bool:
        return any(feed.recipe is None for feed in self.feeds or ())


def report_of(trial: Trial, inspection: Inspection) -> Report:
    """Write a trial down, with the model's figures and this machine's."""
    outcome, inputs = trial.outcome, trial.inputs
    summary = inspection.with_model(trial.model).summary
    metadata = {key: shorten(value, _LONGEST_METADATA) for key, value in summary.metadata.items()}
    return Report(
        created=datetime.now(UTC),
        outcome=outcome,
        setup=replace(trial.setup, runtime=trial.setup.runtime_in_use),
        limits=Limits(trial.limits.timeout, outcome.memory_limit_bytes),
        feeds=inputs.feeds if inputs else None,
        sizes=inputs.sizes if inputs else (),
        model=replace(summary, metadata=metadata),
        model_location=quote(bytes(trial.model.path)),
        model_stamp=trial.model.stamp,
        findings=inspection.for_runtime(outcome.runtime_version).findings,
        system=this_system(),
        timeline=trial.recording.timeline(),
        log=tuple(trial.recording.last_lines(LOG_LINES_KEPT)),
    )


def diagnosed_report(first: Trial, diagnosis: Diagnosis, inspection: Inspection) -> Report:
    """The report of the trial that reproduced a fault, with what the search went on to find."""
    if len(diagnosis.optimizers) == 1 and not first.outcome.optimizer:
        first = replace(first, outcome=with_optimizer_named(first.outcome, diagnosis.optimizers[0]))
    return replace(report_of(first, inspection), diagnosis=diagnosis)


def with_hash(report: Report) -> Report:
    if report.model_sha256 or not report.model_is_unchanged:
        return report
    try:
        return replace(report, model_sha256=sha256_of(report.model_path))
    except UserError:
        return report


def sha256_of(path: Path) -> str:
    with reading(path) as file:
        return str(hashlib.file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
