"""On macOS the system traces every crash, and writes a file about it."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from onnxscope.process.exit_status import ExitStatus
from onnxscope.process.frames import Frame
from onnxscope.process.ips import read_ips
from onnxscope.process.native.fault import Fault, bad_address

_WAIT_SECONDS = 3


class Tracer:
    why_no_frames = "On macOS only a crash has frames."

    def __init__(self, pid: int, folder: Path | None = None) -> None:
        self._pid, self._started = pid, time.time()
        self._folder = folder or Path.home() / "Library" / "Logs" / "DiagnosticReports"

    def wait(self, before_exit: Callable[[], object]) -> int | None:
        return None

    def fault(self, exit_status: ExitStatus) -> Fault:
        deadline = time.monotonic() + _WAIT_SECONDS
        while not (found := self._look()) and time.monotonic() < deadline:
            time.sleep(0.1)
        late = f"macOS wrote no crash file within {_WAIT_SECONDS} s. If one appears in Console, drop it on this window."
        return found or Fault(why_no_frames=late)

    def sample(self) -> tuple[Frame, ...]:
        return ()

    def _look(self) -> Fault | None:
        with suppress(OSError):
            for path in (path for path in self._folder.glob("*.ips") if path.stat().st_mtime >= self._started - 1):
                crash = read_ips(path.read_text("utf-8", "replace"))
                if crash and crash.pid == self._pid:
                    address = crash.fault_address
                    meaning = bad_address(address) if address is not None and crash.signal == "SIGSEGV" else ""
                    return Fault(frames=tuple(crash.frames), address=address, meaning=meaning)
        return None
