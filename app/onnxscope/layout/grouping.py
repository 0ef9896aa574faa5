"""Sorting a graph's nodes into nested groups: by their names' scopes, and else at the graph's narrow places."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, groupby, pairwise

from onnxscope.layout.categories import Category, category_of
from onnxscope.model.graph import Graph, Node

FLAT_UP_TO = 60
_MOST_MEMBERS, _LONGEST_LOOSE_RUN = 300, 12
_PART_SIZE, _MOST_PARTS = 40, 12
_DEEPEST_SCOPE = 12
_SHAPE_ARITHMETIC = {
    *("Gather", "Unsqueeze", "Squeeze", "Concat", "Slice", "Cast", "Reshape", "Identity", "ReduceProd", "Transpose"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Floor", "Ceil", "Min", "Max", "Equal", "Where", "ConstantOfShape"),
}
_Path = tuple[str, ...]


@dataclass
class Group:
    title: str
    members: "list[Group | Node]" = field(default_factory=list)

    def nodes(self) -> Iterator[Node]:
        for member in self.members:
            if isinstance(member, Group):
                yield from member.nodes()
            else:
                yield member


def reading_order(graph: Graph, left_out: Collection[Node]) -> list[Node]:
    """The nodes that are not `left_out`, each just before the first that needs it."""
    index, nodes = graph.index, [node for node in graph.nodes if node not in left_out]
    sources = {node: [other for other in index.predecessors(node) if other not in left_out] for node in nodes}
    # Long chains first, so that a weight's own small chain lands beside its reader.
    depth = dict.fromkeys(nodes, 0)
    for node, feeders in sources.items():
        depth[node] = 1 + max((depth[feeder] for feeder in feeders), default=0)
    read = {feeder for feeders in sources.values() for feeder in feeders}
    order, seen = [], set()
    for root in [*(node for node in nodes if node not in read), *nodes]:
        stack = [(root, False)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                stack.append((node, True))
                feeders = sorted(sources[node], key=lambda feeder: (depth[feeder], index.position(feeder)))
                stack += ((feeder, False) for feeder in feeders)
    return order


def shape_arithmetic(graph: Graph, constants: Collection[str]) -> list[Node]:
    """The nodes that only work out sizes."""
    sizes: set[str] = set()
    found, outputs = [], {value.name for value in graph.outputs}
    for node in graph.nodes:
        given = [name for name in node.inputs if name]
        # It makes a real tensor, unless it is the ones that exporters put before an Expand.
        if node.op_type == "ConstantOfShape" and getattr(node.attributes.get("value"), "dtype", "") != "int64":
            continue
        from_sizes = node.op_type in _SHAPE_ARITHMETIC and all(name in sizes or name in constants for name in given)
        is_own = any(name in sizes for name in given) or node.op_type in ("Unsqueeze", "Concat", "ConstantOfShape")
        if (node.op_type in ("Shape", "Size") or (from_sizes and is_own)) and not outputs.intersection(node.outputs):
            sizes.update(node.outputs)
            found.append(node)
    return found


def group(nodes: Sequence[Node]) -> Group:
    if len(nodes) <= FLAT_UP_TO:
        return Group("", list(nodes))
    root = Group("")
    groups: dict[_Path, Group] = {(): root}
    for node, path in zip(nodes, _scopes(nodes), strict=True):
        for depth in range(1, len(path) + 1):
            if path[:depth] not in groups:
                groups[path[:depth]] = Group(path[depth - 1])
                groups[path[: depth - 1]].members.append(groups[path[:depth]])
        groups[path].members.append(node)
    _simplify(root)
    if len(root.members) == 1 and isinstance(only := root.members[0], Group):
        root = Group("", only.members)
    _gather_loose(root)
    _divide(root, _widths(nodes), _MOST_MEMBERS)
    return root


def commonest(nodes: Sequence[Node]) -> str:
    """The two operators that say most about a group: layers first, and data movement last."""
    counts = Counter((node.op_type, node.domain) for node in nodes)
    rank = {Category.LAYER: 0, Category.ARITHMETIC: 2, Category.QUANTIZATION: 2, Category.DATA: 3}
    telling = sorted(counts, key=lambda key: (rank.get(category_of(*key), 1), -counts[key]))
    return ", ".join(f"{key[0]} ×{counts[key]}" for key in telling[:2])


def _scopes(nodes: Sequence[Node]) -> list[_Path]:
    """A node without a scope adopts that of its readers, or else that of what feeds it."""
    paths: list[_Path | None] = [
        tuple(filter(None, node.name.rstrip("/").split("/")[:-1]))[:_DEEPEST_SCOPE] if "/" in node.name else None
        for node in nodes
    ]
    read_in: dict[str, _Path] = {}
    for position in reversed(range(len(nodes))):
        if paths[position] is None:
            paths[position] = next((read_in[name] for name in nodes[position].outputs if name in read_in), None)
        if (path := paths[position]) is not None:
            read_in.update(dict.fromkeys(nodes[position].inputs, path))
    made_in: dict[str, _Path] = {}
    adopted = []
    for node, path in zip(nodes, paths, strict=True):
        adopted.append(next((made_in[name] for name in node.inputs if name in made_in), ()) if path is None else path)
        made_in.update(dict.fromkeys(filter(None, node.outputs), adopted[-1]))
    return adopted


def _simplify(parent: Group) -> None:
    """A scope with one group in it takes that group's place, and one with a node or two is not worth a frame."""
    members: list[Group | Node] = []
    for member in parent.members:
        if isinstance(member, Group):
            _simplify(member)
            if len(member.members) == 1 and isinstance(inner := member.members[0], Group):
                member = Group(f"{member.title}/{inner.title}", inner.members)
            elif len(member.members) <= 2 and not any(isinstance(entry, Group) for entry in member.members):
                members += member.members
                continue
        members.append(member)
    parent.members = members


