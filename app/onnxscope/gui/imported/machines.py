"""The table of machines."""

from PySide6.QtWidgets import QApplication, QWidget

from onnxscope.gui import theme
from onnxscope.gui.state.imported_items import ImportedItems
from onnxscope.gui.state.status_badge import StatusBadge
from onnxscope.gui.widgets.basics import MARGIN, Grow, button, column, panel
from onnxscope.gui.widgets.notice import Notice
from onnxscope.gui.widgets.table import Table
from onnxscope.report.machines import HEADERS, as_markdown, what_the_failing_share

_WIDEST_COLUMN = 190


class MachinesPage(QWidget):
    def __init__(self, imported: ImportedItems) -> None:
        super().__init__()
        items, machines = [item for item in imported.items if item.machine], imported.machines
        headline, *more = what_the_failing_share(machines)
        copy = button("Copy as Markdown", lambda: QApplication.clipboard().setText(as_markdown(machines)))
        self.verdict = Notice(copy)
        self.verdict.show_message(StatusBadge("note", "accent"), headline, " ".join(more))
        self.table = Table("Machines", HEADERS, stretch=HEADERS.index("Features"), most_rows=None)
        self.table.set_rows([machine.cells() for machine in machines])
        self.table.select_by_row()
        for position, machine in enumerate(machines):
            self.table.set_icon(position, 1, theme.icon("crash", "bad") if machine.failed else theme.icon("ok", "good"))
        for position in range(len(HEADERS)):
            self.table.setColumnWidth(position, min(self.table.columnWidth(position), _WIDEST_COLUMN))
        self.table.activated.connect(lambda index: imported.select(items[index.row()]))
        self.setLayout(column(self.verdict, Grow(panel(column(self.table, margin=MARGIN), "surface")), gap=0))
