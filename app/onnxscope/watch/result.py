"""What watching a program found, beside its outcome."""

from enum import StrEnum, auto

from onnxscope.base.records import Record


class Blame(StrEnum):
    MODEL = auto()
    """It fails in our worker too, with the same library."""
    PROGRAM = auto()
    ENVIRONMENT = auto()


class LibraryKind(StrEnum):
    SHARED = auto()
    PYTHON_MODULE = auto()
    LINKED_IN = auto()


class Library(Record):
    """A file that holds ONNX Runtime."""

    path: str
    version: str | None
    kind: LibraryKind


class GpuUse(StrEnum):
    NOT_IN_BUILD = auto()
    NOT_ASKED_FOR = auto()
    FAILED = auto()
    LOADED = auto()
    UNKNOWN = auto()


class ProgramRun(Record, kw_only=True):
    """One run of the user's program. Its fields are released JSON keys."""

    command: tuple[str, ...]
    library: Library | None = None
    other_libraries: tuple[Library, ...] = ()
    """Further copies of ONNX Runtime that were loaded."""
    provider_libraries: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    blame: Blame | None = None
    gpu: GpuUse | None = None
    notes: tuple[str, ...] = ()
    """What else was seen, and what could not be."""
