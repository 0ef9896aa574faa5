"""Shows whichever report or log is selected."""

from PySide6.QtWidgets import QWidget

from onnxscope.explain.result import Explanation
from onnxscope.gui.elsewhere.log import LogPage
from onnxscope.gui.elsewhere.machines import MachinesPage
from onnxscope.gui.elsewhere.report import ReportPage
from onnxscope.gui.pages.page import Page
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.inbox import Item
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import column, pass_drops_up, swap
from onnxscope.gui.widgets.empty import EmptyState


class ElsewherePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._inbox = workspace, workspace.inbox
        self.content = QWidget()
        self._subject: object = None
        self._layout = column(self.content)
        self.setLayout(self._layout)
        workspace.changed.connect(self._refresh)
        self._refresh()

    @property
    def is_drawn(self) -> bool:
        plot_is_drawn = not isinstance(self.content, ReportPage) or self.content.monitor.is_drawn
        return plot_is_drawn and all(item.is_read for item in self._inbox.items)

    def show_document(self, document: Document) -> None:
        self._refresh()

    def _refresh(self) -> None:
        item, document = self._inbox.current, self._workspace.current
        subject: object = item and (item, item.is_read)
        if item is self._inbox.overview:
            subject = self._inbox.machines
        elif item and isinstance(item.told, Explanation):
            subject = item, id(document and document.inspection and document.inspection.model)
        if subject != self._subject:
            self._subject = subject
            self.content = swap(self._layout, self.content, self._content_for(item) if item else QWidget())
            pass_drops_up(self.content)
        elif isinstance(self.content, ReportPage):
            self.content.show_replay()

    def _content_for(self, item: Item) -> QWidget:
        if item is self._inbox.overview:
            return MachinesPage(self._inbox)
        if isinstance(item.told, Explanation):
            return LogPage(item.told, self._workspace)
        if item.told:
            return ReportPage(item, item.told, self._workspace)
        empty = EmptyState("busy", f"Reading {item.name}…")
        if item.problem:
            empty.say("error", item.problem.problem, item.problem.advice, "bad")
        return empty
