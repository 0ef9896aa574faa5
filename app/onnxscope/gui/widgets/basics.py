"""Labels, buttons and layouts, made one way everywhere."""

import html
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from onnxscope.base.text import printable, shorten
from onnxscope.gui import theme

GAP = 8
MARGIN = 12
STRETCH = None
W = TypeVar("W", bound=QWidget)
Margin = int | tuple[int, int, int, int]
"""The same on all sides, or left, top, right and bottom."""


class Grow(NamedTuple):
    """Marks the item of a `row` or a `column` that takes the spare room."""

    item: QWidget | QLayout


Item = QWidget | QLayout | Grow | None


class Label(QLabel):
    """Selectable plain text. A model's names must never be taken for markup."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        if wrap:
            # A long name without spaces must not widen the window.
            policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            policy.setHeightForWidth(True)
            self.setSizePolicy(policy)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(printable(text))

    def show_text(self, text: str) -> None:
        """Set the text, and take no room without one."""
        self.setText(text)
        self.setVisible(bool(text))


class IconLabel(QWidget):
    def __init__(self, name: str = "idle", tone: str = "muted", size: int = 16) -> None:
        super().__init__()
        self.setFixedSize(QSize(size, size))
        self.set_icon(name, tone)

    def set_icon(self, name: str, tone: str) -> None:
        self._name, self._tone = name, tone
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            theme.icon(self._name, self._tone).paint(painter, self.rect())


class Card(QFrame):
    """A titled box. `note` stands beside the title."""

    def __init__(self, title: str, *content: Item, note: str = "") -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.title, self.note = Label(title, "heading"), Label(note, "muted")
        self.header = row(self.title, self.note, STRETCH)
        self.body = column(self.header, *content, gap=6)
        self.setLayout(column(self.body, STRETCH, margin=MARGIN, gap=0))


def button(text: str, on_click: Callable[[], object], *, primary: bool = False, tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", "primary" if primary else "")
    made.setAutoDefault(False)
    made.setToolTip(tip)
    made.clicked.connect(lambda: on_click())
    return made


def link(text: str, on_click: Callable[[], object], *, tip: str = "") -> QPushButton:
    made = button(text, on_click, tip=tip)
    made.setProperty("role", "link")
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    return made


def menu_button(text: str) -> tuple[QPushButton, QMenu]:
    """A button, and the empty menu that it opens."""
    made = QPushButton(text)
    made.setProperty("role", "menu")
    menu = QMenu(made)
    made.setMenu(menu)
    return made, menu


def named(widget: W, name: str) -> W:
    """Give a control without a label the name that a screen reader says."""
    widget.setAccessibleName(name)
    return widget


def ignoring_wheel(widget: W) -> W:
    """For a control in a scrolling list: the wheel scrolls the list, and does not change the control."""
    widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    widget.installEventFilter(_WheelGuard(widget))
    return widget


class _WheelGuard(QObject):
    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if is_wheel := event.type() == QEvent.Type.Wheel:
            event.ignore()
        return is_wheel


def row(*items: Item, margin: Margin = 0, gap: int = GAP) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, margin, gap)


def column(*items: Item, margin: Margin = 0, gap: int = GAP) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, margin, gap)


def panel(layout: QLayout, role: str = "") -> QFrame:
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def scrolling(name: str, content: QWidget | None = None) -> QScrollArea:
    area = named(QScrollArea(widgetResizable=True), name)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    if content:
        area.setWidget(content)
    return area


def card_columns(main: Sequence[QWidget], side: Sequence[QWidget]) -> QScrollArea:
    layout = row(margin=MARGIN, gap=MARGIN)
    for cards, share in ((main, 3), (side, 2)):
        layout.addLayout(column(*cards, STRETCH, gap=MARGIN), share if cards else 0)
    return scrolling("Details", panel(layout))


def swap(layout: QLayout, old: QWidget, new: W) -> W:
    layout.replaceWidget(old, new)
    old.hide()
    old.deleteLater()
    new.show()
    return new


def restyle(widget: QWidget, name: str, value: str) -> None:
    """Set a property that the style sheet selects on."""
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so plain text has to be escaped into some."""
    return f"<p style='white-space:pre-wrap'>{html.escape(printable(shorten(text, 1500)))}</p>" if text else ""


def _fill(layout: QBoxLayout, items: tuple[Item, ...], margin: Margin, gap: int) -> QBoxLayout:
    layout.setContentsMargins(*((margin,) * 4 if isinstance(margin, int) else margin))
    layout.setSpacing(gap)
    for entry in items:
        item, stretch = (entry.item, 1) if isinstance(entry, Grow) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout
