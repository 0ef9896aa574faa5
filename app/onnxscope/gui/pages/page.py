"""The base of every page."""

from PySide6.QtWidgets import QWidget

from onnxscope.gui.state.document import Document


class Page(QWidget):
    """A tab. It is told about the selected model only while it is in front."""

    @property
    def is_drawn(self) -> bool:
        return True

    @property
    def needs_full_height(self) -> bool:
        """Whether the memory plot and the log should make way for it."""
        return False

    def show_document(self, document: Document) -> None:
        """Called whenever the document changes, so it should rebuild only what has."""
        raise NotImplementedError

    def start(self) -> None:
        """Do what the page's main button does."""
