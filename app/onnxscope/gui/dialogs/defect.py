"""An exception in our own code gets a dialog and a report, and the window goes on."""

import sys
import threading
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from onnxscope.base.files import writing
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.dialog import Dialog
from onnxscope.gui.state.jobs import relay
from onnxscope.gui.widgets.basics import STRETCH, Label, button, column, row
from onnxscope.gui.widgets.code import CodeView


def catch_defects(window: QWidget) -> None:
    """From now on, an uncaught exception in any thread opens a dialog over `window`."""

    def show(error: BaseException | None) -> None:
        from onnxscope.report import defect  # Late, for a fast launch.

        # One at a time: a fault in a repaint or a timer comes again and again.
        if error and not window.findChild(DefectDialog):
            description = defect.describe(error)
            DefectDialog(window, description, defect.keep(description)).open()

    hook = relay(window, show)
    sys.excepthook = lambda _kind, error, _traceback: hook(error)
    threading.excepthook = lambda arguments: hook(arguments.exc_value)


class DefectDialog(Dialog):
    def __init__(self, parent: QWidget, description: str, kept: Path | None) -> None:
        super().__init__(parent, "onnxscope hit an error")
        self.description = description
        text = CodeView("Report", description, wrap=True)
        headline = Label("onnxscope hit an error of its own. Your files are untouched.", "heading")
        where = f" It is also kept as {kept}" if kept else ""
        advice = Label(f"You can go on working. Please send us this report.{where}", "muted", wrap=True)
        copy = button("Copy", lambda: QApplication.clipboard().setText(description))
        buttons = row(copy, button("Save…", self._ask_where), STRETCH, button("Go on", self.accept, primary=True))
        self.setLayout(column(headline, advice, text, buttons, margin=18))
        self.resize(760, 460)

    def _ask_where(self) -> None:
        prompts.ask_where_to_save(self, "Save the report", "onnxscope-error.txt", "Text (*.txt)", self._save)

    def _save(self, path: Path) -> None:
        content = self.description.encode()

        def write() -> None:
            with writing(path) as file:
                file.write(content)

        prompts.start_job(self, write, lambda _: self.accept())
