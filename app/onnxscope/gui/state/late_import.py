"""Importing a heavy part of the window without stalling it.

PySide creates its classes on first use, and crashes if two threads do that at once. So only what needs no Qt is
imported in the background. The rest is imported on the UI thread, which serves events between modules.
"""

import builtins
import importlib
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QCoreApplication

from onnxscope.gui.state.tasks import in_background

_SLICE_SECONDS = 0.008
_waiting: deque[tuple[str, Callable[[ModuleType], object]]] = deque()


def import_late(name: str, done: Callable[[ModuleType], object], without_qt: Sequence[str] = ("numpy",)) -> None:
    """`without_qt` names the heavy modules that `name` needs and that do not touch Qt."""
    in_background(lambda: [importlib.import_module(module) for module in without_qt], lambda _: _enqueue(name, done))


def _enqueue(name: str, done: Callable[[ModuleType], object]) -> None:
    _waiting.append((name, done))
    if len(_waiting) > 1:
        return  # We are inside another import, between two of its modules.
    while _waiting:
        name, done = _waiting[0]
        try:
            module = _import_in_slices(name)
            QCoreApplication.processEvents()
        finally:
            _waiting.popleft()
        done(module)


def _import_in_slices(name: str) -> ModuleType:
    plain_import, ui_thread, pause_at = builtins.__import__, threading.get_ident(), time.monotonic() + _SLICE_SECONDS

    def pause_if_due() -> None:
        nonlocal pause_at
        if time.monotonic() > pause_at:
            pause_at = float("inf")
            QCoreApplication.processEvents()
            pause_at = time.monotonic() + _SLICE_SECONDS

    def pausing_import(module: str, scope: Any = None, *arguments: Any, **options: Any) -> ModuleType:
        importer = (scope or {}).get("__name__", "")
        if threading.get_ident() == ui_thread and importer.startswith(("pyqtgraph", "onnxscope")):
            pause_if_due()
            # pyqtgraph has PySide create every one of its classes, in one statement.
            for package in (QtCore, QtGui, QtWidgets) if module == "pyqtgraph" and module not in sys.modules else ():
                for attribute in dir(package):
                    getattr(package, attribute)
                    pause_if_due()
        return plain_import(module, scope, *arguments, **options)

    builtins.__import__ = pausing_import  # type: ignore[assignment]
    try:
        return importlib.import_module(name)
    finally:
        builtins.__import__ = plain_import
