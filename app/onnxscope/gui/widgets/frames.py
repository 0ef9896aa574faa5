"""A native backtrace."""

import re
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from onnxscope.gui.widgets.basics import Card, link
from onnxscope.gui.widgets.table import Table
from onnxscope.process.frames import Frame
from onnxscope.report.facts import frame_rows, stack_text

_PYTHON_TAG = re.compile(r"\.cp(ython-)?3\d+[\w-]*")


def frames_card(title: str, frames: Sequence[Frame]) -> Card:
    table = Table(title, ["#", "Module and offset", "Symbol, or a hint"], stretch=2, numbers=[0], most_rows=14)
    table.set_rows([(at, _PYTHON_TAG.sub("", place), hint) for at, place, hint in frame_rows(frames)])
    table.setColumnWidth(1, min(table.columnWidth(1), 300))
    table.select_by_row()
    table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    card = Card(title, table, note="innermost first")
    card.header.addWidget(link("Copy", lambda: QApplication.clipboard().setText(stack_text(frames))))
    return card
