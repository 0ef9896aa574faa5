"""On Windows, ctypes catches a crash in the function that it calls, and raises it as an `OSError`."""

import ctypes
import sys

# The statuses that ctypes puts into words. It passes the others on as numbers.
_STATUSES = {
    "access violation": 0xC0000005,
    "datatype misalignment": 0x80000002,
    "float divide by zero": 0xC000008E,
    "integer divide by zero": 0xC0000094,
    "integer overflow": 0xC0000095,
    "privileged instruction": 0xC0000096,
    "stack overflow": 0xC00000FD,
}
_FIRST_FATAL_STATUS = 0xC0000000


def die_of_fault(error: Exception) -> None:
    """If `error` was a crash, end as any other program would have, with its status as the exit code."""
    if sys.platform == "win32" and isinstance(error, OSError):
        worded = (status for words, status in _STATUSES.items() if str(error).startswith(f"exception: {words}"))
        number = (error.winerror or 0) & 0xFFFFFFFF
        if status := next(worded, number if number >= _FIRST_FATAL_STATUS else 0):
            ctypes.windll.kernel32.TerminateProcess(ctypes.c_void_p(-1), ctypes.c_uint(status))
