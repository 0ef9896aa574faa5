"""`--screenshot`: save the window once it shows its subject, then exit."""

import struct
import sys
import time
import zlib
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.window import MainWindow

# A picture of a verdict is worth a wait, but not for a load that hangs.
_LOAD_WAIT_SECONDS = 20


class Screenshot(QObject):
    def __init__(self, window: MainWindow, workspace: Workspace, destination: Path) -> None:
        super().__init__(window)
        self._window, self._workspace, self._destination = window, workspace, destination
        self._problems: list[UserError] = []
        self._deadline = time.monotonic() + _LOAD_WAIT_SECONDS
        sys.excepthook = _exit_on_defect
        workspace.open_failed.connect(self._problems.append)
        # Only the picture is painted, not also the screen before it.
        window.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        self._timer = QTimer(self, interval=2)
        self._timer.timeout.connect(self._take_when_ready)
        self._timer.start()

    def _take_when_ready(self) -> None:
        document = self._workspace.current
        loading = document is not None and document.busy and time.monotonic() < self._deadline
        if loading or not self._window.is_drawn:
            return
        self._timer.stop()
        if document and document.problem:
            self._problems.append(document.problem)
        self._problems += [item.problem for item in self._workspace.imported.items if item.problem]
        # Nested layouts settle one level at each turn of the event loop.
        for _ in range(4):
            QApplication.sendPostedEvents()
        self._save()
        for problem in self._problems:
            print(f"onnxscope: {problem}", file=sys.stderr)
        self._window.close()
        QApplication.exit(2 if self._problems else 0)

    def _save(self) -> None:
        try:
            with writing(self._destination, durable=False) as file:
                file.write(_png(self._window.grab().toImage()))
        except UserError as error:
            self._problems.append(error)


def _exit_on_defect(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """The picture would otherwise be waited for for ever."""
    sys.__excepthook__(kind, error, trace)
    QApplication.exit(70)


def _png(image: QImage) -> bytes:
    """Qt's encoder tries every filter on every row, which is a tenth of the whole launch."""
    image = image.convertToFormat(QImage.Format.Format_RGB888)
    pixels, stride, width = image.constBits(), image.bytesPerLine(), image.width()
    rows = b"".join(
        part for y in range(image.height()) for part in (b"\0", pixels[y * stride : y * stride + 3 * width])
    )
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, image.height(), 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows, 1),
        b"IEND",
    )
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
