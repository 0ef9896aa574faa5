"""From parsed flags to the keywords of `api`, with progress on standard error and Ctrl+C as Stop."""

import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from onnxscope.base.stop import StopToken
from onnxscope.cli.output import progress

_ONLY_FOR_PRINTING = ("json", "language")


class _CtrlC(StopToken):
    @contextmanager
    def polled(self) -> Iterator[None]:
        previous = signal.signal(signal.SIGINT, lambda *_: self.set())
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


def flags_of(options: Namespace) -> dict[str, Any]:
    """The flags that were given, by the names of their keywords."""
    return {
        name: value for name, value in vars(options).items() if value is not None and name not in _ONLY_FOR_PRINTING
    }


def keywords_of(options: Namespace) -> dict[str, Any]:
    """The same, for a job that takes time."""
    flags = flags_of(options)
    if "dim" in flags:
        flags["dim"] = dict(flags["dim"])
    return {**flags, "progress": progress, "stop": _CtrlC()}
