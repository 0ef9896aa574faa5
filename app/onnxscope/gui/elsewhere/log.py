"""A crash log, explained."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget

from onnxscope.base.errors import UserError
from onnxscope.base.text import printable
from onnxscope.explain.model_check import Offer, check_model, save_rewrite
from onnxscope.explain.result import Explanation
from onnxscope.gui.banner import Notice
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.report_cards import facts_card
from onnxscope.gui.state.standing import Standing
from onnxscope.gui.state.tasks import in_background, while_alive
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import STRETCH, Card, Label, button, card_columns, column, link, row
from onnxscope.gui.widgets.code import CodeView
from onnxscope.gui.widgets.frames import frames_card
from onnxscope.model.graph import Model
from onnxscope.report.facts import log_facts


class LogPage(QWidget):
    def __init__(self, told: Explanation, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        headline, stop, detail = told.summary.partition(". ")
        self.verdict = Notice()
        standing = Standing("crash", "bad", "") if told.failed else Standing("note", "muted", "")
        self.verdict.say(standing, headline + stop.strip(), detail)
        self._model_card = Card("Your model")
        self._model_card.hide()

        steps = (_bullet(step) for step in told.advice)
        main: list[QWidget] = [Card("What to try", *steps)] if told.advice else []
        main += [self._model_card, *[frames_card("Native backtrace", told.frames)] * bool(told.frames)]
        side: list[QWidget] = [facts_card("From the log", log_facts(told))] if log_facts(told) else []
        for fault in told.known_faults:
            card = Card("Known fault", Label(fault.title, "heading", wrap=True), Label(fault.cause, wrap=True))
            card.note.setText(f"a {fault.confidence} match")
            card.body.addWidget(Label(fault.source, "muted", wrap=True))
            side.append(card)
        if told.excerpt:
            excerpt = CodeView("The lines that were read", printable(told.excerpt))
            excerpt.setMinimumHeight(200)
            main.append(Card("The lines that were read", excerpt))
        layout = column(self.verdict, gap=0)
        layout.addWidget(card_columns(main, side), 1)
        self.setLayout(layout)
        if (document := workspace.current) and document.inspection:
            model = document.inspection.model
            in_background(lambda: check_model(told, model), while_alive(self, partial(self._offer, model)))
        elif told.architecture == "arm" and told.failed:
            self._model_card.body.addWidget(Label("Open the model too, to check it for a known trigger.", wrap=True))
            self._model_card.show()

    def _offer(self, model: Model, offers: tuple[Offer, ...]) -> None:
        self._model_card.note.setText(model.path.name)
        self._model_card.setVisible(bool(offers))
        for offer in offers:
            self._model_card.body.addWidget(Label(offer.finding, wrap=True))
            self._model_card.body.addLayout(self._actions(offer, model))

    def _actions(self, offer: Offer, model: Model) -> QLayout:
        saved, window = Label("", "good"), self.window()

        def save(path: Path) -> None:
            def refuse(error: UserError) -> None:
                prompts.refuse(window, error)

            done = while_alive(saved, lambda _: saved.setText(f"Saved {path.name}"))
            in_background(lambda: save_rewrite(offer, model, path), done, refuse)

        def ask() -> None:
            prompts.ask_where_to_save(window, "Save the model", offer.file_name, "ONNX (*.onnx)", save)

        show = [link("Show node", partial(self._workspace.show_node, label)) for label in offer.nodes[:1]]
        return row(button(f"{offer.action}…", ask), *show, saved, STRETCH)


def _bullet(text: str) -> QLayout:
    line = row()
    line.addWidget(Label("•", "muted"), 0, Qt.AlignmentFlag.AlignTop)
    line.addWidget(Label(text, wrap=True), 1)
    return line
