"""What is seen of each process of a program. The tracer's thread writes it, and the watching thread reads it."""

import os
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from onnxscope.process.exit_status import ExitStatus
from onnxscope.process.memory import MemoryGauge

if TYPE_CHECKING:
    from onnxscope.process.native.tree import CaughtSignal

_MOST_FILES = 100_000


class WatchedProcess:
    """One process, over all the programs that it executes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.executable = ""
        self.exit_status: ExitStatus | None = None
        self.memory = MemoryGauge(pid)
        self.opened: dict[str, None] = {}
        """The files that it tried to read, in order."""
        self.mapped: dict[str, None] = {}
        """The files whose code it has held."""
        self.signals: deque[CaughtSignal] = deque(maxlen=4)
        self.may_have_mapped_more = True

    def add_opened(self, path: str) -> None:
        if len(self.opened) < _MOST_FILES:
            self.opened[path] = None
        self.may_have_mapped_more = True

    def read_mappings(self) -> None:
        self.may_have_mapped_more = False
        with suppress(OSError, psutil.Error, AttributeError):  # On macOS, psutil cannot list them.
            process = psutil.Process(self.pid)
            self.executable = process.exe() or self.executable
            if sys.platform == "linux":  # psutil would read smaps, which walks every page.
                rows = (line.split(maxsplit=5) for line in Path(f"/proc/{self.pid}/maps").read_bytes().splitlines())
                paths = [os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1]]
            else:
                paths = [entry.path for entry in process.memory_maps()]
            self.mapped.update(dict.fromkeys(paths))

    def read_open_files(self) -> None:
        """Where nothing is traced. A file that is open only for a moment is missed."""
        with suppress(OSError, psutil.Error):
            for file in psutil.Process(self.pid).open_files():
                self.add_opened(file.path)
        self.may_have_mapped_more = True
