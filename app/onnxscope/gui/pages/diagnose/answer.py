"""What a diagnosis offers: workarounds to apply, the guilty nodes, and models to save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFrame, QLayout, QWidget

from onnxscope.base.files import check_destination, copy_file
from onnxscope.base.text import printable, shorten
from onnxscope.diagnose.releases import OFFER
from onnxscope.diagnose.result import Diagnosis, Workaround
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.snippets import SnippetsDialog
from onnxscope.gui.state.diagnosing import Diagnosing
from onnxscope.gui.state.tasks import in_background
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, Card, Label, button, column, link, row

_MOST_LINKS = 8


class Answer(QFrame):
    def __init__(self, found: Diagnosis, state: Diagnosing, workspace: Workspace) -> None:
        super().__init__()
        self._found, self._state, self._workspace = found, state, workspace
        inspection = state.runner.document.inspection
        graphs = inspection.model.all_graphs() if inspection and found.nodes else ()
        self._operators = {
            node.label: node.op_type for graph in graphs for node in graph.nodes if node.label in found.nodes
        }
        sections: dict[str, list[QLayout]] = {
            "Tried, and works": [self._workaround(entry) for entry in found.workarounds],
            "Nodes": [self._node(label) for label in found.nodes[:_MOST_LINKS]],
            "To report it": self._for_a_maintainer(),
            "Not known": [column(Label(words, wrap=True)) for words in found.unknowns],
        }
        cards = {title: Card(title, *rows) for title, rows in sections.items() if rows}
        if len(found.workarounds) > 1:
            cards["Tried, and works"].note.setText("cheapest first")
        nothing = "Workarounds appear here as they are found." if state.running else "There is nothing to work around."
        shown: list[QWidget] = [*cards.values()] or [
            Label(nothing if state.running or found.status == "ok" else "", "muted")
        ]
        self.setLayout(column(*shown, STRETCH, margin=MARGIN, gap=MARGIN))

    @staticmethod
    def fingerprint(found: Diagnosis) -> object:
        """While this stays the same, so does what is shown of a search in progress."""
        return found.workarounds, found.unknowns

    def _workaround(self, entry: Workaround) -> QLayout:
        words = column(Label(entry.description, wrap=True), gap=1)
        if entry.cost:
            words.addWidget(Label(entry.cost, "muted", wrap=True))
        line = row()
        line.setContentsMargins(0, 4, 0, 4)
        line.addLayout(words, 1)
        if entry.setup and not self._state.running:
            code = button("Code…", lambda: SnippetsDialog(self.window(), entry, self._found).open())
            apply = button("Save…" if entry.model else "Apply", partial(self._apply, entry))
            apply.setToolTip("Save that model and open it" if entry.model else "Load the model this way")
            apply.setMinimumWidth(code.sizeHint().width())
            for action in (code, apply):
                action.setAccessibleDescription(entry.description)
                line.addWidget(action)
        return line

    def _node(self, label: str) -> QLayout:
        text = printable(shorten(label, 60)).replace("&", "&&")
        note = Label(
            self._operators.get(label, "") + ", which holds the fault" * (label in self._found.inside), "muted"
        )
        return row(
            link(text, partial(self._workspace.show_node, label, self._found.nodes), tip="Show it in the graph"),
            note,
            STRETCH,
        )

    def _for_a_maintainer(self) -> list[QLayout]:
        found = self._found
        if self._state.running or not found.failure_rate[0]:
            return []
        files = {"Save minimal model…": found.minimal_model, "Save it anonymized…": found.anonymized_model}
        savers = [button(text, partial(self._save, Path(path))) for text, path in files.items() if path]
        search = link("Find the release where it begins or ends", lambda: self._state.start(find_release=True))
        return [row(*savers, STRETCH), column(row(search, STRETCH), Label(OFFER, "muted", wrap=True), gap=0)]

    def _apply(self, entry: Workaround) -> None:
        workspace, setup = self._workspace, entry.setup
        assert setup

        def open_saved(path: Path) -> None:
            workspace.setup = setup
            workspace.open([path])

        if entry.model:
            self._save(Path(entry.model), open_saved)
        else:
            workspace.configure(setup, workspace.limits)

    def _save(self, source: Path, then: Callable[[Path], None] = lambda _: None) -> None:
        window, document = self.window(), self._state.runner.document
        protected = list(document.stamps)

        def copy(destination: Path) -> Path:
            inputs = (source.with_suffix(".npz"), destination.with_suffix(".inputs.npz"))
            for old, new in [(source, destination), *[inputs] * inputs[0].exists()]:
                check_destination(new, *protected)
                copy_file(old, new)
            return destination

        def chosen(destination: Path) -> None:
            in_background(partial(copy, destination), then, partial(prompts.refuse, window))

        prompts.ask_where_to_save(window, "Save the model", source.name, "ONNX (*.onnx)", chosen)
