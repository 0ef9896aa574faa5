"""An exit code, read as a signal or a Windows status."""

import signal
import sys

from onnxscope.base.records import Record

_BAD_MEMORY = "it used an invalid address"
_ABORTED = "it stopped itself after an internal check failed"
_BAD_INSTRUCTION = "it used an instruction that this CPU does not have"
_SIGNAL_MEANINGS = {
    "SIGSEGV": _BAD_MEMORY,
    "SIGABRT": _ABORTED,
    "SIGFPE": "an integer division was by zero, or overflowed",
    "SIGILL": _BAD_INSTRUCTION,
    "SIGBUS": "it read a misaligned address, or a mapped file that has shrunk",
    "SIGTRAP": _ABORTED,
    "SIGSYS": "it made a system call that its sandbox forbids",
}
_WINDOWS_STATUSES = {
    0x80000002: ("STATUS_DATATYPE_MISALIGNMENT", "it read a misaligned address"),
    0x80000003: ("STATUS_BREAKPOINT", _ABORTED),
    0xC0000005: ("STATUS_ACCESS_VIOLATION", _BAD_MEMORY),
    0xC0000006: ("STATUS_IN_PAGE_ERROR", "a mapped file could not be read"),
    0xC0000017: ("STATUS_NO_MEMORY", "Windows had no memory left for it"),
    0xC000001D: ("STATUS_ILLEGAL_INSTRUCTION", _BAD_INSTRUCTION),
    0xC000007B: ("STATUS_INVALID_IMAGE_FORMAT", "a library is built for another architecture"),
    0xC0000094: ("STATUS_INTEGER_DIVIDE_BY_ZERO", "an integer division was by zero, or overflowed"),
    0xC0000095: ("STATUS_INTEGER_OVERFLOW", "an integer division overflowed"),
    0xC0000096: ("STATUS_PRIVILEGED_INSTRUCTION", "it used an instruction that only the system may use"),
    0xC00000FD: ("STATUS_STACK_OVERFLOW", "it ran out of stack"),
    0xC0000135: ("STATUS_DLL_NOT_FOUND", "a library that it needs is missing"),
    0xC0000139: ("STATUS_ENTRYPOINT_NOT_FOUND", "a library that it needs has the wrong version"),
    0xC0000142: ("STATUS_DLL_INIT_FAILED", "a library failed while it was starting"),
    0xC0000374: ("STATUS_HEAP_CORRUPTION", "it overwrote its own heap"),
    0xC0000409: ("STATUS_STACK_BUFFER_OVERRUN", _ABORTED),
    0xE06D7363: ("STATUS_CPP_EXCEPTION", "nothing caught a C++ exception"),
}
_WINDOWS_ABORT = 3
SENT_BY_OTHERS = frozenset({"SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT"})
# Written out, because the `signal` module knows only this machine's numbers.
_SHARED_NUMBERS = {
    1: "SIGHUP",
    2: "SIGINT",
    3: "SIGQUIT",
    4: "SIGILL",
    5: "SIGTRAP",
    6: "SIGABRT",
    8: "SIGFPE",
    9: "SIGKILL",
    11: "SIGSEGV",
    13: "SIGPIPE",
    14: "SIGALRM",
    15: "SIGTERM",
}
_LINUX_NUMBERS = _SHARED_NUMBERS | {7: "SIGBUS", 10: "SIGUSR1", 12: "SIGUSR2", 31: "SIGSYS"}
_APPLE_NUMBERS = _SHARED_NUMBERS | {7: "SIGEMT", 10: "SIGBUS", 12: "SIGSYS", 30: "SIGUSR1", 31: "SIGUSR2"}


class ExitStatus(Record):
    """How a process ended: its exit code, the name of its signal or Windows status, and what that means."""

    exit_code: int
    signal: str | None = None
    meaning: str = ""

    @property
    def killed_from_outside(self) -> bool:
        """Whether it ended at a signal that only others send."""
        return self.signal in SENT_BY_OTHERS

    def __str__(self) -> str:
        return self.signal or f"exit code {self.exit_code}"


def exit_status_from(exit_code: int, *, windows: bool = sys.platform == "win32") -> ExitStatus:
    """Read an exit code as `Popen` gives it."""
    if windows:
        status = exit_code & 0xFFFFFFFF
        if status == _WINDOWS_ABORT:
            return ExitStatus(status, "SIGABRT", _ABORTED)
        if status < 0x80000000:
            return ExitStatus(status)
        return ExitStatus(status, *_WINDOWS_STATUSES.get(status, (f"0x{status:08X}", "")))
    if exit_code >= 0:
        return ExitStatus(exit_code)
    try:
        name = signal.Signals(-exit_code).name
    except ValueError:
        name = f"SIG{-exit_code}"
    return ExitStatus(exit_code, name, _SIGNAL_MEANINGS.get(name, ""))


def signal_numbered(number: int, *, apple: bool) -> str | None:
    """The name of a signal on Linux and Android, or on Apple's systems."""
    return (_APPLE_NUMBERS if apple else _LINUX_NUMBERS).get(number)


def status_numbered(code: int) -> str | None:
    """The name of a Windows status that we know, written signed or unsigned."""
    known = _WINDOWS_STATUSES.get(code & 0xFFFFFFFF) if -(2**31) <= code < 2**32 else None
    return known[0] if known else None


def meaning_of(name: str) -> str:
    """What a process did to get this signal or Windows status, or nothing."""
    return _SIGNAL_MEANINGS.get(name) or dict(_WINDOWS_STATUSES.values()).get(name, "")
