"""The Diagnose page: the answer, what to do, and every trial behind it."""

import shutil
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt

from onnxscope.base.files import check_destination, reading, writing
from onnxscope.diagnose.releases import OFFER
from onnxscope.diagnose.result import Diagnosis
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.dialogs.export import ExportDialog
from onnxscope.gui.pages.page import Page
from onnxscope.gui.state.diagnosing import Diagnosing
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.tasks import in_background
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, Label, button, column, panel, restyle, row
from onnxscope.gui.widgets.empty import EmptyState
from onnxscope.gui.widgets.table import Table

_HOW = (
    "It repeats the failure on the inputs of the Run page, changes one thing at a time, names the optimizer and the "
    "nodes, shrinks the model and tries to repair it. Your file is not touched."
)
_FILES = {
    "minimal_model": "Save minimal model…",
    "anonymized_model": "Save it anonymized…",
    "repaired_model": "Save repaired model…",
}


class DiagnosePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.state: Diagnosing | None = None
        self._shown: Diagnosis | None = None
        self.diagnose = button("Diagnose", self.start, primary=True)
        self._node = button("Show node", self._show_node)
        self._savers = {field: button(text, partial(self._ask_where, field)) for field, text in _FILES.items()}
        self._release = button("Find the release (up to 300 MB to download)", self._find_release, tip=OFFER)
        self._release.setProperty("role", "link")
        self._report = button("Report…", self._export)
        self.summary, self.cures, self._unknowns = (
            Label("", "heading", wrap=True),
            Label(wrap=True),
            Label("", "muted", wrap=True),
        )
        self.evidence = Table("Trials", ["Step", "Change", "Result", "What happened"], stretch=3, most_rows=None)
        self.evidence.setTextElideMode(Qt.TextElideMode.ElideRight)
        self._empty = EmptyState("play", "Press Diagnose", _HOW)
        bar = row(self.diagnose, self._node, STRETCH, *self._savers.values(), self._report)
        layout = column(bar, self.summary, self.cures, self._unknowns, row(self._release, STRETCH), margin=MARGIN)
        layout.addWidget(self.evidence, 1)
        layout.addWidget(self._empty, 1)
        self.setLayout(column(panel(layout, "surface")))

    @property
    def wants_the_height(self) -> bool:
        return True

    def show_document(self, document: Document) -> None:
        runner = self._workspace.runner_of(document)
        self.state = runner.findChild(Diagnosing) or Diagnosing(runner, self._workspace)
        self.state.changed.connect(self._refresh, Qt.ConnectionType.UniqueConnection)
        self._refresh()

    def start(self) -> None:
        if self.state:
            self.state.start()

    def _refresh(self) -> None:
        state = self.state
        if not state or state.runner.document is not self._workspace.current:
            return
        found, runner = state.diagnosis, state.runner
        self.diagnose.setEnabled(not (runner.document.busy or runner.preparing))
        done = found if not state.running else None
        self._node.setVisible(bool(done and done.nodes))
        self._release.setVisible(bool(done and done.failure_rate[0]))
        self._report.setVisible(bool(done and state.report))
        for field, saver in self._savers.items():
            saver.setVisible(bool(done and getattr(done, field)))
        problem = state.problem or next(iter(runner.preview.problems.values() if runner.preview else ()), None)
        self.summary.show_text(
            f"Trial {len(found.evidence) + 1 if found else 1}…"
            if state.running
            else str(problem or (found.summary if found else ""))
        )
        restyle(self.summary, "role", "bad" if problem else "heading")
        self.cures.show_text(
            "\n".join(f"Tried, and works: {entry.description}" for entry in found.workarounds) if found else ""
        )
        self._unknowns.show_text("\n".join(found.unknowns) if found else "")
        self.evidence.setVisible(found is not None)
        self._empty.setVisible(found is None)
        if found and found is not self._shown:
            self._shown = found
            self.evidence.set_rows(
                [(entry.step, entry.change, entry.effect, entry.message) for entry in found.evidence]
            )
            if state.running:
                self.evidence.scrollToBottom()

    def _find_release(self) -> None:
        if self.state:
            self.state.start(find_release=True)

    def _show_node(self) -> None:
        if self.state and self.state.diagnosis:
            self._workspace.show_node(self.state.diagnosis.nodes[-1])

    def _export(self) -> None:
        if self.state and self.state.report:
            ExportDialog(self, self.state.report, self.state.supplied).open()

    def _ask_where(self, field: str) -> None:
        assert self.state
        source = Path(getattr(self.state.diagnosis, field))
        prompts.ask_where_to_save(self, "Save the model", source.name, "ONNX (*.onnx)", partial(self._copy, source))

    def _copy(self, source: Path, destination: Path) -> None:
        assert self.state
        protected = list(self.state.runner.document.stamps)

        def copy() -> None:
            for old, new in (
                (source, destination),
                (source.with_suffix(".npz"), destination.with_suffix(".inputs.npz")),
            ):
                if old.exists():
                    check_destination(new, *protected)
                    with reading(old) as reader, writing(new) as writer:
                        shutil.copyfileobj(reader, writer)

        in_background(copy, failed=lambda error: prompts.refuse(self, error))
