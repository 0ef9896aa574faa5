"""The messages between the parent and a worker, one JSON object a line.

Requests go to the worker's standard input. Events come back through a file of their own, because ONNX Runtime
prints to standard output. Tensors travel in bundles: see `bundle`.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Load:
    path: str
    data_folder: str
    """Where external data is, for when ONNX Runtime cannot tell that from `path`."""
    is_ort_format: bool
    from_bytes: bool
    opt_level: str
    disabled_optimizers: list[str]
    threads: int
    arena: bool
    profile_prefix: str | None


@dataclass(frozen=True)
class Run:
    inputs: str
    outputs: str
    repeats: int = 1


@dataclass(frozen=True)
class Started:
    pid: int
    python_version: str


@dataclass(frozen=True)
class RuntimeReady:
    version: str


@dataclass(frozen=True)
class Entered:
    stage: str
    phase: str | None
    time: float


@dataclass(frozen=True)
class Signature:
    name: str
    type: str
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class Loaded:
    inputs: list[Signature]
    outputs: list[Signature]
    seconds: float = 0.0


@dataclass(frozen=True)
class Progress:
    """Sent now and then during a series of runs."""

    runs: int


@dataclass(frozen=True)
class Ran:
    seconds: list[float]
    profile: str | None = None


@dataclass(frozen=True)
class Failed:
    kind: str
    message: str


REQUESTS = {kind.__name__: kind for kind in (Load, Run)}
EVENTS = {kind.__name__: kind for kind in (Started, RuntimeReady, Entered, Loaded, Progress, Ran, Failed)}


def encode(message: object) -> bytes:
    return json.dumps([type(message).__name__, asdict(message)]).encode() + b"\n"  # type: ignore[call-overload]
