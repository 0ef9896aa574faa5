"""Work off the UI thread, with its result handed back on it."""

import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from onnxscope.base.errors import CancelledError, UserError

T = TypeVar("T")


class _Relay(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], object]) -> None:
        function()


_relay = _Relay()


def on_ui_thread(function: Callable[[], object]) -> None:
    _relay.posted.emit(function)


def _ignore(_: Any) -> None:
    pass


def in_background(
    work: Callable[[], T],
    done: Callable[[T], object] = _ignore,
    failed: Callable[[UserError], object] = _ignore,
) -> None:
    threading.Thread(target=_perform, args=(work, done, failed), daemon=True).start()


def while_alive(owner: QObject, handle: Callable[[T], object]) -> Callable[[T], object]:
    """For a result that is of no use once its widget is gone."""
    return lambda result: handle(result) if isValid(owner) else None


class Lane:
    """Does its work one piece at a time, in order."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def submit(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] = _ignore,
        failed: Callable[[UserError], object] = _ignore,
    ) -> None:
        self._queue.put((work, done, failed))

    def finish(self, seconds: float) -> None:
        self._queue.put(None)
        self._thread.join(seconds)

    def _serve(self) -> None:
        while task := self._queue.get():
            _perform(*task)
            del task  # Or an idle lane would hold on to a closed model.


def _perform(work: Callable[[], T], done: Callable[[T], object], failed: Callable[[UserError], object]) -> None:
    try:
        result = work()
    except CancelledError:
        return
    except UserError as error:
        refusal = error
        on_ui_thread(lambda: failed(refusal))
    except Exception as error:
        defect = error
        on_ui_thread(lambda: _fail_and_raise(failed, defect))
    else:
        on_ui_thread(lambda: done(result))


def _fail_and_raise(failed: Callable[[UserError], object], defect: Exception) -> None:
    """The caller leaves its busy state first; then the exception gets its dialog."""
    failed(UserError("onnxscope hit an error of its own.", "Please send us its report."))
    raise defect
