"""The side panel: all about the selected box."""

import html
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QFrame, QTextBrowser

from onnxscope.base.text import printable, shorten
from onnxscope.base.units import counted, format_size
from onnxscope.gui import theme
from onnxscope.gui.state.graph_state import GraphState
from onnxscope.layout.categories import COLOURS, Category, slot_name
from onnxscope.layout.outline import Item, Outline, Role
from onnxscope.model.graph import AttributeValue, Graph, Node, Weight
from onnxscope.model.values import format_shape

_MOST_LISTED = 60
_HELP = (
    "Click a box for its details. Double-click a group to open it, and its title to close it. "
    "Drag to pan and scroll to zoom. Arrow keys follow the edges. Ctrl+click selects several."
)


def _text(value: object, most: int = 300) -> str:
    return html.escape(printable(shorten(str(value), most)))


class Details(QTextBrowser):
    """Everything from the model is escaped, and a link holds only the number of one of our own actions."""

    item_chosen = Signal(int)
    weight_chosen = Signal(object)
    tensor_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName("Details of the selection")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(12)
        self.setMinimumWidth(220)
        self._actions: list[Callable[[], object]] = []
        self._shown = ""
        self.anchorClicked.connect(self._on_link)

    def show_selection(self, state: GraphState) -> None:
        self._actions, outline = [], state.scene.outline if state.scene else None
        if not outline or not state.selected:
            colours = {name: colour for name, colour in COLOURS.items() if name is not Category.VALUE}
            swatches = (f"<span style='color:{colour}'>■</span> {name}" for name, colour in colours.items())
            parts = [self._muted(_HELP), self._section("Colours", swatches)]
        elif len(state.selected) > 1 or outline.items[state.selected[0]].role is Role.GROUP:
            parts = self._several(outline, state.selected)
        else:
            parts = self._one(state, outline, state.selected[0])
        if (page := "".join(parts)) != self._shown:
            position = self.verticalScrollBar().value() if page[:200] == self._shown[:200] else 0
            self._shown = page
            self.setHtml(page)
            self.verticalScrollBar().setValue(position)

    def _several(self, outline: Outline, selected: list[int]) -> list[str]:
        inside = dict.fromkeys(index for chosen in selected for index in outline.inside(chosen))
        items = [outline.items[index] for index in inside]
        operators = Counter(item.node.op_type for item in items if item.node)
        size = sum({id(weight): weight.size for item in items for _, weight in item.weights}.values())
        title = outline.items[selected[0]].key.strip("/") if len(selected) == 1 else f"{len(selected):,} selected"
        counts = (f"{_text(name)} {self._faint(f'× {count:,}')}" for name, count in operators.most_common())
        summary = self._muted(f"{counted(operators.total(), 'node')}, {format_size(size)} of weights")
        return [f"<h3>{_text(title)}</h3>", summary, self._section("Operators", counts)]

    def _one(self, state: GraphState, outline: Outline, index: int) -> list[str]:
        item = outline.items[index]
        parts = [f"<h3>{_text(item.title)}</h3>"]
        if item.problem:
            parts.append(f"<p style='color:{theme.colour('bad').name()}'>{_text(item.problem)}</p>")
        if not (node := item.node):
            tensor = self._tensor(state, item, item.title, self._readers(outline, index, item.title))
            return [*parts, self._muted(item.role.name.title()), tensor]
        sources = {edge.tensor: edge.source for edge in outline.incoming[index]}
        inputs = (self._input(state, item, node, slot, sources) for slot, name in enumerate(node.inputs) if name)
        written = filter(None, node.outputs)
        outputs = (self._tensor(state, item, name, self._readers(outline, index, name)) for name in written)
        attributes = (f"{self._faint(name)} {self._attribute(value)}" for name, value in node.attributes.items())
        paragraphs = state.analysis.documentation(node).split("\n\n")
        origins = (f"{_text(n.op_type)} {self._faint(n.label)}" for n in state.analysis.origins.get(node, ()))
        return [
            *parts,
            self._muted(" · ".join(filter(None, (node.name or "no name", node.domain)))),
            self._section("Made from", origins),
            self._section("Attributes", attributes),
            self._section("Inputs", inputs),
            self._section("Outputs", outputs),
            self._section("Documentation", (_text(paragraph, 2000) for paragraph in paragraphs if paragraph.strip())),
        ]

    def _input(self, state: GraphState, item: Item, node: Node, slot: int, sources: dict[str, int]) -> str:
        name, role = node.inputs[slot], self._faint(slot_name(node.op_type, slot))
        if weight := dict(item.weights).get(name):
            return f"{role} {_text(name)}<br>{self._attribute(weight)}"
        link = self._link(name, partial(self.item_chosen.emit, sources[name])) if name in sources else _text(name)
        return f"{role} {self._tensor(state, item, name, '', link)}"

    def _tensor(self, state: GraphState, item: Item, name: str, more: str, title: str = "") -> str:
        has_value = item.in_main_graph and not item.problem
        look = self._link("show value", partial(self.tensor_chosen.emit, name)) if has_value else ""
        return f"{title or _text(name)}<br>{self._faint(state.analysis.types.get(name, 'type unknown'))} {look}{more}"

    def _readers(self, outline: Outline, index: int, tensor: str) -> str:
        targets = list(dict.fromkeys(edge.target for edge in outline.outgoing[index] if edge.tensor == tensor))
        links = [self._link(outline.items[at].title, partial(self.item_chosen.emit, at)) for at in targets[:12]]
        more = " …" if len(targets) > 12 else ""
        return f"<br>{self._faint('to')} {', '.join(links)}{more}" if links else ""

    def _attribute(self, value: AttributeValue) -> str:
        if isinstance(value, Weight):
            words = f"{value.dtype} {format_shape(value.shape)}, {format_size(value.size)}"
            return f"{self._faint(words)} {self._link('view', partial(self.weight_chosen.emit, value))}"
        if isinstance(value, Graph):
            return _text(f"a graph of {counted(len(value.nodes), 'node')}")
        if isinstance(value, tuple):
            more = f", … {len(value):,} in all" if len(value) > 16 else ""
            return f"[{', '.join(map(self._attribute, value[:16]))}{more}]"
        if value is None:
            return "set by the caller"
        return _text(f"{value:.7g}" if isinstance(value, float) else value)

    def _section(self, title: str, entries: Iterable[str]) -> str:
        shown = [f"<p style='margin:0 0 5px 0'>{entry}</p>" for entry in islice(entries, _MOST_LISTED + 1)]
        if len(shown) > _MOST_LISTED:
            shown[-1] = self._muted("and more")
        return f"<p style='margin:12px 0 5px 0'><b>{title}</b></p>{''.join(shown)}" if shown else ""

    def _link(self, text: str, action: Callable[[], object]) -> str:
        self._actions.append(action)
        return f"<a href='#{len(self._actions) - 1}' style='color:{theme.colour('accent').name()}'>{_text(text)}</a>"

    def _faint(self, text: object) -> str:
        return f"<span style='color:{theme.colour('muted').name()}'>{_text(text)}</span>"

    def _muted(self, text: str) -> str:
        return f"<p style='margin:0'>{self._faint(text)}</p>"

    def _on_link(self, url: QUrl) -> None:
        self._actions[int(url.fragment())]()
