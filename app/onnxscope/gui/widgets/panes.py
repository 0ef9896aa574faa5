"""Sharing one area between widgets: side by side, one at a time, or by tabs."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabBar, QWidget

from onnxscope.gui.widgets.basics import named


def stack(*widgets: QWidget) -> QStackedWidget:
    """Widgets of which one is shown at a time."""
    made = QStackedWidget()
    for widget in widgets:
        made.addWidget(widget)
    return made


def splitter(*widgets: QWidget, sizes: Sequence[int], grows: int | None = None, vertical: bool = False) -> QSplitter:
    """Widgets with a handle between them. `grows` is the index of the one that takes the spare room."""
    made = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal, childrenCollapsible=False)
    for widget in widgets:
        made.addWidget(widget)
    if grows is not None:
        made.setStretchFactor(grows, 1)
    made.setSizes(sizes)
    return made


def tab_bar(name: str, titles: Iterable[str] = ()) -> QTabBar:
    """Tabs without pages of their own."""
    bar = named(QTabBar(expanding=False, drawBase=False), name)
    bar.setProperty("role", "flush")
    for title in titles:
        bar.addTab(title)
    return bar
