"""The empty window."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from onnxscope.base import settings
from onnxscope.base.files import resource
from onnxscope.base.text import printable, shorten
from onnxscope.gui.commands import Commands
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import STRETCH, IconLabel, Label, button, column, link, panel, row, swap, tooltip

SAMPLES = {
    "healthy.onnx": ("A healthy model", "A small image classifier that loads and runs."),
    "crashes-on-load.onnx": ("A model that crashes", "Valid ONNX that really kills ONNX Runtime."),
}
_RECENT_SHOWN = 5


class Welcome(QWidget):
    def __init__(self, workspace: Workspace, commands: Commands) -> None:
        super().__init__()
        self._workspace = workspace
        title = Label("Drop an ONNX model here", "title")
        about = Label("See what it is and whether it loads. If it crashes ONNX Runtime, this window stays up.", "muted")
        for label in (title, about):
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        openers = (
            button("Open models…", commands.open_files, primary=True),
            button("Open a folder…", commands.open_folder),
            button("Watch a program…", commands.watch_a_program, tip="Your own, in any language"),
            button("Explain a crash log…", commands.explain_a_log, tip="From a phone or any other machine"),
        )
        icon = row(STRETCH, IconLabel("drop", "accent", 48), STRETCH)
        zone = panel(column(icon, title, about, row(STRETCH, *openers, STRETCH), margin=36, gap=14), "dropzone")
        samples = column(Label("Or try a sample", "heading"), gap=2)
        for file, (name, description) in SAMPLES.items():
            samples.addLayout(row(self._link(name, resource("samples", file)), Label(description, "muted"), STRETCH))
        self._recent = QWidget()
        self._centre = column(zone, samples, self._recent, gap=22)
        content = panel(self._centre)
        content.setMinimumWidth(620)
        self.setLayout(column(STRETCH, row(STRETCH, content, STRETCH), STRETCH))

    def showEvent(self, _: QShowEvent) -> None:
        paths = [Path(entry) for entry in settings.load().recent[:_RECENT_SHOWN]]
        lines = [
            row(self._link(path.name, path), Label(shorten(str(path.parent), 56), "muted"), STRETCH) for path in paths
        ]
        recent = panel(column(Label("Recent" if paths else "", "heading"), *lines, gap=2))
        self._recent = swap(self._centre, self._recent, recent)

    def _link(self, text: str, path: Path) -> QWidget:
        made = link(shorten(printable(text), 40).replace("&", "&&"), partial(self._workspace.open, [path]))
        made.setMinimumWidth(170)
        made.setToolTip(tooltip(str(path)))
        return made
