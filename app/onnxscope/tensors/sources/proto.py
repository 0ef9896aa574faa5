"""ONNX's own tensor files, and the `test_data_set` folders that hold them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError, Message

from onnxscope.base.errors import UserError, file_error
from onnxscope.base.files import reading
from onnxscope.model.protos import pb
from onnxscope.model.values import Kind, Value
from onnxscope.tensors.data import Data


def read_proto(path: Path, declared: Value) -> Data:
    import onnx  # Late: it is slow to import.
    from onnx import numpy_helper

    kinds: dict[Kind, tuple[Any, Any]] = {
        Kind.SEQUENCE: (onnx.SequenceProto, numpy_helper.to_list),
        Kind.MAP: (onnx.MapProto, numpy_helper.to_dict),
        Kind.OPTIONAL: (onnx.OptionalProto, numpy_helper.to_optional),
    }
    message, convert = kinds.get(declared.kind, (onnx.TensorProto, numpy_helper.to_array))
    with reading(path) as file:
        content = file.read()
    try:
        proto = message.FromString(content)
        if _points_elsewhere(proto):
            raise UserError(f"{path.name} keeps its data in another file.", "Save the tensor with its data inside.")
        data: Data = convert(proto)
    except (DecodeError, TypeError, ValueError, KeyError, IndexError, MemoryError) as error:
        problem = f"{path.name} is not a valid {message.DESCRIPTOR.name}."
        raise UserError(problem, "Save it again with onnx.save_tensor.") from error
    return data


def data_set_files(folder: Path, role: str, declared: Sequence[Value]) -> dict[str, Path]:
    """The `input` or `output` files of a test data set: by the name inside each, or else by their number."""
    names = [value.name for value in declared]
    files = {}
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise file_error(error, folder) from error
    for path in paths:
        if match := re.fullmatch(rf"{role}_(\d+)\.pb", path.name, re.IGNORECASE):
            inner, number = _name_inside(path), int(match[1])
            if inner not in names and number >= len(names):
                raise UserError(
                    f"{folder.name} has {path.name}, and the model has only {len(names)} {role}s.",
                    "Check that the data set belongs to this model.",
                )
            files[inner if inner in names else names[number]] = path
    return files


def _name_inside(path: Path) -> str:
    with reading(path) as file:
        try:
            return pb.TensorProto.FromString(file.read()).name
        except DecodeError:
            return ""


def _points_elsewhere(message: Any) -> bool:
    if isinstance(message, pb.TensorProto):
        return message.data_location == message.EXTERNAL
    if not isinstance(message, Message):  # A repeated field.
        return any(map(_points_elsewhere, message))
    return any(_points_elsewhere(content) for field, content in message.ListFields() if field.message_type)
