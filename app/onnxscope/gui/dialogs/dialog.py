from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QPushButton, QWidget
from shiboken6 import isValid

from onnxscope.base.errors import UserError
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.state.tasks import in_background, while_alive

T = TypeVar("T")


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter presses the button that has the focus, whichever is the default."""
        focused = self.focusWidget()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QPushButton):
            focused.click()
        else:
            super().keyPressEvent(event)

    def work(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[UserError], object] | None = None,
    ) -> None:
        """Work in the background. The result is dropped if the dialog has closed, but a failure never is."""
        owner = self.parentWidget()

        def report(error: UserError) -> None:
            if failed and isValid(self):
                failed(error)
            elif owner and isValid(owner):
                prompts.refuse(self if isValid(self) else owner, error)

        in_background(work, while_alive(self, done), report)
