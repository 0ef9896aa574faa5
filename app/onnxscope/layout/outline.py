"""A model as a tree of things to draw, and the tensors that join them."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum, auto

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record, replace
from onnxscope.base.text import shorten
from onnxscope.layout import grouping
from onnxscope.layout.categories import Category, category_of, slot_name
from onnxscope.model.graph import Graph, Model, Node, Weight
from onnxscope.model.weights import read_numbers

ROOT = 0
_MOST_LINES = 5
_MOST_ITEMS_FROM_FUNCTIONS = 300_000
_DEEPEST_CALL = 12
_FEW, _MANY = 5, 24


class Role(Enum):
    """What an item stands for."""

    GROUP = auto()
    NODE = auto()
    INPUT = auto()
    OUTPUT = auto()
    MISSING = auto()


class Item(Record):
    """One thing to draw: a node, a group, or a graph's input or output. `parent` is an index into the outline."""

    key: str
    """The same for the same thing when the outline is made again."""
    parent: int
    role: Role
    title: str
    category: Category
    lines: tuple[str, ...] = ()
    node: Node | None = None
    weights: tuple[tuple[str, Weight], ...] = ()
    problem: str = ""
    in_main_graph: bool = True


class Edge(Record):
    source: int
    target: int
    tensor: str


# What a name stands for: the item that makes it, a constant, or None for a size that was folded away.
_Names = ChainMap[str, int | Weight | None]


