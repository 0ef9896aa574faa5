"""Finding the models in a folder."""

import os
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, reading
from onnxscope.model.graph import Format
from onnxscope.model.sniff import HEAD_BYTES, is_binary_model, sniff

MAX_MODELS = 1000
SUFFIXES = (".onnx", ".ort", ".onnxtxt", ".onnxtext", ".onnxjson")
_SKIPPED_FOLDERS = {".git", ".hg", ".svn", "__pycache__"}
_PROTOBUF_TEXT = (".textproto", ".txtpb", ".prototxt", ".pbtxt")


def find_models(path: str | Path) -> list[Path]:
    """A file is itself. A folder is searched with its subfolders, by extension and by content."""
    path = absolute(path)
    if not path.is_dir():
        return [path]
    candidates: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(set(subfolders) - _SKIPPED_FOLDERS)
        candidates += filter(_is_model, (Path(folder, name) for name in sorted(names)))
        if len(candidates) > MAX_MODELS:
            raise UserError(f"{path} holds more than {MAX_MODELS:,} models.", "Open one of its subfolders.")
    if not candidates:
        raise UserError(f"There is no ONNX model in {path} or its subfolders.", "Choose another folder.")
    # A Hugging Face cache holds each model twice: as a blob, and as the link that gives it a name.
    linked = {candidate.resolve() for candidate in candidates if candidate.is_symlink()}
    return [entry for entry in candidates if entry.is_symlink() or entry.resolve() not in linked]


def _is_model(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return not path.name.startswith("._")
    try:
        with reading(path) as file:
            head = file.read(HEAD_BYTES)
        match sniff(head, path.name):
            case Format.ONNX:
                return is_binary_model(head) and _has_a_graph(path)
            case Format.JSON:
                return b'"ir_version"' in head or b'"irVersion"' in head
            case Format.TEXTPROTO:
                return path.suffix.lower() in _PROTOBUF_TEXT and b"ir_version" in head
            case Format.TEXT:
                return b"ir_version" in head
            case Format.ORT:
                return True
    except UserError:
        return False


def _has_a_graph(path: Path) -> bool:
    from onnxscope.model.read import read_model  # Late: the window imports this module before protobuf.

    return bool(read_model(path).opsets)
