"""Asking work on another thread to end early."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from onnxscope.base.errors import CancelledError


class StopToken:
    """Set from any thread, and polled by the work.

    It also counts as set once its `parent` is, or once `seconds` have passed. Setting it never affects the parent.
    """

    def __init__(self, parent: "StopToken | None" = None, seconds: float = math.inf) -> None:
        self._parent = parent
        self._deadline = time.monotonic() + seconds
        self._is_set = False

    def set(self) -> None:
        """Ask the work to stop."""
        self._is_set = True

    def is_set(self) -> bool:
        """Whether the work should stop."""
        if self._is_set or time.monotonic() > self._deadline:
            return True
        return self._parent is not None and self._parent.is_set()

    @contextmanager
    def polled(self) -> Iterator[None]:
        """Marks work that ends with an answer when it is stopped. The command line then takes Ctrl+C for Stop."""
        yield

    def check(self) -> None:
        """Raise `CancelledError` if it is set."""
        if self.is_set():
            raise CancelledError
