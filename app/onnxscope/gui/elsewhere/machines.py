"""The table of machines."""

from PySide6.QtWidgets import QApplication, QWidget

from onnxscope.gui import theme
from onnxscope.gui.banner import Notice
from onnxscope.gui.state.inbox import Inbox
from onnxscope.gui.state.standing import Standing
from onnxscope.gui.widgets.basics import MARGIN, button, column, panel
from onnxscope.gui.widgets.table import Table
from onnxscope.report.machines import HEADERS, as_markdown, what_the_failing_share

_WIDEST_COLUMN = 190


class MachinesPage(QWidget):
    def __init__(self, inbox: Inbox) -> None:
        super().__init__()
        items, machines = [item for item in inbox.items if item.machine], inbox.machines
        headline, *more = what_the_failing_share(machines)
        copy = button("Copy as Markdown", lambda: QApplication.clipboard().setText(as_markdown(machines)))
        self.verdict = Notice(copy)
        self.verdict.say(Standing("note", "accent", ""), headline, " ".join(more))
        self.table = Table("Machines", HEADERS, stretch=HEADERS.index("Features"), most_rows=None)
        self.table.set_rows([machine.cells() for machine in machines])
        self.table.setSelectionBehavior(Table.SelectionBehavior.SelectRows)
        for position, machine in enumerate(machines):
            self.table.set_icon(position, 1, theme.icon("crash", "bad") if machine.failed else theme.icon("ok", "good"))
        for position in range(len(HEADERS)):
            self.table.setColumnWidth(position, min(self.table.columnWidth(position), _WIDEST_COLUMN))
        self.table.activated.connect(lambda index: inbox.select(items[index.row()]))
        layout = column(self.verdict, gap=0)
        layout.addWidget(panel(column(self.table, margin=MARGIN), "surface"), 1)
        self.setLayout(layout)
