"""Waiting for a Windows child as its debugger, which is told of each exception and where it was raised."""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path

from onnxscope.process.exit_status import ExitStatus
from onnxscope.process.frames import Frame
from onnxscope.process.native.fault import ABORT, DIVISION, ILLEGAL_INSTRUCTION, STACK_OVERFLOW, Fault, bad_address

assert sys.platform == "win32"

from ctypes import wintypes  # noqa: E402

DEBUG_ONLY_THIS_PROCESS = 0x2
_EXCEPTION, _PROCESS_CREATED, _PROCESS_EXITED, _LIBRARY_LOADED = 1, 3, 5, 6
_CONTINUE, _NOT_HANDLED, _FOREVER = 0x00010002, 0x80010001, 0xFFFFFFFF
_BREAKPOINT, _ACCESS_VIOLATION, _CPP_EXCEPTION = 0x80000003, 0xC0000005, 0xE06D7363
# Closing a bad or a protected handle raises these only under a debugger. Otherwise the call just fails.
_ONLY_UNDER_A_DEBUGGER = {0xC0000008, 0xC0000235}
_MEANINGS = {
    0xC000001D: ILLEGAL_INSTRUCTION,
    0xC0000094: DIVISION,
    0xC0000095: DIVISION,
    0xC00000FD: STACK_OVERFLOW,
    0xC0000409: ABORT,
}
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)


class _Exception(ctypes.Structure):
    _fields_ = (
        ("code", wintypes.DWORD),
        ("flags", wintypes.DWORD),
        ("nested", ctypes.c_void_p),
        ("address", ctypes.c_size_t),
        ("count", wintypes.DWORD),
        ("parameters", ctypes.c_size_t * 15),
        ("is_first_chance", wintypes.DWORD),
    )


class _Detail(ctypes.Union):
    _fields_ = (("exception", _Exception), ("file_and_process", ctypes.c_size_t * 2), ("exit_code", wintypes.DWORD))


class _Event(ctypes.Structure):
    _fields_ = (("kind", wintypes.DWORD), ("pid", wintypes.DWORD), ("thread", wintypes.DWORD), ("detail", _Detail))


def _is_our_doing(exception: _Exception) -> bool:
    return exception.code in _ONLY_UNDER_A_DEBUGGER and bool(exception.is_first_chance)


class Tracer:
    """The thread that started the child, with `DEBUG_ONLY_THIS_PROCESS`, makes it and calls `wait`."""

    why_no_frames = "On Windows only a crash has a frame."

    def __init__(self, _pid: int) -> None:
        self._process = wintypes.HANDLE()
        self._faults: dict[int, Fault] = {}

    def wait(self, before_exit: Callable[[], object]) -> int | None:
        event, has_started = _Event(), False
        while _kernel.WaitForDebugEvent(ctypes.byref(event), wintypes.DWORD(_FOREVER)):
            detail, answer = event.detail, _CONTINUE
            if event.kind == _PROCESS_CREATED:
                self._process = wintypes.HANDLE(detail.file_and_process[1])
            if event.kind in (_PROCESS_CREATED, _LIBRARY_LOADED) and detail.file_and_process[0]:
                _kernel.CloseHandle(wintypes.HANDLE(detail.file_and_process[0]))
            elif event.kind == _EXCEPTION and detail.exception.code == _BREAKPOINT and not has_started:
                has_started = True  # The loader greets every debugger with one.
            elif event.kind == _EXCEPTION and not _is_our_doing(detail.exception):
                self._catch(detail.exception)
                answer = _NOT_HANDLED
            elif event.kind == _PROCESS_EXITED:
                before_exit()
            _kernel.ContinueDebugEvent(event.pid, event.thread, wintypes.DWORD(answer))
            if event.kind == _PROCESS_EXITED:
                break
        return None

    def fault(self, exit_status: ExitStatus) -> Fault:
        return self._faults.get(exit_status.exit_code) or Fault(why_no_frames="It exited without an exception.")

    def sample(self) -> tuple[Frame, ...]:
        return ()

    def _catch(self, exception: _Exception) -> None:
        if exception.code < _BREAKPOINT or (exception.code == _CPP_EXCEPTION and exception.is_first_chance):
            return
        address, meaning = exception.address, _MEANINGS.get(exception.code, "")
        if exception.code == _ACCESS_VIOLATION and exception.count > 1:
            address, meaning = exception.parameters[1], bad_address(exception.parameters[1])
        self._faults[exception.code] = Fault(frames=(self._frame(exception.address),), address=address, meaning=meaning)

    def _frame(self, address: int) -> Frame:
        region, name, place = (ctypes.c_size_t * 6)(), ctypes.create_unicode_buffer(4096), ctypes.c_void_p(address)
        _kernel.VirtualQueryEx(self._process, place, region, ctypes.c_size_t(ctypes.sizeof(region)))
        if not _kernel.K32GetMappedFileNameW(self._process, place, name, len(name)):
            return Frame("(no module)", address)
        return Frame(Path(name.value).name, address - region[1])
