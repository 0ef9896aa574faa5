"""Sorting a graph's nodes into nested groups: by their names' scopes, and else at the graph's narrow places."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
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
    members: "list[Group | int]" = field(default_factory=list)
    """Groups, and the positions of nodes."""

    def positions(self) -> list[int]:
        return [p for member in self.members for p in (member.positions() if isinstance(member, Group) else [member])]


def reading_order(graph: Graph, left_out: Collection[Node]) -> list[Node]:
    """Each node comes just before the first that needs it. `left_out` holds the ids of nodes to skip."""
    nodes = [node for node in graph.nodes if node not in left_out]
    producers = {name: index for index, node in enumerate(nodes) for name in node.outputs if name}
    sources = [sorted({producers[name] for name in node.all_inputs() if name in producers}) for node in nodes]
    # Long chains first, so that a weight's own small chain lands beside its reader.
    depth = [0] * len(nodes)
    for index, feeders in enumerate(sources):
        depth[index] = 1 + max((depth[feeder] for feeder in feeders), default=0)
    read = {feeder for feeders in sources for feeder in feeders}
    order, seen = [], set()
    for root in [*(index for index in range(len(nodes)) if index not in read), *range(len(nodes))]:
        stack = [(root, False)]
        while stack:
            index, is_ready = stack.pop()
            if is_ready:
                order.append(nodes[index])
            elif index not in seen:
                seen.add(index)
                stack.append((index, True))
                stack += ((feeder, False) for feeder in sorted(sources[index], key=depth.__getitem__))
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


def group(nodes: Sequence[Node], *, flat: bool) -> Group:
    root = Group("")
    groups: dict[_Path, Group] = {(): root}
    for position, path in enumerate([()] * len(nodes) if flat else _scopes(nodes)):
        for depth in range(1, len(path) + 1):
            if path[:depth] not in groups:
                groups[path[:depth]] = Group(path[depth - 1])
                groups[path[: depth - 1]].members.append(groups[path[:depth]])
        groups[path].members.append(position)
    _simplify(root)
    if len(root.members) == 1 and isinstance(only := root.members[0], Group):
        root = Group("", only.members)
    _gather_loose(root)
    _divide(root, nodes, _widths(nodes), _MOST_MEMBERS)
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
    members: list[Group | int] = []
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
    if any(isinstance(member, Group) for member in root.members):
        runs = [
            (is_loose, list(run)) for is_loose, run in groupby(root.members, lambda member: isinstance(member, int))
        ]
        numbers, root.members = count(1), []
        for is_loose, run in runs:
            root.members += (
                [Group(f"top level {next(numbers)}", run)] if is_loose and len(run) > _LONGEST_LOOSE_RUN else run
            )


def _widths(nodes: Sequence[Node]) -> list[int]:
    """How many tensors are alive just before each position."""
    last_read = {name: position for position, node in enumerate(nodes) for name in node.all_inputs()}
    steps = [0] * (len(nodes) + 2)
    for position, node in enumerate(nodes):
        for name in node.outputs:
            if last_read.get(name, 0) > position:
                steps[position + 1] += 1
                steps[last_read[name] + 1] -= 1
    return list(accumulate(steps))


def _divide(parent: Group, nodes: Sequence[Node], widths: list[int], most: int) -> None:
    members = parent.members
    for member in members:
        if isinstance(member, Group):
            _divide(member, nodes, widths, _MOST_MEMBERS)
    if len(members) <= most:
        return
    number = min(math.ceil(len(members) / _PART_SIZE), _MOST_PARTS)
    size, cuts = len(members) / number, [0]

    def width_before(index: int) -> int:
        member = members[index]
        return widths[member.positions()[0] if isinstance(member, Group) else member]

    for part in range(1, number):
        ideal = round(part * size)
        near = range(ideal - int(size * 0.45), ideal + int(size * 0.45) + 1)
        cuts.append(min(near, key=lambda index: (width_before(index), abs(index - ideal))))
    spans = pairwise([*cuts, len(members)])
    parts = [
        Group(f"{parent.title or 'part '}{'.' * bool(parent.title)}{n}", members[a:b])
        for n, (a, b) in enumerate(spans, 1)
    ]
    for new in parts:
        _divide(new, nodes, widths, 2 * _PART_SIZE)
    parent.members = [*parts]
