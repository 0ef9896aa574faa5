"""Versioned JSON: the one way that settings, history and reports are written and read back."""

from pathlib import Path
from typing import TypeVar

import msgspec

from onnxscope.base.errors import UserError
from onnxscope.base.files import reading, writing
from onnxscope.base.records import Record

T = TypeVar("T", bound=Record)


class NewerFormatError(UserError):
    """A later release wrote the file. It must be left as it is."""


class _Header(Record):
    format_version: int


def encode(record: Record, version: int) -> bytes:
    """A record as JSON, with its `format_version`."""
    return msgspec.json.encode({"format_version": version, **msgspec.structs.asdict(record)})


def to_json(value: object) -> bytes:
    """JSON to be read, not to find files by: the bytes of a file's name that are not Unicode are escaped."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_escaped(msgspec.to_builtins(value)))


def _escaped(value: object) -> object:
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_escaped, value))
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def decode(data: bytes, kind: type[T], version: int, name: str) -> T:
    """Read what `encode` wrote. Raises `NewerFormatError` past `version`, and `UserError` for damage."""
    try:
        found = msgspec.json.decode(data, type=_Header).format_version
        if found > version:
            problem = f"{name} has format version {found}, and this onnxscope reads up to {version}."
            raise NewerFormatError(problem, "Upgrade onnxscope to open it.")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{name} is damaged: {error}.", "Restore it from a copy, or delete it.") from error


def save(path: Path, record: Record, version: int) -> None:
    """Write a record whole or not at all. Raises `UserError`."""
    try:
        content = encode(record, version)
    except UnicodeEncodeError as error:
        raise UserError(f"{path.name} cannot hold a file name that is not Unicode.", "Rename that file.") from error
    with writing(path, make_folder=True) as file:
        file.write(content)


def load(path: Path, kind: type[T], version: int) -> T:
    """Read a record from a file. Raises as `decode` does, and `UserError` if the file cannot be read."""
    with reading(path) as file:
        return decode(file.read(), kind, version, str(path))
