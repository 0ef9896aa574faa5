"""`--screenshot`: save the window once it shows its subject, then exit."""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QBuffer, QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.window import MainWindow

# A picture of a verdict is worth a wait, but not for a load that hangs.
_PATIENCE_WITH_A_LOAD = 20


class Screenshot(QObject):
    def __init__(self, window: MainWindow, workspace: Workspace, destination: Path) -> None:
        super().__init__(window)
        self._window, self._workspace, self._destination = window, workspace, destination
        self._problems: list[UserError] = []
        self._deadline = time.monotonic() + _PATIENCE_WITH_A_LOAD
        workspace.refused.connect(self._problems.append)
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
        # Nested layouts settle one level at each turn of the event loop.
        for _ in range(4):
            QApplication.processEvents()
        self._save()
        for problem in self._problems:
            print(f"onnxscope: {problem}", file=sys.stderr)
        self._window.close()
        QApplication.exit(2 if self._problems else 0)

    def _save(self) -> None:
        image = QBuffer()
        self._window.grab().save(image, "PNG", 89)
        try:
            with writing(self._destination) as file:
                file.write(image.data().data())
        except UserError as error:
            self._problems.append(error)
