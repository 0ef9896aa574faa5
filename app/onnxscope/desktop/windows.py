"""The user's own registry keys and Start menu. Neither needs an administrator."""

import ctypes
import os
import subprocess
import sys
import winreg
from contextlib import suppress
from pathlib import Path

from onnxscope.base.errors import file_error
from onnxscope.base.files import resource
from onnxscope.desktop import FILE_KINDS, SUMMARY, FileKind, shortcut, window_command

assert sys.platform == "win32"

_CLASSES = r"Software\Classes"
_EARLIER_OWNER = "EarlierOwner"
_ASSOCIATIONS_CHANGED = 0x08000000


def add() -> list[str]:
    """Returns the places that were written."""
    (program, *arguments), icon = window_command(), resource("icons", "app.ico")
    try:
        for kind in FILE_KINDS:
            ours, suffix = _class_of(kind), f".{kind.suffix}"
            _set(ours, "", kind.title)
            _set(rf"{ours}\DefaultIcon", "", str(icon))
            _set(rf"{ours}\shell\open", "FriendlyAppName", "onnxscope")
            _set(rf"{ours}\shell\open\command", "", " ".join([f'"{program}"', *arguments, '"%1"']))
            if (owner := _get(suffix, "")) and owner != ours:
                _set(ours, _EARLIER_OWNER, owner)
            _set(rf"{suffix}\OpenWithProgids", ours, "")
            _set(suffix, "", ours)
        _shortcut().parent.mkdir(parents=True, exist_ok=True)
        shortcut.write_shortcut(_shortcut(), program, subprocess.list2cmdline(arguments), icon, SUMMARY)
    except OSError as error:
        raise file_error(error, "the registry or the Start menu", "write") from error
    _tell_explorer()
    return [*map(_place_of, FILE_KINDS), str(_shortcut())]


def remove() -> list[str]:
    """Returns the places that were removed. A program that opened models before us does so again."""
    removed = []
    try:
        for kind in FILE_KINDS:
            ours, suffix = _class_of(kind), f".{kind.suffix}"
            if _get(suffix, "") == ours:
                _set(suffix, "", _get(ours, _EARLIER_OWNER))
            _set(rf"{suffix}\OpenWithProgids", ours, None)
            if _get(ours, "") is not None:
                _delete(ours)
                removed.append(_place_of(kind))
        with suppress(FileNotFoundError):
            _shortcut().unlink()
            removed.append(str(_shortcut()))
    except OSError as error:
        raise file_error(error, "the registry or the Start menu", "write") from error
    _tell_explorer()
    return removed


def _class_of(kind: FileKind) -> str:
    return f"onnxscope.{kind.suffix}"


def _place_of(kind: FileKind) -> str:
    return rf"HKEY_CURRENT_USER\{_CLASSES}\{_class_of(kind)}"


def _shortcut() -> Path:
    return Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", "onnxscope.lnk")


def _open(key: str, access: int = winreg.KEY_READ) -> winreg.HKEYType:
    return winreg.OpenKey(winreg.HKEY_CURRENT_USER, rf"{_CLASSES}\{key}", access=access)


def _get(key: str, name: str) -> str | None:
    with suppress(FileNotFoundError), _open(key) as handle:
        return str(winreg.QueryValueEx(handle, name)[0])
    return None


def _set(key: str, name: str, value: str | None) -> None:
    if value is None:
        with suppress(FileNotFoundError), _open(key, winreg.KEY_SET_VALUE) as handle:
            winreg.DeleteValue(handle, name)
    else:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, rf"{_CLASSES}\{key}") as handle:
            winreg.SetValueEx(handle, name, 0, winreg.REG_SZ, value)


def _delete(key: str) -> None:
    with _open(key) as handle:
        children = [winreg.EnumKey(handle, index) for index in range(winreg.QueryInfoKey(handle)[0])]
    for child in children:
        _delete(rf"{key}\{child}")
    winreg.DeleteKey(winreg.HKEY_CURRENT_USER, rf"{_CLASSES}\{key}")


def _tell_explorer() -> None:
    ctypes.windll.shell32.SHChangeNotify(_ASSOCIATIONS_CHANGED, 0, None, None)
