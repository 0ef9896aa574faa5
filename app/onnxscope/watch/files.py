"""Telling which of a process's files hold ONNX Runtime, a provider or a model."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.units import MB
from onnxscope.model.graph import Format
from onnxscope.model.read import read_model
from onnxscope.runtimes.providers import KNOWN
from onnxscope.watch.result import Library, LibraryKind

# What the C API says when it is asked for a version that it lacks, and what a session logs.
_MARKS = (
    b"Session successfully initialized.",
    b"only version 1 to %u is supported",
    b"only API versions [1, %u] are supported",
)
_SMALLEST_RUNTIME = 1 * MB
_NEVER_A_RUNTIME = re.compile(r"lib(cu|nv|torch|LLVM|jvm|icu|Qt|c\.|stdc|.*openblas)|.*onnxruntime_providers_")
_PROVIDER_LIBRARY = re.compile(r"(?:lib)?onnxruntime_providers_(?!shared)(\w+)\.(?:so|dll|dylib)")
_SHARED_LIBRARY = re.compile(r".*onnxruntime.*\.(so(\.\d+)*|dll|dylib)", re.IGNORECASE)
_VERSION = re.compile(rb"(1\.\d{1,2}\.\d{1,2})\0")
_MODEL_SUFFIXES = (".onnx", ".ort")


def runtime_in(path: str) -> Library | None:
    """What a file of code holds, by its content: ONNX Runtime may be linked into anything, and stripped."""
    file = Path(path)
    with suppress(OSError):
        if _NEVER_A_RUNTIME.match(file.name) or not file.is_file() or file.stat().st_size < _SMALLEST_RUNTIME:
            return None
        if not any(mark in piece for piece in _pieces(file) for mark in _MARKS):
            return None
        if file.name.startswith("onnxruntime_pybind11_state"):
            source = (file.parents[1] / "__init__.py").read_bytes()
            found = re.search(rb'__version__ = "([^"]+)"', source)
            return Library(path, found[1].decode() if found else None, LibraryKind.PYTHON_MODULE)
        is_shared = _SHARED_LIBRARY.fullmatch(file.name)
        return Library(path, _version_in(file), LibraryKind.SHARED if is_shared else LibraryKind.LINKED_IN)
    return None


def provider_of(path: str) -> str | None:
    """The provider whose own library this is, by ONNX Runtime's name."""
    found = _PROVIDER_LIBRARY.fullmatch(Path(path).name)
    return next((name for name, known in KNOWN.items() if found and known.library == found[1]), None)


def is_named_like_a_model(path: str) -> bool:
    return path.lower().endswith(_MODEL_SUFFIXES)


def is_a_model(path: str) -> bool:
    """Also under another name, since a program may read any file and load it from memory."""
    file = Path(path)
    with suppress(OSError, UserError):
        if path.startswith(("/proc/", "/sys/", "/dev/")) or not file.is_file():
            return False
        if is_named_like_a_model(path):
            return True
        with file.open("rb") as content:
            head = content.read(8)
        if head.startswith(b"\x08") or head[4:] == b"ORTM":  # Exporters write the IR version first.
            model = read_model(file)
            return model.format is Format.ORT or bool(model.graph.nodes and model.opsets)
    return False


def _version_in(file: Path) -> str | None:
    """From the label of its exported symbols, or else the only text of its kind."""
    found = [match for piece in _pieces(file) for match in _VERSION.finditer(piece)]
    labelled = {match[1] for match in found if match.string.endswith(b"VERS_", 0, match.start())}
    bare = {match[1] for match in found if match.string.endswith(b"\0", 0, match.start())}
    versions = labelled or bare
    return versions.pop().decode() if len(versions) == 1 else None


def _pieces(file: Path) -> Iterator[bytes]:
    """They overlap. They are small, because searching one holds up the tracer's thread."""
    with file.open("rb") as content:
        tail = b""
        while piece := content.read(MB // 2):
            yield tail + piece
            tail = piece[-100:]