def _gather_loose(root: Group) -> None:
    """Long runs of nodes between the top groups would push those far apart."""
    if not any(isinstance(member, Group) for member in root.members):
        return
    numbers, members, root.members = count(1), root.members, []
    for is_loose, found in groupby(members, lambda member: isinstance(member, Node)):
        run = list(found)
        if is_loose and len(run) > _LONGEST_LOOSE_RUN:
            run = [Group(f"top level {next(numbers)}", run)]
        root.members += run


def _widths(nodes: Sequence[Node]) -> dict[Node, int]:
    """How many tensors are alive just before each node."""
    last_read = {name: position for position, node in enumerate(nodes) for name in node.all_inputs()}
    steps = [0] * (len(nodes) + 2)
    for position, node in enumerate(nodes):
        for name in node.outputs:
            if last_read.get(name, 0) > position:
                steps[position + 1] += 1
                steps[last_read[name] + 1] -= 1
    return dict(zip(nodes, accumulate(steps), strict=False))


def _divide(parent: Group, widths: Mapping[Node, int], most: int) -> None:
    members = parent.members
    for member in members:
        if isinstance(member, Group):
            _divide(member, widths, _MOST_MEMBERS)
    if len(members) <= most:
        return
    number = min(math.ceil(len(members) / _PART_SIZE), _MOST_PARTS)
    size, cuts = len(members) / number, [0]

    def width_before(index: int) -> int:
        member = members[index]
        return widths[next(member.nodes()) if isinstance(member, Group) else member]

    for part in range(1, number):
        ideal = round(part * size)
        near = range(ideal - int(size * 0.45), ideal + int(size * 0.45) + 1)
        cuts.append(min(near, key=lambda index: (width_before(index), abs(index - ideal))))
    prefix = f"{parent.title}." if parent.title else "part "
    parts = [Group(f"{prefix}{n}", members[a:b]) for n, (a, b) in enumerate(pairwise([*cuts, len(members)]), 1)]
    for new in parts:
        _divide(new, widths, 2 * _PART_SIZE)
    parent.members = [*parts]
