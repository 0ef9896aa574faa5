"""NumPy's `.npy` and `.npz`. The header is checked before anything is allocated, and nothing is unpickled."""

import math
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from onnxscope.base.errors import UserError
from onnxscope.base.files import reading
from onnxscope.base.text import quoted
from onnxscope.base.units import MB, format_size
from onnxscope.process.memory import spare_memory
from onnxscope.tensors.data import Array, Data, is_integer, is_packed

_BAD_HEADER = (ValueError, EOFError, SyntaxError, TypeError, RecursionError, OverflowError, tokenize.TokenError)
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)
# Sequences and maps take several arrays in an archive: NAME/0, NAME/1..., or NAME/keys and NAME/values.
_KEYS, _VALUES = "/keys", "/values"


def read_npy(file: IO[bytes], size: int, name: str) -> Array:
    """Read an array of `size` bytes with its header. Raises `UserError` for damage and for pickles."""
    invalid = UserError(f"{name} is not a valid .npy array.", "Save it again with numpy.save.")
    try:
        with warnings.catch_warnings(action="ignore"):
            major, _ = npy_format.read_magic(file)
            read_header = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = read_header(file)
    except _BAD_HEADER as error:
        raise invalid from error
    if dtype.hasobject:
        raise UserError(
            f"{name} holds pickled Python objects, which can run code and are never loaded.",
            "Save it as numbers, or as strings with array.astype(str).",
        )
    claimed, held = math.prod(shape) * dtype.itemsize, size - file.tell()
    if claimed > held or min(shape, default=0) < 0:
        problem = f"{name} is truncated: its header claims {claimed:,} bytes of data, and it holds {held:,}."
        raise UserError(problem, "Save or copy it again.")
    if claimed > 64 * MB and claimed > spare_memory():
        raise UserError(f"{name} takes {format_size(claimed)}, more than the free memory.", "Use less data.")
    try:
        return np.frombuffer(file.read(claimed), dtype).reshape(shape, order="F" if fortran_order else "C")
    except ValueError as error:
        raise invalid from error


def read_npz(path: Path) -> dict[str, Array]:
    """The arrays of an archive by name. Raises `UserError` for damage and for pickles."""
    with reading(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = [entry for entry in archive.infolist() if not entry.is_dir()]
                return dict(_read_member(archive, member, path.name) for member in members)
        except _BAD_ZIP as error:
            advice = "Save it with numpy.savez(path, input_name=array)."
            raise UserError(f"{path.name} is not a valid .npz archive.", advice) from error


def write_npy(file: IO[bytes], array: Array) -> None:
    npy_format.write_array(file, portable(array), allow_pickle=False)


def write_npz(file: IO[bytes], values: Mapping[str, Data]) -> None:
    """Write values as an archive, with sequences and maps flattened."""
    # Not numpy.savez, which cannot save a value named "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in values.items():
            for key, array in flatten(name, data):
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    write_npy(member, array)


def portable(array: Array) -> Array:
    """The same values in a type that plain numpy stores without pickling."""
    if is_packed(array.dtype.name):
        return array.astype(np.int8 if is_integer(array.dtype.name) else np.float32)
    return array.astype(str) if array.dtype.hasobject else array


def flatten(name: str, data: Data) -> Iterator[tuple[str, Array]]:
    """The arrays that stand for a value in an archive, with their names."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from flatten(f"{name}/{index}", item)
    elif isinstance(data, dict):
        yield name + _KEYS, np.array(list(data))
        yield name + _VALUES, np.array(list(data.values()))
    elif data is not None:
        yield name, data


def gather(name: str, arrays: dict[str, Array]) -> Any:
    """Undo `flatten` for one value, taking its parts out of `arrays`. None if there are none."""
    if name in arrays:
        return arrays.pop(name)
    if name + _KEYS in arrays and name + _VALUES in arrays:
        keys, values = (arrays.pop(name + part).reshape(-1).tolist() for part in (_KEYS, _VALUES))
        if len(keys) != len(values):
            raise UserError(f"The map {quoted(name)} has {len(keys)} keys and {len(values)} values.", "Pair them.")
        return dict(zip(keys, values, strict=True))
    items: list[Any] = []
    while (part := f"{name}/{len(items)}") in arrays or (part + _KEYS in arrays and part + _VALUES in arrays):
        items.append(gather(part, arrays))
    return items or None


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> tuple[str, Array]:
    key = member.filename.removesuffix(".npy")
    with archive.open(member) as file:
        return key, read_npy(file, member.file_size, f"{quoted(key)} in {name}")
