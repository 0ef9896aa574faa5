"""A Windows shortcut, written by the shell's own COM object."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int, c_void_p, c_wchar_p
from pathlib import Path
from typing import Any
from uuid import UUID

assert sys.platform == "win32"

_SHELL_LINK = UUID("00021401-0000-0000-c000-000000000046").bytes_le
_I_SHELL_LINK = UUID("000214f9-0000-0000-c000-000000000046").bytes_le
_I_PERSIST_FILE = UUID("0000010b-0000-0000-c000-000000000046").bytes_le
_IN_PROCESS = 1
# Each method's place in its interface.
_QUERY_INTERFACE, _RELEASE, _SAVE = 0, 2, 6
_SET_DESCRIPTION, _SET_ARGUMENTS, _SET_ICON_LOCATION, _SET_PATH = 7, 11, 17, 20


def write_shortcut(path: Path, program: str, arguments: str, icon: Path, description: str) -> None:
    link, file = c_void_p(), c_void_p()
    ctypes.oledll.ole32.CoInitialize(None)
    try:
        ctypes.oledll.ole32.CoCreateInstance(_SHELL_LINK, None, _IN_PROCESS, _I_SHELL_LINK, byref(link))
        _call(link, _SET_PATH, c_wchar_p(program))
        _call(link, _SET_ARGUMENTS, c_wchar_p(arguments))
        _call(link, _SET_DESCRIPTION, c_wchar_p(description))
        _call(link, _SET_ICON_LOCATION, c_wchar_p(str(icon)), c_int(0))
        _call(link, _QUERY_INTERFACE, c_char_p(_I_PERSIST_FILE), ctypes.pointer(file))
        _call(file, _SAVE, c_wchar_p(str(path)), c_int(True))
    finally:
        for interface in filter(None, (file, link)):
            _call(interface, _RELEASE)
        ctypes.windll.ole32.CoUninitialize()


def _call(interface: c_void_p, slot: int, *arguments: Any) -> None:
    methods = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(c_void_p))).contents
    ctypes.WINFUNCTYPE(ctypes.HRESULT, c_void_p, *map(type, arguments))(methods[slot])(interface, *arguments)
