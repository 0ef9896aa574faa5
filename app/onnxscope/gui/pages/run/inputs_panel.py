"""A card for each input, and a control for each dynamic dimension."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QSpinBox, QWidget

from onnxscope.base.text import shorten
from onnxscope.gui.pages.run.input_card import InputCard
from onnxscope.gui.state.run_state import GENERAL, Preview, RunState
from onnxscope.gui.widgets import basics
from onnxscope.gui.widgets.basics import MARGIN, STRETCH, Card, Label, button, column, named, panel, scrolling, tooltip
from onnxscope.gui.widgets.drops import pass_drops_up
from onnxscope.model.graph import Format

_CARDS_AT_A_TIME = 24
_MOST_DIMENSIONS = 60
_AUTOMATIC = -1


class InputsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cards: dict[str, InputCard] = {}
        self.dims: dict[str, QSpinBox] = {}
        self._reasons: dict[str, Label] = {}
        self._run_state: RunState | None = None
        self._built_for: object = None
        self._shown: Preview | None = None
        self._area = scrolling("Inputs")
        self.setLayout(column(self._area))
        self.setMinimumWidth(340)

    def show_run_state(self, run_state: RunState) -> None:
        if run_state is not self._run_state:
            self._run_state = run_state
            run_state.replaced.connect(self._rebuild, Qt.ConnectionType.UniqueConnection)
        preview = run_state.preview
        if (run_state, preview.planner if preview else None) != self._built_for:
            self._rebuild()
        elif preview and preview is not self._shown:
            self._show_preview(preview)

    def _rebuild(self) -> None:
        run_state = self._run_state
        assert run_state
        preview = run_state.preview
        self._built_for = run_state, preview.planner if preview else None
        self.cards, self.dims, self._reasons = {}, {}, {}
        self._problem, self._cards = Label("", "bad", wrap=True), column()
        self._more = button("", self._add_cards)
        if not preview:
            content: list[QWidget] = [Label("Reading the graph…", "muted")]
        elif not preview.planner.shapes:
            unknown = preview.planner.model.format is Format.ORT and not preview.planner.model.graph.outputs
            note = "Load the model to see its inputs." if unknown else "This model takes no inputs."
            content = [Label(note, "muted")]
        else:
            content = [self._problem, panel(self._cards), self._more, self._dimensions(run_state, preview)]
        self._area.setWidget(panel(column(*content, STRETCH, margin=MARGIN)))
        if preview and preview.planner.shapes:
            self._add_cards()

    def _add_cards(self) -> None:
        run_state = self._run_state
        assert run_state
        assert run_state.preview
        graph = run_state.preview.planner.model.graph
        values = [*(value for value in graph.overridable if value.name in run_state.inputs.sources), *graph.inputs]
        waiting = [value for value in values if value.name not in self.cards]
        for value in waiting[:_CARDS_AT_A_TIME]:
            self.cards[value.name] = InputCard(value, run_state)
            self._cards.addWidget(self.cards[value.name])
        self._more.setText(f"Show more inputs ({len(waiting) - _CARDS_AT_A_TIME:,} left)")
        self._more.setVisible(len(waiting) > _CARDS_AT_A_TIME)
        pass_drops_up(self)
        self._show_preview(run_state.preview)

    def _dimensions(self, run_state: RunState, preview: Preview) -> Card:
        grid = QGridLayout()
        grid.setColumnStretch(2, 1)
        for line, name in enumerate(list(preview.planner.axes)[:_MOST_DIMENSIONS]):
            box = self.dims[name] = _spin_box(name, _AUTOMATIC, run_state.inputs.dims.get(name, _AUTOMATIC))
            box.setSpecialValueText("auto")
            box.valueChanged.connect(partial(self._on_size_changed, name))
            label, self._reasons[name] = Label(shorten(name, 22)), Label("", "muted", wrap=True)
            label.setToolTip(tooltip(name))
            for place, widget in enumerate((label, box, self._reasons[name])):
                grid.addWidget(widget, line, place)
        self.seed = _spin_box("Seed", 0, min(run_state.inputs.seed, 2**31 - 1))
        self.seed.valueChanged.connect(run_state.set_seed)
        seed_line = Label("Seed"), self.seed, Label("repeats the values exactly", "muted", wrap=True)
        for place, widget in enumerate(seed_line):
            grid.addWidget(widget, len(self.dims), place)
        return Card("Dimensions and seed" if self.dims else "Generated values", grid)

    def _on_size_changed(self, name: str, size: int) -> None:
        assert self._run_state
        self._run_state.set_dim(name, None if size == _AUTOMATIC else size)

    def _show_preview(self, preview: Preview) -> None:
        self._shown = preview
        if not self.cards:
            return
        feeds = {feed.name: feed for feed in preview.feeds}
        for name, card in self.cards.items():
            card.show_state(feeds.get(name), preview.problems.get(name))
        general = [str(error) for name, error in preview.problems.items() if name == GENERAL or name not in self.cards]
        self._problem.show_text("\n".join(general))
        for size in preview.sizes:
            if size.name in self.dims:
                self.dims[size.name].setSpecialValueText(f"auto: {size.size}")
                self._reasons[size.name].setText(size.reason)


def _spin_box(name: str, lowest: int, value: int) -> QSpinBox:
    box = basics.ignoring_wheel(named(QSpinBox(minimum=lowest, maximum=2**31 - 1), name))
    box.setValue(min(value, box.maximum()))
    box.setFixedWidth(112)
    return box
