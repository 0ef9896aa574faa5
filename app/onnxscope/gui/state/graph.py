"""The graph of one open model: what is open, selected and laid over it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.insights import Insights
from onnxscope.gui.state.tasks import in_background
from onnxscope.layout import overlay as overlays
from onnxscope.layout.outline import ROOT, Outline
from onnxscope.layout.scene import Scene, arrange
from onnxscope.layout.search import Hit, Index
from onnxscope.layout.steps import neighbour
from onnxscope.model.graph import Format, Model, Node, Weight
from onnxscope.model.rewrite.cut import with_hidden_sources
from onnxscope.model.values import Value

if TYPE_CHECKING:
    from onnxscope.gui.state.workspace import Workspace

OVERLAYS = ["Operator", "Provider", "Time", "Weight bytes", "Output bytes", "Error", "First NaN"]
_SLOW_LAYOUT_MS = 300


class Highlight(StrEnum):
    NONE = "No highlight"
    UPSTREAM = "Upstream"
    DOWNSTREAM = "Downstream"


class GraphState(QObject):
    changed = Signal()
    value_ready = Signal(str, object)

    def __init__(self, document: Document, workspace: "Workspace") -> None:
        super().__init__(document)
        self.document, self._workspace = document, workspace
        self.insights: Insights | None = None
        self.scene: Scene | None = None
        self.selected: list[int] = []
        self.lit: set[int] | None = None
        self.overlay: overlays.Overlay | None = None
        self.overlay_name, self.highlight = OVERLAYS[0], Highlight.NONE
        self.fold_shapes = self.shows_optimized = False
        self.anchor: int | None = None
        """The item that should stay where it is on screen when the scene changes."""
        self.target: int | None = None
        """The item to bring into view."""
        self._layout_stop: StopToken | None = None
        self._index: Index | None = None
        self._is_slow = False
        self._slow_timer = QTimer(self, interval=_SLOW_LAYOUT_MS, singleShot=True)
        self._slow_timer.timeout.connect(self._on_slow_layout)

    @property
    def arranging(self) -> bool:
        return self._layout_stop is not None

    @property
    def working(self) -> bool:
        return (self.arranging and self._is_slow) or self._insights.working

    @property
    def status(self) -> str:
        return "Laying out…" if self.arranging and self._is_slow else self._insights.status

    @property
    def problem(self) -> UserError | None:
        return self._insights.problem

    @property
    def types(self) -> Mapping[str, Value]:
        return self._insights.types

    @property
    def origins(self) -> Mapping[Node, list[Node]]:
        return self._insights.origins

    @property
    def why_empty(self) -> str:
        if self._insights.model.format is Format.ORT:
            return "The graph of a model in the ORT format cannot be read. Open the .onnx original."
        return "The model has no nodes." if self.scene else "The layout was cancelled. Reload the model to try again."

    @property
    def _insights(self) -> Insights:
        assert self.insights
        return self.insights

    def follow_document(self) -> None:
        assert self.document.inspection
        if not self.insights or self.insights.model is not self.document.inspection.model:
            if self.insights:
                self.insights.close()
            self.insights = Insights(self.document, self._workspace, self._on_insight)
            self.scene, self.selected, self.shows_optimized = None, [], False
            self._rebuild()
        self.insights.follow_run()
        if self.scene and not self.arranging and (label := self.document.node_to_show):
            self.document.node_to_show = None
            self._show_node(label)

    def find(self, query: str) -> tuple[list[Hit], int]:
        if self.scene and not self._index:
            self._index = Index(self.scene.outline)
        return self._index.find(query) if self._index else ([], 0)

    def documentation(self, node: Node) -> str:
        return self._insights.documentation(node)

    def pick(self, item: int | None, *, adding: bool = False) -> None:
        others = [index for index in self.selected if index != item] if adding else []
        self._select([*others, item] if item is not None and not (adding and item in self.selected) else others)

    def step(self, direction: str) -> None:
        if (
            self.scene
            and (item := neighbour(self.scene, self.selected[-1] if self.selected else None, direction)) is not None
        ):
            self.target = item
            self._select([item])

    def reveal(self, item: int, others: Sequence[int] = ()) -> None:
        """Select an item, opening the groups around it."""
        assert self.scene
        self.target, needed = item, {group for one in (item, *others) for group in self.scene.outline.ancestors(one)}
        if not needed <= self.scene.opened:
            self._arrange(self.scene.opened | needed, item)
        self._select([*others, item])

    def toggle(self, item: int) -> None:
        if self.scene and self.scene.outline.children[item]:
            self._arrange(self.scene.opened ^ {item}, item)

    def open_all(self, *, opened: bool) -> None:
        if self.scene:
            self._arrange(
                self.scene.outline.containers() if opened else frozenset([ROOT]), next(iter(self.selected), None)
            )

    def select_highlighted(self) -> None:
        self._select(sorted(self.lit or self.selected))

    def set_highlight(self, highlight: Highlight) -> None:
        self.highlight = highlight
        self._select(self.selected)

    def set_overlay(self, name: str) -> None:
        self.overlay_name, self._insights.problem = name, None
        self._update_overlay(ask=True)
        self.changed.emit()

    def set_view(self, *, fold_shapes: bool, optimized: bool) -> None:
        self.fold_shapes, self.shows_optimized = fold_shapes, optimized
        if not (optimized or self._insights.working):
            self._insights.status = ""
        if optimized and not self._insights.optimized:
            self._insights.fetch_optimized()
        else:
            self._rebuild()

    def read_weight(self, weight: Weight) -> None:
        assert self.scene
        self._insights.read_weight(
            self.scene.outline.model, weight, lambda data: self.value_ready.emit(weight.name, data)
        )

    def read_tensor(self, name: str) -> None:
        self._insights.read_tensor(name, lambda data: self.value_ready.emit(name, data))

    def save_selection(self, path: Path) -> None:
        assert self.scene
        outline = self.scene.outline
        items = (outline.items[index] for chosen in self.selected for index in outline.inside(chosen))
        nodes = [item.node for item in items if item.node and item.in_main_graph]
        if self.fold_shapes:
            shown = {item.node for item in outline.items if item.node}
            nodes = with_hidden_sources(outline.model.graph, nodes, shown)
        self._insights.save_cut([user for node in nodes for user in self.origins.get(node, [node])], path)

    def tell(self, status: str) -> None:
        self._insights.status = status
        self.changed.emit()

    def cancel(self) -> None:
        if self._layout_stop:
            self._layout_stop.set()
        self._layout_stop, self.target = None, None
        self._insights.cancel()

    def _on_insight(self) -> None:
        insights = self._insights
        if self.shows_optimized and not (insights.optimized or insights.working):
            self.shows_optimized = False
        if self.scene and not self.arranging and self.scene.outline.model is not self._model:
            self._rebuild()
        self._update_overlay(ask=False)
        self.changed.emit()

    @property
    def _model(self) -> Model:
        return (self.shows_optimized and self._insights.optimized) or self._insights.model

    def _select(self, items: Iterable[int]) -> None:
        self.selected = list(items)
        wanted = self.scene and self.selected and self.highlight is not Highlight.NONE
        self.lit = (
            self.scene.outline.reach(self.selected, upstream=self.highlight is Highlight.UPSTREAM)
            if self.scene and wanted
            else None
        )
        self.changed.emit()

    def _show_node(self, label: str) -> None:
        assert self.scene
        items = self.scene.outline.items
        if (
            found := next((i for i, item in enumerate(items) if item.node and item.node.label == label), None)
        ) is not None:
            wanted = set(self.document.nodes_to_select) - {label}
            self.reveal(
                found, [i for i, item in enumerate(items) if wanted and item.node and item.node.label in wanted]
            )
        elif self.fold_shapes or self.shows_optimized:
            self.document.node_to_show = label
            self.set_view(fold_shapes=False, optimized=False)
        elif hits := self.find(label)[0]:
            self.reveal(hits[0].item)

    def _update_overlay(self, *, ask: bool) -> None:
        previous = self.overlay
        self.overlay = self._insights.overlay(self.overlay_name, self.scene.outline, ask=ask) if self.scene else None
        if self.overlay and self.overlay.focus is not None and (not previous or previous.focus != self.overlay.focus):
            self.reveal(self.overlay.focus)

    def _rebuild(self) -> None:
        """Make the outline anew, with the same groups open and the same items selected."""
        model, fold_shapes, old = self._model, self.fold_shapes, self.scene
        opened = {old.outline.items[index].key for index in old.opened} if old else None
        selected = {old.outline.items[index].key for index in self.selected} if old else set()
        origins, old_model = self.origins, old and old.outline.model

        def work(stop: StopToken) -> Scene:
            outline = Outline(model, fold_shapes=fold_shapes, origins=origins)
            again = [index for index, item in enumerate(outline.items) if opened and item.key in opened]
            return arrange(outline, again if len(again) > (old_model is not model) else outline.opened_at_first(), stop)

        def then(scene: Scene) -> None:
            self._index, self.anchor = None, None
            self.selected = [
                index for index, item in enumerate(scene.outline.items) if selected and item.key in selected
            ]
            self.target = next(iter(self.selected), None)
            self._update_overlay(ask=False)
            self._insights.infer()

        self._lay_out(work, then)

    def _arrange(self, opened: frozenset[int], anchor: int | None) -> None:
        assert self.scene
        outline = self.scene.outline
        self._lay_out(lambda stop: arrange(outline, opened, stop), lambda _: setattr(self, "anchor", anchor))

    def _lay_out(self, work: Callable[[StopToken], Scene], then: Callable[[Scene], None]) -> None:
        if self._layout_stop:
            self._layout_stop.set()
        stop = self._layout_stop = StopToken()
        self._is_slow = False
        self._slow_timer.start()

        def finish(scene: Scene | UserError) -> None:
            if stop.is_set() or self.document not in self._workspace.documents:
                return
            self._layout_stop = None
            if isinstance(scene, Scene):
                self.scene = scene
                then(scene)
            self._select(self.selected)
            if self.document.inspection and self.document.node_to_show:
                self.follow_document()

        in_background(lambda: work(stop), finish, finish)

    def _on_slow_layout(self) -> None:
        self._is_slow = True
        self.changed.emit()
