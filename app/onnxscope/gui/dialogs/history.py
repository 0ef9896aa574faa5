"""Past outcomes, from this launch and earlier ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QWidget

from onnxscope.api import reports
from onnxscope.gui import theme
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.details import DetailsDialog
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.dialogs.export import ExportDialog
from onnxscope.gui.state.status_badge import BY_STATUS
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row
from onnxscope.gui.widgets.table import Table


class HistoryDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "History")
        self._all: list[reports.Entry] = []
        self._entries: list[reports.Entry] = []
        headers = ["When", "Outcome", "Signature", "Model", "Verdict"]
        self.table = Table("Past outcomes", headers, stretch=4, most_rows=None)
        self.table.select_by_row(single=True)
        self.group = QCheckBox("&Group repeats of a crash")
        self.group.setChecked(True)
        self.group.toggled.connect(lambda: self._list(self._all))
        self._note = Label("Reading the history…", "muted")
        self.details = button("Details", lambda: self._open(lambda report, _: DetailsDialog(self, report)))
        self.export = button("Export report…", lambda: self._open(partial(ExportDialog, self)), primary=True)
        self.table.activated.connect(self.details.click)
        buttons = row(self.group, self._note, STRETCH, button("Close", self.reject), self.details, self.export)
        self.setLayout(column(self.table, buttons, margin=18, gap=12))
        self.resize(1100, 480)
        prompts.start_job(self, reports.entries, self._list)

    def _list(self, entries: list[reports.Entry]) -> None:
        self._all = entries
        self._entries = entries = reports.grouped(entries) if self.group.isChecked() else entries
        self.table.set_rows([_cells(entry) for entry in entries])
        for position, entry in enumerate(entries):
            badge = BY_STATUS[entry.status]
            self.table.set_icon(position, 1, theme.icon(badge.icon, badge.tone))
        self.table.selectRow(0)
        kept = f"The last {reports.KEPT_OF_EACH_KIND} failures and as many other outcomes are kept."
        self._note.setText(kept if entries else "Nothing yet. Each load and run is added here.")
        self.details.setEnabled(bool(entries))
        self.export.setEnabled(bool(entries))

    def _open(self, dialog: Callable[..., Any]) -> None:
        if (position := self.table.currentIndex().row()) >= 0:
            entry = self._entries[position]
            prompts.start_job(self, lambda: reports.recall(entry), lambda kept: dialog(*kept).open())


def _cells(entry: reports.Entry) -> list[str]:
    when = f"{entry.created.astimezone():%Y-%m-%d %H:%M}"
    return [when, BY_STATUS[entry.status].word, entry.group, entry.model, entry.headline]
