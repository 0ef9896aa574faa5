"""Waiting for a Linux child under ptrace, which pauses it on its way out, while /proc still describes it."""

import ctypes
import os
import signal
from collections.abc import Callable

_CONT, _SEIZE, _LISTEN = 7, 0x4206, 0x4208
_TRACE_EXIT, _KILL_WITH_TRACER = 0x40, 0x100000
_EVENT_EXIT, _EVENT_STOP = 6, 128
_WAIT_ALL = 0x40000000

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_ptrace.restype = ctypes.c_long


def wait_traced(pid: int, before_exit: Callable[[], object]) -> int:
    """Wait for the child and return its exit code, as `Popen.wait` would.

    Where tracing is forbidden this is a plain wait, and `before_exit` is not called.
    """
    _ptrace(_SEIZE, pid, None, _TRACE_EXIT | _KILL_WITH_TRACER)
    while True:
        _, status = os.waitpid(pid, _WAIT_ALL)
        if not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        event, stop_signal = status >> 16, os.WSTOPSIG(status)
        if event == _EVENT_EXIT:
            before_exit()
        if event == _EVENT_STOP and stop_signal != signal.SIGTRAP:
            _ptrace(_LISTEN, pid, None, 0)
        else:
            _ptrace(_CONT, pid, None, 0 if event else stop_signal)
