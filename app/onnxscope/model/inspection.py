"""All that is known of a model without loading it."""

from collections.abc import Mapping
from pathlib import Path

from onnxscope.base.records import Record, replace
from onnxscope.model.external import locate
from onnxscope.model.findings import Finding, Severity, find
from onnxscope.model.graph import Format, Model, Stamp
from onnxscope.model.read import read_model
from onnxscope.model.summary import Summary, summarize

_MOST_FILES_WATCHED = 20
Stamps = Mapping[Path, Stamp | None]


class Inspection(Record):
    """A model with its summary, its findings, and the stamps of its files when they were read."""

    model: Model
    summary: Summary
    findings: tuple[Finding, ...]
    stamps: Stamps
    runtime_version: str | None

    @property
    def has_errors(self) -> bool:
        """Whether any finding is an error."""
        return any(finding.severity is Severity.ERROR for finding in self.findings)

    def for_runtime(self, version: str | None) -> "Inspection":
        """What is too new depends on the runtime."""
        if version in (None, self.runtime_version) or self.model.format is Format.ORT:
            return self
        return replace(self, findings=tuple(find(self.model, version)), runtime_version=version)

    def with_model(self, model: Model) -> "Inspection":
        """For an `.ort` model, once a worker has told its inputs and outputs."""
        summary = replace(self.summary, inputs=model.graph.inputs, outputs=model.graph.outputs)
        return replace(self, model=model, summary=summary)


def have_changed(stamps: Stamps) -> bool:
    """Whether any of the files has been written, removed, or has turned up."""
    return any(Stamp.of(path) != stamp for path, stamp in stamps.items())


def inspect(path: Path, runtime_version: str | None, encoding: str | None = None) -> Inspection:
    """Read, summarize and check a model against an ONNX Runtime release. Raises `UserError` as `read_model` does."""
    model = read_model(path, encoding)
    summary = summarize(model)
    files = (locate(model.path.parent, location) for location in summary.external_files[:_MOST_FILES_WATCHED])
    stamps = {model.path: model.stamp} | {file: Stamp.of(file) for file in files if file}
    return Inspection(model, summary, tuple(find(model, runtime_version)), stamps, runtime_version)