class Outline:
    """A parent comes before its children. A node with subgraphs or a function's body has children too."""

    def __init__(
        self, model: Model, *, fold_shapes: bool = False, origins: Mapping[Node, list[Node]] | None = None
    ) -> None:
        """`origins` gives, by node of an optimized model, the nodes that it was made from."""
        self._origins = origins or {}
        self.model, self._fold_shapes = model, fold_shapes
        self.items = [Item("", -1, Role.GROUP, "", Category.GROUP)]
        self.children: list[list[int]] = [[]]
        self.edges: list[Edge] = []
        self._calls: list[Graph] = []
        self._lines: dict[Weight, str] = {}
        self._add_graph(model.graph, ROOT, ChainMap())
        self.incoming: list[list[Edge]] = [[] for _ in self.items]
        self.outgoing: list[list[Edge]] = [[] for _ in self.items]
        for edge in self.edges:
            self.incoming[edge.target].append(edge)
            self.outgoing[edge.source].append(edge)

    def ancestors(self, index: int) -> Iterator[int]:
        """The items that hold this one, innermost first, without the root."""
        while (index := self.items[index].parent) > ROOT:
            yield index

    def inside(self, index: int) -> list[int]:
        """The item and all that it holds."""
        found = [index]
        for member in found:
            found += self.children[member]
        return found

    def containers(self) -> frozenset[int]:
        """The items that can be opened."""
        return frozenset(index for index, members in enumerate(self.children) if members)

    def opened_at_first(self) -> frozenset[int]:
        """A small model opens whole. A large one opens its largest groups until there is something to see."""
        if len(self.items) <= grouping.FLAT_UP_TO:
            return self.containers()
        opened, shown = {ROOT}, list(self.children[ROOT])
        while (closed := [index for index in shown if self.children[index]]) and len(closed) < _FEW:
            largest = max(closed, key=lambda index: len(self.inside(index)))
            if len(shown) + len(self.children[largest]) > (_MANY if len(shown) > 3 else 8 * _MANY):
                break
            opened.add(largest)
            shown.remove(largest)
            shown += self.children[largest]
        return frozenset(opened)

    def reach(self, start: Iterable[int], *, upstream: bool) -> set[int]:
        """All that feeds these items, or all that they feed."""
        found = {member for index in start for member in self.inside(index)}
        pending = list(found)
        while pending:
            index = pending.pop()
            # What runs inside an If or a Loop reaches the outside through that node.
            if upstream:
                near = [edge.source for edge in self.incoming[index]]
                if self.items[index].node:
                    near += self.inside(index)
            else:
                near = [edge.target for edge in self.outgoing[index]]
                if self.items[index].role is Role.OUTPUT:
                    near += [holder for holder in self.ancestors(index) if self.items[holder].node]
            pending += (fresh := set(near) - found)
            found |= fresh
        return found

    def _add(self, item: Item) -> int:
        self.items.append(replace(item, in_main_graph=False) if self._calls else item)
        self.children.append([])
        self.children[item.parent].append(len(self.items) - 1)
        return len(self.items) - 1

    def _add_graph(self, graph: Graph, parent: int, outer: _Names) -> None:
        key, names = self.items[parent].key, outer.new_child({weight.name: weight for weight in graph.weights()})
        outputs = {value.name for value in graph.outputs}
        hidden = [node for node in graph.nodes if node.constant and node.constant.name not in outputs]
        if self._fold_shapes:
            folded = grouping.shape_arithmetic(graph, names.keys())
            hidden += folded
            names.update((name, None) for node in folded for name in node.outputs)
        for value in graph.inputs:
            names[value.name] = self._add(Item(f"{key}<{value.name}", parent, Role.INPUT, value.name, Category.VALUE))
        nodes = grouping.reading_order(graph, set(hidden))
        placed = dict(self._add_group(grouping.group(nodes), parent))
        names.update((name, placed[node]) for node in nodes for name in node.outputs if name)
        problems = _problems(graph)
        for node in nodes:
            self._connect(node, placed[node], parent, names, problems.get(node, ""))
        for value in graph.outputs:
            index = self._add(Item(f"{key}>{value.name}", parent, Role.OUTPUT, value.name, Category.VALUE))
            if isinstance(source := self._source(value.name, parent, names), int):
                self.edges.append(Edge(source, index, value.name))

    def _add_group(self, group: grouping.Group, parent: int) -> Iterator[tuple[Node, int]]:
        """Add its members, and give each node with its item."""
        key = self.items[parent].key
        for member in group.members:
            if isinstance(member, grouping.Group):
                held = list(member.nodes())
                lines = f"{len(held):,} nodes", grouping.commonest(held)
                item = Item(f"{key}/{member.title}", parent, Role.GROUP, member.title, Category.GROUP, lines)
                yield from self._add_group(member, self._add(item))
            else:
                is_call = self.model.function_of(member) is not None
                category = Category.CONTROL if is_call else category_of(member.op_type, member.domain)
                item = Item(f"{key}:{member.label}", parent, Role.NODE, member.op_type or "?", category, node=member)
                yield member, self._add(item)

    def _source(self, name: str, parent: int, names: _Names) -> int | Weight | None:
        if name not in names:
            problem = "Nothing produces this tensor."
            names[name] = self._add(Item(f"?{name}", parent, Role.MISSING, name, Category.VALUE, problem=problem))
        return names[name]

    def _connect(self, node: Node, index: int, parent: int, names: _Names, problem: str) -> None:
        lines, weights = [], []
        for slot, name in enumerate(node.inputs):
            source = self._source(name, parent, names) if name else None
            if isinstance(source, int):
                self.edges.append(Edge(source, index, name))
            elif source:
                weights.append((name, source))
                lines.append(f"{slot_name(node.op_type, slot)} {self._describe(source)}")
            elif name:
                lines.append(f"{slot_name(node.op_type, slot)} ⟨sizes⟩")
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES - 1 :] = [f"{len(lines) - _MOST_LINES + 1} more"]
        if len(fused := self._origins.get(node, ())) > 1:
            lines.insert(0, shorten("← " + " + ".join(source.op_type for source in fused), 30))
        bodies = self._bodies(node)
        if bodies:
            lines.insert(0, f"{sum(len(inner.nodes) for _, body in bodies for inner in body.walk()):,} nodes")
        if self.items[index].category is Category.UNKNOWN:
            problem = problem or f"The operator is from the custom domain {node.domain}."
        if lines or problem:
            self.items[index] = replace(self.items[index], lines=tuple(lines), weights=tuple(weights), problem=problem)
        for title, body in bodies:
            self._calls.append(body)
            key, count = f"{self.items[index].key}/{title}", (f"{len(body.nodes):,} nodes",)
            holder = self._add(Item(key, index, Role.GROUP, title, Category.GROUP, count)) if len(bodies) > 1 else index
            self._add_graph(body, holder, names if node.subgraphs else ChainMap())
            self._calls.pop()

    def _bodies(self, node: Node) -> list[tuple[str, Graph]]:
        if node.subgraphs:
            return [(_attribute_name(node, graph), graph) for graph in node.subgraphs]
        function = self.model.function_of(node)
        if function is None or len(self.items) >= _MOST_ITEMS_FROM_FUNCTIONS:
            return []
        body = function.body
        is_recursive = any(body is call for call in self._calls) or len(self._calls) > _DEEPEST_CALL
        return [] if is_recursive else [(body.name, body)]

    def _describe(self, weight: Weight) -> str:
        if weight not in self._lines:
            shown = ""
            if weight.count <= 4 and isinstance(weight.data, bytes):
                with suppress(UserError):
                    shown = ", ".join(map(_number_text, read_numbers(self.model, weight)))
            sizes = "×".join(map(str, weight.dense_shape or weight.shape)) or "scalar"
            self._lines[weight] = shorten(f"= {shown}" if shown else f"⟨{sizes}⟩", 26)
        return self._lines[weight]


def _attribute_name(node: Node, subgraph: Graph) -> str:
    return next((name for name, value in node.attributes.items() if value is subgraph), subgraph.name)


def _number_text(number: float) -> str:
    if isinstance(number, float):
        return f"{number:.4g}"
    return "end" if abs(number) >= 2**63 - 2 else str(number)


def _problems(graph: Graph) -> dict[Node, str]:
    names = Counter(node.name for node in graph.nodes if node.name)
    tensors = Counter(name for node in graph.nodes for name in node.outputs if name)
    problems = {node: "Another node has the same name." for node in graph.nodes if names[node.name] > 1}
    for node in graph.nodes:
        if any(tensors[name] > 1 for name in node.outputs):
            problems[node] = "Another node produces the same tensor."
    return problems | dict.fromkeys(graph.index.in_cycles(), "It is in a cycle.")
