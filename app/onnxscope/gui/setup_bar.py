"""The setup that models load under, and the buttons that start and stop a load."""

from PySide6.QtWidgets import QFrame

from onnxscope.base.text import shorten
from onnxscope.gui.commands import Commands
from onnxscope.gui.setup_pickers import ProviderPicker, RuntimePicker
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import STRETCH, Label, button, link, row


class SetupBar(QFrame):
    def __init__(self, workspace: Workspace, commands: Commands) -> None:
        super().__init__()
        self.setProperty("role", "surface")
        self._workspace = workspace
        self._changes = Label("", "muted")
        self._changes.setMinimumWidth(1)
        self._reset = link("Reset", commands.reset_options, tip="Go back to the default options")
        self.load = button("Load", workspace.load, tip="Load the model in a fresh worker (Ctrl+L)")
        self.stop = button("Stop", commands.stop, tip="End the worker (Esc)")
        self.runtime, self.provider = RuntimePicker(workspace.runtime_list), ProviderPicker(workspace.runtime_list)
        self.runtime.chosen.connect(workspace.use_runtime)
        self.provider.chosen.connect(workspace.use_providers)
        runtime = Label("Runtime", "muted"), self.runtime, Label("Provider", "muted"), self.provider
        options = button("Options…", commands.edit_options)
        items = *runtime, options, self._changes, self._reset, STRETCH, self.load, self.stop
        self.setLayout(row(*items, margin=(14, 8, 12, 8)))
        workspace.changed.connect(self._refresh)

    def _refresh(self) -> None:
        document, changes = self._workspace.current, self._workspace.setup.changes()
        setup = self._workspace.setup
        self.runtime.show_runtime(setup.runtime_in_use)
        self.provider.show_setup(setup.runtime_in_use, setup.providers)
        self._changes.setText(shorten(", ".join(changes), 60))
        self._reset.setVisible(bool(changes))
        self.load.setEnabled(bool(document and document.inspection and not document.busy))
        self.stop.setEnabled(bool(document and document.busy))
