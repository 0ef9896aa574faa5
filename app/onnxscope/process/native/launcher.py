"""Becomes the user's program, once the parent has begun to trace this process. It runs as a script.

The arguments are the descriptor on which the parent answers, and the command.
"""

import ctypes
import os
import platform
import signal
import struct
import sys

# The audit number of each architecture, and its system calls that open a file: open and openat.
_OPENING = {"x86_64": (0xC000003E, (2, 257)), "aarch64": (0xC00000B7, (56,))}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _TRACE = 0x7FFF0000, 0x7FF00000
_SET_SECCOMP, _NO_NEW_PRIVILEGES, _FILTER = 22, 38, 2


def _stop_at_each_open() -> None:
    """A seccomp filter costs every other system call nothing. If it is refused, the opens are just not seen."""
    architecture, calls = _OPENING.get(platform.machine(), (0, ()))
    steps = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(calls) + 1, architecture), (_LOAD, 0, 0, 0)]
    steps += [(_JUMP_IF_EQUAL, len(calls) - index, 0, call) for index, call in enumerate(calls)]
    steps += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _TRACE)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, number = ctypes.CDLL(None).prctl, ctypes.c_ulong
    prctl(_NO_NEW_PRIVILEGES, number(1), number(0), number(0), number(0))
    prctl(_SET_SECCOMP, number(_FILTER), struct.pack("HP", len(steps), ctypes.addressof(code)))


def _become(answer: int, command: list[str]) -> None:
    is_traced = os.read(answer, 1) == b"1"
    os.close(answer)
    # Python has changed these two signals, and may have changed the locale in its environment.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    variables = dict(os.environb)
    if not getattr(sys, "frozen", False):  # A bundle has restored the variables that it changed.
        with open("/proc/self/environ", "rb") as file:  # noqa: PTH123
            variables = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0") if entry)
    if is_traced:
        _stop_at_each_open()
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        os._exit(127)


if __name__ == "__main__":
    _become(int(sys.argv[1]), sys.argv[2:])
