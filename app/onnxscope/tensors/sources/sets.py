"""Whole sets of inputs: from one file or folder, saved, and remembered for each model."""

import hashlib
from contextlib import suppress
from pathlib import Path

from onnxscope.base import stored
from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, home
from onnxscope.base.records import replace
from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.model.graph import Graph, Model
from onnxscope.model.values import Value
from onnxscope.tensors import npy
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.sources.files import FileKind, kind_by_suffix, kind_of, read_text_file
from onnxscope.tensors.sources.generators import split_call
from onnxscope.tensors.sources.literal import parse_nested, without_decoration
from onnxscope.tensors.sources.proto import data_set_files
from onnxscope.tensors.sources.source import InputSet, ReadOptions, Source, SourceKind

FORMAT_VERSION = 1
_LARGEST_BESIDE = 32 << 20


def declared_input(graph: Graph, name: str) -> Value:
    """The graph's input of that name. Raises `InputError`, which lists the others."""
    for value in (*graph.inputs, *graph.overridable):
        if value.name == name:
            return value
    known = listed([quoted(value.name) for value in graph.inputs], 12)
    raise InputError(name, "does not exist in this model.", f"Its inputs are {known}." if known else "It has none.")


def source_from(written: str, declared: Value, options: ReadOptions) -> Source:
    """What `--input NAME=...` means: a file, a generator, or the values themselves."""
    file, _, key = written.rpartition(".npz:")
    path, options = (f"{file}.npz", replace(options, key=key)) if file else (written, options)
    with suppress(OSError, ValueError):
        if path.strip() and absolute(path).exists():
            return Source(SourceKind.FILE, str(absolute(path)), options)
    is_string = declared.innermost.dtype == "string"
    if split_call(written) and (not is_string or written.startswith("constant(")):
        return Source(SourceKind.GENERATOR, written)
    if kind_by_suffix(Path(path)) or (not is_string and written.startswith(("/", "./", "../", "~"))):
        return Source(SourceKind.FILE, str(absolute(path)), options)
    return Source(SourceKind.TEXT, written, options)


def open_set(path: Path, graph: Graph, encoding: str | None = None) -> InputSet:
    """An `.npz` or a JSON object keyed by input name, a `test_data_set` folder, or a set that was saved."""
    path = absolute(path)
    if path.is_dir():
        return _from_folder(path, graph)
    if kind_of(path) is FileKind.NPZ:
        arrays = npy.read_npz(path)
        declared = (*graph.inputs, *graph.overridable)
        names = [value.name for value in declared if npy.gather(value.name, arrays) is not None]
        names += arrays
    else:
        text = read_text_file(path, path.name, encoding).text if kind_of(path) is FileKind.TEXT else ""
        text = without_decoration(text)
        content = parse_nested(text, path.name) if text.lstrip().startswith("{") else None
        if not isinstance(content, dict):
            raise UserError(
                f"{path.name} is not a set of inputs.",
                "Give an .npz or a JSON object keyed by input name, or a test_data_set folder; "
                "or give this file to one input.",
            )
        if "format_version" in content:
            return stored.decode(text.encode(), InputSet, FORMAT_VERSION, path.name)
        names = list(content)
    source = Source(SourceKind.FILE, str(path), ReadOptions(encoding=encoding))
    return InputSet({declared_input(graph, name).name: source for name in names})


def save_set(path: Path, inputs: InputSet) -> None:
    """Write a set as JSON. Raises `UserError`."""
    stored.save(path, inputs, FORMAT_VERSION)


def remember(model: Path, inputs: InputSet) -> None:
    """Store the set for the next time that the model is opened, unless a later release has stored one."""
    try:
        stored.load(_remembered(model), InputSet, FORMAT_VERSION)
    except stored.NewerFormatError:
        return
    except UserError:
        pass  # There is none, or it is damaged.
    save_set(_remembered(model), inputs)


def recall(model: Path) -> InputSet:
    """The set last used with this model, or an empty one."""
    with suppress(UserError):
        return stored.load(_remembered(model), InputSet, FORMAT_VERSION)
    return InputSet()


def saved_beside(model: Model) -> InputSet:
    """A cut and a minimal model are saved with their inputs."""
    path = model.path.with_suffix(".inputs.npz")
    with suppress(UserError, OSError):
        if path.stat().st_size < _LARGEST_BESIDE:
            return open_set(path, model.graph)
    return InputSet()


def _remembered(model: Path) -> Path:
    return home() / "inputs" / f"{hashlib.sha256(bytes(model)).hexdigest()[:24]}.json"


def _from_folder(folder: Path, graph: Graph) -> InputSet:
    files = data_set_files(folder, "input", graph.inputs)
    if not files:
        raise UserError(f"{folder} holds no input_0.pb.", "Name one test_data_set folder.")
    return InputSet({name: Source(SourceKind.FILE, str(file)) for name, file in files.items()}, data_set=str(folder))
