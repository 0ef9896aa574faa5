"""What onnx's checker and shape inference say."""

import re
from collections.abc import Iterator

from onnxscope.base.stop import StopToken
from onnxscope.base.text import shorten
from onnxscope.base.units import listed
from onnxscope.model import onnx_subprocess
from onnxscope.model.findings import ort_leniency
from onnxscope.model.findings.finding import Finding, Severity
from onnxscope.model.graph import Format, Model
from onnxscope.model.protos import pb
from onnxscope.model.rewrite.inline_weights import portable_skeleton

# The complaints at which ONNX Runtime stops too. An unknown operator or domain is not one: a library may register it.
_REFUSED = re.compile(
    r"Unrecognized attribute|Mismatched attribute type|appeared multiple times|Required attribute|of 'attr' is required"
    r"|has (in|out)put size|is marked single|is deprecated|Field 'name' of 'graph'|is too small|Negative dimension"
    r"|Nodes in a graph must be topologically sorted|is not an output of any node"
)
# ONNX Runtime reads a Constant by itself, without the checker.
_ABOUT_A_CONSTANT = re.compile(r"operator Constant\b|OpType: Constant$|::Constant:")


def check(model: Model, stop: StopToken | None = None) -> list[Finding]:
    """Run onnx's checker and strict shape inference in a child. Raises `CancelledError` once `stop` is set."""
    if model.format is Format.ORT:
        return [Finding(Severity.NOTE, "onnx's checker cannot read the ORT format.", "Check the .onnx original.")]
    try:
        return list(_findings(model, stop))
    except onnx_subprocess.OnnxSubprocessError as error:
        message = f"onnx's checker or its shape inference did not finish: {error}."
        return [Finding(Severity.WARNING, message, "The model may still load. Try it.")]


def _findings(model: Model, stop: StopToken | None) -> Iterator[Finding]:
    proto = pb.ModelProto.FromString(portable_skeleton(model))
    ort_leniency.sort_and_hide_own_operators(proto, model)
    complaint, inference = _ask(proto, stop)
    if complaint:
        ort_leniency.tidy_what_is_ignored(proto, model)
        remaining, _ = _ask(proto, stop)
        if _REFUSED.search(remaining) and not _ABOUT_A_CONSTANT.search(remaining):
            advice = "ONNX Runtime refuses this too. Correct it, or export the model again."
            yield _quoting(Severity.ERROR, "checker", remaining, advice)
        else:
            advice = "That alone may not stop ONNX Runtime. If the model does not load, look here."
            yield _quoting(Severity.WARNING, "checker", complaint, advice)
    elif not model.graph.index.is_sorted:
        message = "onnx's checker refuses nodes that are not in topological order. Sorted, the model passes it."
        yield Finding(Severity.WARNING, message, "ONNX Runtime sorts them itself.")
    if inference:
        advice = "Correct the types or shapes at that node, or strip the shapes saved in the model."
        yield _quoting(Severity.WARNING, "shape inference", inference, advice)
    opset = model.opsets.get("", 0)
    if own := [node for node in model.index.nodes if ort_leniency.is_own_operator(node.op_type, node.domain, opset)]:
        operators = listed(sorted({node.op_type for node in own}))
        message = f"The model uses ONNX Runtime's own operators, which ONNX's opset {opset} does not have: {operators}."
        advice = "onnx's checker and other runtimes may refuse it."
        yield Finding(Severity.NOTE, message, advice, tuple(node.label for node in own[:20]))


def _ask(proto: "pb.ModelProto", stop: StopToken | None) -> tuple[str, str]:
    """The complaint of the checker and that of shape inference, each on one line."""
    checker, _, inference = onnx_subprocess.ask("check", proto.SerializeToString(), stop).decode().partition("\0")
    return " ".join(checker.split()), " ".join(inference.split())


def _quoting(severity: Severity, tool: str, complaint: str, advice: str) -> Finding:
    complaint = shorten(complaint, 600)
    nodes = dict.fromkeys(re.findall(r"(?:node name|Name): (?!OpType:)([^\s)]+)", complaint))
    return Finding(severity, f"onnx's {tool}: {complaint}", advice, tuple(nodes))
