"""The child side of `native.ask`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from onnxscope.worker.parent_death import prepare_child


def _parse(source: bytes) -> bytes:
    import onnx.parser

    return onnx.parser.parse_model(source.decode()).SerializeToString()


def _check(model: bytes) -> bytes:
    """What the checker and shape inference object to, with a NUL between."""
    import onnx

    def objection(tool: Callable[[], object]) -> str:
        try:
            tool()
        except Exception as error:  # Its C++ raises many kinds, and each is an answer.
            return _words(error)
        return ""

    checker = objection(lambda: onnx.checker.check_model(model))
    inference = objection(lambda: onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True))
    return f"{checker}\0{inference}".encode()


def _infer(model: bytes) -> bytes:
    import onnx

    return onnx.shape_inference.infer_shapes(model, data_prop=True).graph.SerializeToString()


def _document(request: bytes) -> bytes:
    import onnx

    opset, domain, op_type = request.decode().split("\0", 2)
    schema = onnx.defs.get_schema(op_type, int(opset), domain)
    parts = [f"{part.name}: {part.description}" for part in schema.inputs]
    parts += [f"{part.name}: {part.description}" for part in schema.attributes.values()]
    return "\n\n".join([schema.doc or "", *parts]).encode()


def _annotate(model: bytes) -> bytes:
    import onnx

    return onnx.shape_inference.infer_shapes(model).SerializeToString()


def _inline(model: bytes) -> bytes:
    import onnx.inliner

    return onnx.inliner.inline_local_functions(onnx.load_from_string(model)).SerializeToString()


def _convert(request: bytes) -> bytes:
    import onnx.version_converter

    opset, model = request.split(b"\0", 1)
    return onnx.version_converter.convert_version(onnx.load_from_string(model), int(opset)).SerializeToString()


TASKS = {
    "parse": _parse,
    "check": _check,
    "infer": _infer,
    "document": _document,
    "annotate": _annotate,
    "inline": _inline,
    "convert": _convert,
}


def serve(arguments: list[str]) -> int:
    prepare_child()
    if sys.platform != "win32":
        os.nice(10)  # A load that is being timed comes first.
    task, folder = TASKS[arguments[0]], Path(arguments[1])
    try:
        (folder / "answer").write_bytes(task((folder / "request").read_bytes()))
    except Exception as error:
        (folder / "refusal").write_text(_words(error), "utf-8")
    return 0


def _words(error: Exception) -> str:
    detail = error.args[0] if error.args else None
    words = detail.decode(errors="replace") if isinstance(detail, bytes) else str(error)
    return words.replace("\0", "") or type(error).__name__
