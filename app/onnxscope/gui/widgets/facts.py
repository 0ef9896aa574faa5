"""Labelled lines."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout

from onnxscope.base.text import shorten
from onnxscope.gui.widgets.basics import Label


def facts_layout(facts: Iterable[tuple[str, str]], label_width: int = 0) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(16)
    grid.setVerticalSpacing(6)
    grid.setColumnStretch(1, 1)
    grid.setColumnMinimumWidth(0, label_width)
    for line, (label, value) in enumerate(facts):
        grid.addWidget(Label(shorten(label, 40), "muted"), line, 0, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(Label(shorten(value, 2000), wrap=True), line, 1)
    return grid
