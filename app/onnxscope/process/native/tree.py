"""Tracing a program and all that it starts, on Linux: the files that they open, and how each process ends."""

import ctypes
import os
import signal
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from onnxscope.base.records import Record
from onnxscope.process.native import linux
from onnxscope.process.native.fault import Fault
from onnxscope.process.native.snapshot import MACHINE, Signal, Snapshot

_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP = 0x2, 0x4, 0x8, 0x10, 0x80
_EVENT_EXEC, _EVENT_SECCOMP = 4, 7
_GET_SYSTEM_CALL = 0x420E
_OPEN, _CURRENT_FOLDER = 2, -100
_WRITING = os.O_WRONLY | os.O_RDWR


class CaughtSignal(Record):
    """A signal that can be fatal, and the thread as it was then. The process may have survived it."""

    signal: Signal
    snapshot: Snapshot

    def fault(self) -> Fault:
        from onnxscope.process.native.unwind import frames_of  # Late: pyelftools is slow to import.

        address, meaning = self.signal.read(self.snapshot)
        return Fault(frames=frames_of(self.snapshot), address=address, meaning=meaning)


class TreeListener(Record, kw_only=True):
    """What is called on the tracer's thread, with the id of a process. That process waits meanwhile."""

    started: Callable[[int], object]
    executed: Callable[[int], object]
    opening: Callable[[int, str], object]
    signalled: Callable[[int, CaughtSignal], object]
    exiting: Callable[[int], object]
    ended: Callable[[int, int], object]


class TreeTracer:
    """The thread that started the program makes it and calls `follow`: ptrace answers only to that thread."""

    def __init__(self, pid: int, listener: TreeListener) -> None:
        self._listener = listener
        self._process_of: dict[int, int] = {pid: pid}
        options = _FORK | _VFORK | _CLONE | _EXEC | _SECCOMP | linux.TRACE_EXIT | linux.KILL_WITH_TRACER
        self.why_untraced = "" if MACHINE else "This processor is not supported."
        if MACHINE and linux.ptrace(linux.SEIZE, pid, None, options) < 0:
            self.why_untraced = linux.why_refused()

    def follow(self) -> None:
        """Return once the program and all that it started have ended."""
        while True:
            try:
                thread, status = os.waitpid(-1, linux.WAIT_FOR_OUR_TRACEES)
            except ChildProcessError:
                return
            if not os.WIFSTOPPED(status):
                if self._process_of.pop(thread, None) == thread:
                    self._listener.ended(thread, os.waitstatus_to_exitcode(status))
                continue
            event, number = status >> 16, os.WSTOPSIG(status)
            with suppress(OSError):  # It was killed meanwhile.
                self._on_stop(thread, event, number)
            if event == linux.EVENT_STOP and number != signal.SIGTRAP:
                linux.ptrace(linux.LISTEN, thread, None, 0)
            else:
                linux.ptrace(linux.CONTINUE, thread, None, 0 if event else number)

    def _on_stop(self, thread: int, event: int, number: int) -> None:
        if thread not in self._process_of:
            status = Path(f"/proc/{thread}/status").read_bytes()
            self._process_of[thread] = int(status.partition(b"\nTgid:")[2].split()[0])
            if self._process_of[thread] == thread:
                self._listener.started(thread)
        pid = self._process_of[thread]
        if event == _EVENT_SECCOMP:
            if path := _file_being_opened(thread):
                self._listener.opening(pid, path)
        elif event == _EVENT_EXEC:
            self._listener.executed(pid)
        elif event == linux.EVENT_EXIT and thread == pid:
            self._listener.exiting(pid)
        elif not event and number in linux.FATAL_SIGNALS:
            received, snapshot = linux.signal_of(thread), linux.snapshot_of(thread)
            if received and snapshot:
                self._listener.signalled(pid, CaughtSignal(received, snapshot))


def _file_being_opened(thread: int) -> str | None:
    """Its absolute path, if it is opened to be read. It may not exist."""
    information = ctypes.create_string_buffer(88)
    if linux.ptrace(_GET_SYSTEM_CALL, thread, len(information), information) < 0:
        return None
    call, *arguments = struct.unpack_from("Q3Q", information.raw, 24)
    folder, address, flags = (_CURRENT_FOLDER, *arguments[:2]) if call == _OPEN else arguments
    if flags & (_WRITING | os.O_DIRECTORY) or address >= 1 << 63:
        return None
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        path = os.fsdecode(os.pread(memory, 4096, address).partition(b"\0")[0])
    finally:
        os.close(memory)
    if path.startswith("/"):
        return path
    descriptor = ctypes.c_int(folder).value
    start = Path(f"/proc/{thread}/cwd" if descriptor == _CURRENT_FOLDER else f"/proc/{thread}/fd/{descriptor}")
    return str(start.readlink() / path)
