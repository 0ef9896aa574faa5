"""The side list of open models, each with its state."""

from collections import Counter

from PySide6.QtWidgets import QFrame, QListWidgetItem

from onnxscope.base.text import printable
from onnxscope.base.units import format_size
from onnxscope.gui import theme
from onnxscope.gui.commands import Commands
from onnxscope.gui.imported_list import ImportedList
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.status_badge import badge_of
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row, tooltip
from onnxscope.gui.widgets.side_list import SideList

_ICON_AND_MARGINS, _WIDEST = 72, 300


class ModelList(QFrame):
    def __init__(self, workspace: Workspace, commands: Commands) -> None:
        super().__init__()
        self.setProperty("role", "surface")
        self.setMinimumWidth(200)
        self._workspace = workspace
        self._items: dict[Document, QListWidgetItem] = {}
        self._names: Counter[str] = Counter()
        self.list = SideList("Open models", [commands.actions[name] for name in ("reload", "close", "close_all")])
        self.imported = ImportedList(workspace.imported, commands)
        self.programs = ImportedList(workspace.imported, commands, of_programs=True)
        header = row(Label("Models", "heading"), STRETCH, button("Open…", commands.open_files), margin=(6, 2, 0, 2))
        self.setLayout(column(header, self.list, self.programs, self.imported, margin=8))
        self.list.chosen.connect(self._on_chosen)
        workspace.added.connect(self._on_added)
        workspace.removed.connect(self._on_removed)
        workspace.changed.connect(self._follow_selection)
        theme.current.changed.connect(self._describe_all)

    def _on_added(self, document: Document) -> None:
        self._items[document] = QListWidgetItem(self.list)
        self._items[document].setToolTip(tooltip(str(document.path)))
        self._names[document.path.name] += 1
        document.changed.connect(self._on_document_changed)
        if self._names[document.path.name] == 2:
            self._describe_all()
        self._describe(document)
        # Variants of one model differ only in the middle of their long names.
        needed = self.fontMetrics().horizontalAdvance(document.path.name) + _ICON_AND_MARGINS
        self.setMinimumWidth(max(self.minimumWidth(), min(needed, _WIDEST)))

    def _on_removed(self, document: Document) -> None:
        self._names[document.path.name] -= 1
        self.list.blockSignals(True)
        self.list.takeItem(self.list.row(self._items.pop(document)))
        self.list.blockSignals(False)
        self._follow_selection()

    def _on_document_changed(self) -> None:
        if isinstance(document := self.sender(), Document) and document in self._items:
            self._describe(document)

    def _on_chosen(self, position: int) -> None:
        self._workspace.select(list(self._items)[position])
        self._workspace.imported.select(None)

    def _follow_selection(self) -> None:
        # With no model open, the reports and logs move up.
        self.list.setVisible(bool(self._items) or not self._workspace.imported.items)
        if self._workspace.imported.current:
            self.list.setCurrentRow(-1)
        elif self._workspace.current in self._items:
            self.list.setCurrentItem(self._items[self._workspace.current])

    def _describe_all(self) -> None:
        for document in self._items:
            self._describe(document)

    def _describe(self, document: Document) -> None:
        path, badge = document.path, badge_of(document)
        # Many models are called model.onnx, in a folder that is called onnx.
        folder = path.parent.parent if path.parent.name == "onnx" else path.parent
        # In a Hugging Face cache the folder is a hash, and one above it names the repository.
        owner = next((part.rpartition("--")[2] for part in path.parts if part.startswith("models--")), folder.name)
        name = path.name if self._names[path.name] == 1 else f"{owner}/{path.name}"
        size = f" · {format_size(document.inspection.summary.total_size)}" if document.inspection else ""
        self._items[document].setText(f"{printable(name)}\n{badge.word}{size}")
        self._items[document].setIcon(theme.icon(badge.icon, badge.tone))
