"""Read-only text in a fixed-width font."""

from PySide6.QtWidgets import QPlainTextEdit

from onnxscope.gui import theme


class CodeView(QPlainTextEdit):
    def __init__(self, name: str, text: str = "", *, wrap: bool = False) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setAccessibleName(name)
        self.setFont(theme.monospace())
        self.setLineWrapMode(self.LineWrapMode.WidgetWidth if wrap else self.LineWrapMode.NoWrap)
        self.setPlainText(text)
