"""What onnx's checker and shape inference say."""

import re

from onnxscope.base.stop import StopToken
from onnxscope.base.text import shorten
from onnxscope.model import onnx_subprocess
from onnxscope.model.findings.finding import Finding, Severity
from onnxscope.model.graph import Format, Model
from onnxscope.model.rewrite.inline_weights import portable_skeleton

# Operators that ONNX Runtime keeps in the standard domain, and the checker has never heard of.
_UNKNOWN_OPERATOR = "No Op registered"


def check(model: Model, stop: StopToken | None = None) -> list[Finding]:
    """Run onnx's checker and strict shape inference in a child. Raises `CancelledError` once `stop` is set."""
    if model.format is Format.ORT:
        return [Finding(Severity.NOTE, "onnx's checker cannot read the ORT format.", "Check the .onnx original.")]
    try:
        answer = onnx_subprocess.ask("check", portable_skeleton(model), stop).decode()
    except onnx_subprocess.OnnxSubprocessError as error:
        message = f"onnx's checker or its shape inference did not finish: {error}."
        return [Finding(Severity.WARNING, message, "The model may still load. Try it.")]
    checker, _, inference = (shorten(" ".join(part.split()), 600) for part in answer.partition("\0"))
    findings = []
    if checker:
        severity = Severity.WARNING if _UNKNOWN_OPERATOR in checker else Severity.ERROR
        advice = "ONNX Runtime may load it anyway. If it does not, correct this first."
        findings.append(Finding(severity, f"onnx's checker: {checker}", advice, _nodes_in(checker)))
    if inference:
        advice = "Correct the types or shapes at that node, or strip the shapes saved in the model."
        message = f"onnx's shape inference: {inference}"
        findings.append(Finding(Severity.WARNING, message, advice, _nodes_in(inference)))
    return findings


def _nodes_in(message: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"(?:node name|Name): ([^\s)]+)", message)))
