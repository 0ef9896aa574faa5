"""A box for a crash log from another machine."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row
from onnxscope.gui.widgets.code import CodeView

_WHAT = (
    "Paste a logcat, a tombstone, a Crashlytics or Sentry trace, an Apple crash file, a backtrace, a Windows event, an "
    "ONNX Runtime log, or just an exit code. A file can be dropped on the window. Nothing is sent anywhere."
)


class PasteDialog(Dialog):
    def __init__(self, parent: QWidget, explain: Callable[[str], object]) -> None:
        super().__init__(parent, "Explain a crash")
        self.text = CodeView("The log")
        self.text.setReadOnly(False)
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
