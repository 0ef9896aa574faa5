"""How the same crash ends on each system."""

import signal
import sys

_WINDOWS = sys.platform == "win32"
_WINDOWS_NAMES = {"SIGSEGV": "STATUS_ACCESS_VIOLATION", "SIGFPE": "STATUS_INTEGER_DIVIDE_BY_ZERO"}


def name_here(linux_name):
    return _WINDOWS_NAMES.get(linux_name, linux_name) if _WINDOWS else linux_name


SEGV = name_here("SIGSEGV")
SEGV_CODE, DIVISION_CODE = (0xC0000005, 0xC0000094) if _WINDOWS else (-signal.SIGSEGV, -signal.SIGFPE)
SEGV_WORDS, DIVISION_WORDS = ("access violation", "divide by zero") if _WINDOWS else ("Segmentation", "Floating")
