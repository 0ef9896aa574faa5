import html
from pathlib import Path
from types import ModuleType

from PySide6.QtCore import QBuffer, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QMenu, QPushButton, QSplitter, QStackedWidget

from onnxscope.base.files import check_destination, writing
from onnxscope.gui import theme
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.pages.graph.canvas import Canvas
from onnxscope.gui.pages.graph.details import Details
from onnxscope.gui.pages.graph.drawing import Drawing
from onnxscope.gui.pages.graph.search_box import SearchBox
from onnxscope.gui.pages.page import Page
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.graph import OVERLAYS, GraphState, Highlight
from onnxscope.gui.state.late_import import import_late
from onnxscope.gui.state.tasks import in_background
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import Label, button, column, named, panel, pass_drops_up, restyle, row
from onnxscope.gui.widgets.empty import EmptyState
from onnxscope.layout.svg import to_svg
from onnxscope.tensors.data import Data


class GraphPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.state: GraphState | None = None
        self._style: object = None
        self.canvas, self.details, self._empty = Canvas(), Details(), EmptyState()
        self.search = SearchBox(lambda query: self._state.find(query))
        self.overlay, self.highlight = named(QComboBox(), "Colour by"), named(QComboBox(), "Highlight")
        self.overlay.addItems([f"Colour: {name[0].lower()}{name[1:]}" for name in OVERLAYS])
        self.highlight.addItems(list(Highlight))
        self.fold, self.optimized = QCheckBox("Fold sizes"), QCheckBox("Optimized")
        self.fold.setToolTip("Hide the nodes that only work out shapes")
        self.optimized.setToolTip("The graph as ONNX Runtime optimized it, and what was fused into what")
        self.status, self.legend = Label("", "muted", wrap=True), QLabel(textFormat=Qt.TextFormat.RichText)
        self._cancel = button("Cancel", lambda: self._state.cancel())
        self._lay_out()
        self._connect()
        pass_drops_up(self)

    @property
    def wants_the_height(self) -> bool:
        return True

    @property
    def is_drawn(self) -> bool:
        return self.state is not None and not self.state.arranging

    @property
    def _state(self) -> GraphState:
        assert self.state
        return self.state

    def show_document(self, document: Document) -> None:
        state = document.findChild(GraphState) or GraphState(document, self._workspace)
        if state is not self.state:
            self.state = state
            state.changed.connect(self._refresh, Qt.ConnectionType.UniqueConnection)
            state.value_ready.connect(self._show_value, Qt.ConnectionType.UniqueConnection)
        state.follow_document()
        self._refresh()

    def _lay_out(self) -> None:
        view, export = self._menu_button("View"), self._menu_button("Save")
        view.addAction("Fit to the window\tF", self.canvas.fit)
        view.addAction("Zoom in\t+", lambda: self.canvas.zoom(1.25))
        view.addAction("Zoom out\t-", lambda: self.canvas.zoom(0.8))
        view.addSeparator()
        view.addAction("Open all groups", lambda: self._state.open_all(opened=True))
        view.addAction("Close all groups", lambda: self._state.open_all(opened=False))
        view.addSeparator()
        view.addAction("Select what is highlighted", lambda: self._state.select_highlighted())
        pictures = "SVG (*.svg);;PNG (*.png)"
        export.addAction(
            "The view as SVG or PNG…",
            lambda: prompts.ask_where_to_save(self, "Save the view", "graph.svg", pictures, self.export),
        )
        export.addAction(
            "The selection as a model…",
            lambda: prompts.ask_where_to_save(
                self, "Save the selection", "selection.onnx", "ONNX (*.onnx)", self._state.save_selection
            ),
        )
        bar = row(
            self.overlay,
            self.highlight,
            self.fold,
            self.optimized,
            *(menu.parentWidget() for menu in (view, export)),
            margin=6,
            gap=10,
        )
        bar.insertWidget(0, self.search, 1)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.canvas)
        self._stack.addWidget(self._empty)
        splitter = QSplitter()
        splitter.addWidget(self._stack)
        splitter.addWidget(self.details)
        splitter.setStretchFactor(0, 1)
        splitter.setSizes([800, 270])
        footer = row(self.legend, self._cancel, margin=6)
        footer.insertWidget(1, self.status, 1)
        self._footer = panel(footer, "surface")
        layout = column(panel(bar, "surface"), self._footer, gap=1)
        layout.insertWidget(1, splitter, 1)
        self.setLayout(layout)

    def _menu_button(self, text: str) -> QMenu:
        control = QPushButton(text, self)
        control.setProperty("role", "menu")
        control.setMenu(menu := QMenu(control))
        return menu

    def _connect(self) -> None:
        self.canvas.picked.connect(lambda item, adding: self._state.pick(item, adding=adding))
        self.canvas.toggled.connect(lambda item: self._state.toggle(item))
        self.canvas.stepped.connect(lambda direction: self._state.step(direction))
        for signal in (self.canvas.followed, self.search.chosen, self.details.item_chosen):
            signal.connect(lambda item: self._state.reveal(item))
        self.details.weight_chosen.connect(lambda weight: self._state.read_weight(weight))
        self.details.tensor_chosen.connect(lambda name: self._state.read_tensor(name))
        self.overlay.activated.connect(lambda position: self._state.set_overlay(OVERLAYS[position]))
        self.highlight.textActivated.connect(lambda name: self._state.set_highlight(Highlight(name)))
        self.fold.clicked.connect(
            lambda ticked: self._state.set_view(fold_shapes=ticked, optimized=self.optimized.isChecked())
        )
        self.optimized.clicked.connect(
            lambda ticked: self._state.set_view(fold_shapes=self.fold.isChecked(), optimized=ticked)
        )
        QShortcut(QKeySequence(QKeySequence.StandardKey.Find), self, self.search.setFocus)
        theme.current.changed.connect(self._on_theme_changed)

    def _on_theme_changed(self) -> None:
        self._style = None
        self._refresh()

    def _refresh(self) -> None:
        state = self.state
        if not state or not self._workspace.current or state.document is not self._workspace.current:
            return
        self.overlay.setCurrentIndex(OVERLAYS.index(state.overlay_name))
        self.highlight.setCurrentText(state.highlight)
        self.fold.setChecked(state.fold_shapes)
        self.optimized.setChecked(state.shows_optimized)
        self._show_footer(state)
        self._stack.setCurrentWidget(self.canvas if state.scene and state.scene.boxes else self._empty)
        self._empty.say(
            *(
                ("busy", "Laying out the graph…")
                if state.arranging
                else ("note", "There is no graph to draw", state.why_empty)
            )
        )
        self._show_scene(state)
        self.details.show_selection(state)

    def _show_footer(self, state: GraphState) -> None:
        entries = state.overlay.legend if state.overlay else ()
        self.legend.setText(
            " &nbsp; ".join(f"<span style='color:{c}'>■</span> {html.escape(words)}" for c, words in entries)
        )
        self.status.setText(str(state.problem or state.status))
        restyle(self.status, "role", "bad" if state.problem else "muted")
        self._cancel.setVisible(state.working)
        self._footer.setVisible(bool(entries or state.problem or state.status))

    def _show_scene(self, state: GraphState) -> None:
        canvas, scene, old = self.canvas, state.scene, self.canvas.drawing
        if not scene or not scene.boxes:
            canvas.drawing = None
            return
        if not old or old.scene is not scene:
            self._change_scene(state, old)
        drawing = canvas.drawing
        assert drawing
        drawing.types, drawing.selected = state.types, {scene.shown_as[item] for item in state.selected}
        style = (scene, state.overlay, state.lit)
        if not isinstance(self._style, tuple) or any(a is not b for a, b in zip(style, self._style, strict=True)):
            self._style = style
            drawing.restyle(state.overlay, state.lit)
            canvas.refresh()
        if state.target is not None and not state.arranging:
            canvas.reveal(state.target)
            state.target = None
        canvas.update()

    def _change_scene(self, state: GraphState, old: Drawing | None) -> None:
        canvas, scene = self.canvas, state.scene
        assert scene
        if old and old.scene.outline is scene.outline and state.anchor is not None:
            anchor = canvas.anchor_of(state.anchor)
            canvas.drawing = Drawing(scene)
            canvas.hold(state.anchor, anchor)
        else:
            canvas.drawing = Drawing(scene)
            if layout := self.layout():
                layout.activate()
            canvas.show_start()

    def _show_value(self, name: str, data: Data) -> None:
        def show(module: ModuleType) -> None:
            module.TensorDialog(self, name, data).open()

        import_late("onnxscope.gui.dialogs.tensor", show, ["onnxscope.tensors.save"])

    def export(self, path: Path) -> None:
        state, drawing = self._state, self.canvas.drawing
        if not drawing:
            return
        picture = self.canvas.picture() if path.suffix.lower() == ".png" else None
        overlay, types, protected, encoded = state.overlay, state.types, list(state.document.stamps), QBuffer()
        if picture:
            picture.save(encoded, "PNG", 80)  # type: ignore[call-overload]
        png = bytes(encoded.data().data())

        def write() -> None:
            check_destination(path, *protected)
            with writing(path) as file:
                file.write(png or to_svg(drawing.scene, types, overlay).encode())

        in_background(write, lambda _: state.tell(f"Saved {path}"), lambda error: prompts.refuse(self, error))
