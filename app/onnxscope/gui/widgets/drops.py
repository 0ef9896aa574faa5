"""Files that are dragged onto a widget."""

from pathlib import Path

from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget


def dropped_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def accept_as_copy(event: QDropEvent) -> None:
    """Accepting a proposed move would have the file manager delete the file."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()


def pass_drops_up(parent: QWidget) -> None:
    """Text boxes and plots swallow drops that are meant for what is around them."""
    for child in parent.findChildren(QWidget):
        if child.acceptDrops() and not child.property("takes_files"):
            child.setAcceptDrops(False)
