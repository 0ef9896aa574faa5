"""A box for a crash log from another machine."""

from collections.abc import Callable

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row
from onnxscope.gui.widgets.code import CodeView
from onnxscope.gui.widgets.drops import accept_as_copy

_WHAT = (
    "Paste a logcat, a tombstone, a Crashlytics or Sentry trace, an Apple crash file, a backtrace, a Windows event, an "
    "ONNX Runtime log, or just an exit code. Or drop its file here. Nothing is sent anywhere."
)


class PasteDialog(Dialog):
    def __init__(self, parent: QWidget, explain: Callable[[str], object], take: Callable[[QMimeData], object]) -> None:
        super().__init__(parent, "Explain a crash")
        self.text = CodeView("The log")
        self.text.setReadOnly(False)
        self.text.setAcceptDrops(False)  # It would show a file's address.
        self.setAcceptDrops(True)
        self._take = take
        self.text.setPlaceholderText("such as -1073741819")
        self.confirm = button("Explain", self.accept, primary=True)
        self.confirm.setShortcut("Ctrl+Return")
        self.confirm.setEnabled(False)
        self.text.textChanged.connect(lambda: self.confirm.setEnabled(not self.text.document().isEmpty()))
        self.accepted.connect(lambda: explain(self.text.toPlainText()))
        actions = row(STRETCH, button("Cancel", self.reject), self.confirm)
        self.setLayout(column(Label(_WHAT, wrap=True), self.text, actions, margin=18, gap=10))
        self.text.setFocus()
        self.resize(820, 460)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.reject()
        self._take(event.mimeData())
