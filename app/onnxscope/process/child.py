"""Starting a child and learning how it ended."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.process.exit_status import ExitStatus, exit_status_from
from onnxscope.process.memory import MemoryGauge
from onnxscope.process.python import without_launcher
from onnxscope.worker.parent_death import PARENT_PIPE_VARIABLE

if sys.platform == "linux":
    from onnxscope.process.native.linux import Tracer
elif sys.platform == "win32":
    from onnxscope.process.native.windows import DEBUG_ONLY_THIS_PROCESS, Tracer
else:
    from onnxscope.process.native.macos import Tracer


class Child:
    """A fresh process that reads commands from us and writes all that it prints to a file.

    A file, unlike a pipe, never blocks the child and keeps its last words on every platform.
    """

    def __init__(self, command: Sequence[str], output: Path, environment: Mapping[str, str | None] = {}) -> None:
        """`environment` is laid over ours. A variable whose value is None is left out."""
        self.exit_status: ExitStatus | None = None
        self.on_ended: Callable[[], None] = lambda: None
        self._ended = threading.Event()
        self._start_error: OSError | None = None
        started = threading.Event()
        merged = {**os.environ, **environment, "ORT_DISABLE_TELEMETRY": "1"}
        variables = {name: value for name, value in merged.items() if value is not None}
        command, variables = without_launcher(command, variables)
        # One thread starts the child and does every wait: tracing answers only to that thread.
        threading.Thread(
            target=self._keep, args=(command, variables, output, started), name="child keeper", daemon=True
        ).start()
        started.wait()
        if self._start_error:
            reason = self._start_error.strerror
            raise UserError(f"Cannot start {command[0]}: {reason}.", "Check that it can be run.")

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        # A dead child is reported by its exit status, not by a broken pipe.
        with suppress(OSError, ValueError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def kill(self) -> None:
        """End the child and whatever it started, and wait until it is gone."""
        if not self._ended.is_set():
            with suppress(OSError):
                if sys.platform == "win32":
                    self._job.terminate()
                    self._process.kill()
                else:
                    os.killpg(self.pid, signal.SIGKILL)
        # A process stuck in a driver cannot be killed; that must not hang us too.
        self._ended.wait(10)

    def _keep(self, command: Sequence[str], variables: dict[str, str], output: Path, started: threading.Event) -> None:
        try:
            release = self._start(command, variables, output)
            self.memory, self.tracer = MemoryGauge(self.pid), Tracer(self.pid)
        except OSError as error:
            self._start_error = error
            return
        finally:
            started.set()
        self._process.returncode = self.tracer.wait(before_exit=self.memory.read)
        self.exit_status = exit_status_from(self._process.wait())
        release()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._ended.set()
        self.on_ended()

    def _start(self, command: Sequence[str], variables: dict[str, str], output: Path) -> Callable[[], None]:
        """Start the process, tied to our life. Returns what releases the tie."""
        with output.open("ab") as sink:
            if sys.platform == "win32":
                from onnxscope.process.windows_job import Job

                self._job = Job()
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=sink,
                    stderr=sink,
                    env={**variables, "_NO_DEBUG_HEAP": "1"},  # Windows would give a debugged process a slow heap.
                    creationflags=subprocess.CREATE_NO_WINDOW | DEBUG_ONLY_THIS_PROCESS,
                )
                self._job.adopt(self._process.pid)
                return self._job.close
            theirs, ours = os.pipe()
            try:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=sink,
                    stderr=sink,
                    env={**variables, PARENT_PIPE_VARIABLE: str(theirs)},
                    pass_fds=[theirs],
                    start_new_session=True,
                )
            except OSError:
                os.close(ours)
                raise
            finally:
                os.close(theirs)
            return lambda: os.close(ours)
