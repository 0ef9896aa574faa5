"""A list at the side of the window, of things with a name and a state."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QListWidget


class SideList(QListWidget):
    chosen = Signal(int)
    """Unlike the current row, the selection does not change when Tab passes through."""

    def __init__(self, name: str, menu: Sequence[QAction]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setIconSize(QSize(18, 18))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addActions(menu)
        self.itemSelectionChanged.connect(self._emit_chosen)

    def _emit_chosen(self) -> None:
        for item in self.selectedItems():
            self.chosen.emit(self.row(item))
