"""What is wrong with a model, as far as can be seen without loading it."""

from collections.abc import Iterable

from onnxscope.model.findings import compatibility, storage, structure
from onnxscope.model.findings.finding import Finding, Severity
from onnxscope.model.graph import Format, Model

__all__ = ["Finding", "Severity", "find", "worst_first"]


def find(model: Model, runtime_version: str | None) -> list[Finding]:
    """Our own findings. Those of onnx's checker take a child process: see `checker.check`."""
    if model.format is Format.ORT:
        return []
    return worst_first([*storage.find(model), *compatibility.find(model, runtime_version), *structure.find(model)])


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Errors, then warnings, then notes."""
    return sorted(findings, key=lambda finding: list(Severity).index(finding.severity))
