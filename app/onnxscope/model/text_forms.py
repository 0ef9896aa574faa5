"""ONNX's three text forms, turned into the binary one that ONNX Runtime loads."""

from google.protobuf import json_format, text_format

from onnxscope.base import text
from onnxscope.base.errors import UserError
from onnxscope.model import onnx_subprocess
from onnxscope.model.graph import Format
from onnxscope.model.protos import pb

_PARSE_ERRORS = (json_format.ParseError, text_format.ParseError, onnx_subprocess.OnnxSubprocessError, RecursionError)


def to_binary(data: bytes, form: Format, name: str, encoding: str | None = None) -> bytes:
    """Serialize a model written as text. Raises `UserError`, which calls the file `name`, if it cannot be parsed."""
    source = text.decode(data, encoding, name)
    if form is Format.JSON and '"graph"' not in source:
        raise UserError(
            f"{name} is not an ONNX model: it is JSON without a graph.",
            "It may be the model's configuration, or a server's error. Open the .onnx file.",
        )
    proto = pb.ModelProto()
    try:
        if form is Format.TEXT:
            return onnx_subprocess.ask("parse", source.encode())
        if form is Format.JSON:
            json_format.Parse(source, proto)
        else:
            text_format.Parse(source, proto)
    except _PARSE_ERRORS as error:
        reason = text.shorten(" ".join(str(error).split()), 300).rstrip(".")
        problem = f"{name} looks like {form}, but cannot be read: {reason}."
        raise UserError(problem, "Correct it, or export it again.") from error
    return proto.SerializeToString()
