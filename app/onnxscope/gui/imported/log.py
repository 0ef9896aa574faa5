"""A crash log, explained."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget
from shiboken6 import isValid

from onnxscope.base.errors import UserError
from onnxscope.base.text import printable
from onnxscope.explain.model_check import Offer, check_model, held_against_log, save_rewrite
from onnxscope.explain.result import Explanation
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.report_cards import facts_card
from onnxscope.gui.state.jobs import Job, Schedule
from onnxscope.gui.state.status_badge import WHY_WAITING, StatusBadge
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import STRETCH, Card, Grow, Label, button, card_columns, column, link, row
from onnxscope.gui.widgets.code import CodeView
from onnxscope.gui.widgets.frames import frames_card
from onnxscope.gui.widgets.notice import Notice
from onnxscope.model.graph import Model
from onnxscope.report.facts import log_facts


class LogPage(QWidget):
    def __init__(self, content: Explanation, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.verdict = Notice()
        badge = StatusBadge("crash", "bad") if content.failed else StatusBadge("note", "muted")
        self.verdict.show_message(badge, content.headline, content.summary.removeprefix(content.headline).strip())
        self._model_card = Card("Your model")
        self._model_card.hide()

        steps = (_bullet(step) for step in content.advice)
        main: list[QWidget] = [Card("What to try", *steps)] if content.advice else []
        main.append(self._model_card)
        if content.frames:
            main.append(frames_card("Native backtrace", content.frames))
        side: list[QWidget] = [facts_card("From the log", log_facts(content))] if log_facts(content) else []
        for fault in content.known_faults:
            title, cause = Label(fault.title, "heading", wrap=True), Label(fault.cause, wrap=True)
            source = Label(fault.source, "muted", wrap=True)
            side.append(Card("Known fault", title, cause, source, note=f"a {fault.confidence} match"))
        if content.excerpt:
            excerpt = CodeView("The lines that were read", printable(content.excerpt))
            excerpt.setMinimumHeight(200)
            main.append(Card("The lines that were read", excerpt))
        self.setLayout(column(self.verdict, Grow(card_columns(main, side)), gap=0))
        if (document := workspace.current) and document.inspection:
            model = document.inspection.model
            for finding in held_against_log(content, model):
                self._model_card.body.addWidget(Label(finding, wrap=True))
                self._model_card.show()
            prompts.start_job(self, lambda: check_model(content, model), partial(self._offer, model))
        elif content.architecture == "arm" and content.failed:
            self._model_card.body.addWidget(Label("Open the model too, to check it for a known trigger.", wrap=True))
            self._model_card.show()

    def _offer(self, model: Model, offers: tuple[Offer, ...]) -> None:
        self._model_card.note.setText(model.path.name)
        for offer in offers:
            self._model_card.show()
            self._model_card.body.addWidget(Label(offer.finding, wrap=True))
            self._model_card.body.addLayout(self._actions(offer, model))

    def _actions(self, offer: Offer, model: Model) -> QLayout:
        saved, window, processes = Label("", "good", wrap=True), self.window(), self._workspace.processes

        def save(path: Path) -> None:
            def finish(error: UserError | None) -> None:
                if error:
                    prompts.show_error(window, error)
                if isValid(saved):
                    saved.setText("" if error else f"Saved {path.name}")

            # Shape inference runs in a child. The window owns the job, so that it outlives this page.
            job = Job(window, lambda job: save_rewrite(offer, model, path, job.stop), finish)
            processes.submit(job, Schedule.RESTARTABLE)
            saved.setText(WHY_WAITING if processes.is_waiting(job) else "Saving…")

        def ask() -> None:
            prompts.ask_where_to_save(window, "Save the model", offer.file_name, "ONNX (*.onnx)", save)

        buttons = [button(f"{offer.action}…", ask)]
        if offer.nodes:
            buttons.append(link("Show node", partial(self._workspace.show_node, offer.nodes[0])))
        return column(row(*buttons, STRETCH), saved, gap=2)


def _bullet(text: str) -> QLayout:
    line = row()
    line.addWidget(Label("•", "muted"), 0, Qt.AlignmentFlag.AlignTop)
    line.addWidget(Label(text, wrap=True), 1)
    return line
