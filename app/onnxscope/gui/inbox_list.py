"""The side list of reports and logs from other machines."""

from PySide6.QtWidgets import QListWidgetItem, QWidget

from onnxscope.base.text import printable
from onnxscope.gui import theme
from onnxscope.gui.commands import Commands
from onnxscope.gui.state.inbox import Inbox, Item
from onnxscope.gui.state.standing import Standing
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row, tooltip
from onnxscope.gui.widgets.side_list import SideList


class InboxList(QWidget):
    def __init__(self, inbox: Inbox, commands: Commands) -> None:
        super().__init__()
        self._inbox = inbox
        self._shown: list[Item] = []
        self.list = SideList("Reports and logs", [commands.actions[name] for name in ("close", "close_all")])
        header = row(Label("From elsewhere", "heading"), STRETCH, button("Paste…", commands.explain_a_log))
        header.setContentsMargins(6, 2, 0, 2)
        self.setLayout(column(header, self.list))
        self.list.chosen.connect(lambda position: inbox.select(self._shown[position]))
        inbox.changed.connect(self._refresh)
        theme.current.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        inbox = self._inbox
        self._shown = [*[inbox.overview] * (len(inbox.items) > 1), *inbox.items]
        self.setVisible(bool(self._shown))
        self.list.blockSignals(True)
        while self.list.count() > len(self._shown):
            self.list.takeItem(self.list.count() - 1)
        for position, item in enumerate(self._shown):
            line, standing = self.list.item(position) or QListWidgetItem(self.list), self._standing(item)
            line.setText(f"{printable(item.name)}\n{printable(standing.word)}")
            line.setIcon(theme.icon(standing.icon, standing.tone))
            line.setToolTip(tooltip(str(item.path or "")))
        self.list.setCurrentRow(self._shown.index(inbox.current) if inbox.current in self._shown else -1)
        self.list.blockSignals(False)

    def _standing(self, item: Item) -> Standing:
        if item is self._inbox.overview:
            machines = self._inbox.machines
            return Standing("note", "accent", f"{sum(entry.failed for entry in machines)} of {len(machines)} failed")
        if item.problem:
            return Standing("error", "bad", "Cannot be opened")
        if not item.machine or item.replaying:
            return Standing("busy", "accent", "Replaying…" if item.replaying else "Reading…")
        word = item.machine.result[:1].upper() + item.machine.result[1:]
        return Standing("crash", "bad", word) if item.machine.failed else Standing("ok", "muted", word)
