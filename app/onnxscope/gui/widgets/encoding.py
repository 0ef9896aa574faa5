"""Choosing the encoding of a text file."""

from PySide6.QtWidgets import QComboBox

from onnxscope.gui.widgets.basics import named

_OFFERED = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "gb18030", "big5", "cp932", "euc-jp", "cp949")


def encoding_box(encoding: str | None = None) -> QComboBox:
    """Offers the common encodings, and takes any other that is typed. Empty text stands for detecting it."""
    box = named(QComboBox(editable=True, minimumContentsLength=11), "Encoding")
    box.addItems(["", *_OFFERED])
    box.setCurrentText(encoding or "")
    if editor := box.lineEdit():
        editor.setPlaceholderText("Detect encoding")
    return box
