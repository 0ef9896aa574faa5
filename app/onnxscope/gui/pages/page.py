"""The base of every page."""

from PySide6.QtWidgets import QWidget

from onnxscope.gui.state.document import Document


class Page(QWidget):
    """A tab. It is told about the selected model only while it is in front."""

    needs_full_height = False
    """Whether the memory plot and the log should make way for it."""

    @property
    def is_drawn(self) -> bool:
        """Whether nothing is still on its way, so that a screenshot may be taken."""
        return True

    def show_document(self, document: Document) -> None:
        """Called whenever the document changes, so it should rebuild only what has."""
        raise NotImplementedError

    def start(self) -> None:
        """Do what the page's main button does."""
