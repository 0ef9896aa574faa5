"""Which of the user's nodes each node of an optimized graph came from."""

from collections import defaultdict, deque
from collections.abc import Sequence

from onnxscope.base.records import replace
from onnxscope.model.graph import Graph, Node
from onnxscope.model.node_names import match_node
from onnxscope.trial.outcome import NodeTime


def origins(original: Graph, optimized: Graph) -> list[list[Node]]:
    """For each optimized node. Fusion renames nodes, but the tensors that are left keep their names."""
    index = original.index
    surviving = {name for node in optimized.nodes for name in node.outputs}
    surviving.update(weight.name for weight in optimized.initializers)
    lasts = []
    for node in optimized.nodes:
        found = [source for name in node.outputs if (source := index.producer(name))]
        # A change of layout renames the tensors too, and leaves a trace only in the node's name.
        if not found and (position := match_node(original.nodes, node.name, "")) >= 0:
            found = [original.nodes[position]]
            surviving.update(found[0].outputs)
        lasts.append(found)
    members = []
    for found in lasts:
        fused = index.upstream((name for node in found for name in node.inputs), stop_at=surviving)
        members.append(sorted({*found, *(node for node in fused if not node.constant)}, key=index.position))
    return members


def in_users_terms(profile: Sequence[NodeTime], original: Graph, optimized: Graph | None) -> tuple[NodeTime, ...]:
    """`profile` must be in the order of execution, which is how nodes without a name are told apart."""
    graph = optimized or original
    members = origins(original, graph)
    named = {node.name: found for node, found in zip(graph.nodes, members, strict=True) if node.name}
    unnamed: defaultdict[str, deque[list[Node]]] = defaultdict(deque)
    for node, found in zip(graph.nodes, members, strict=True):
        if not node.name and optimized:
            unnamed[node.op_type].append(found)
    mapped = []
    for entry in profile:
        waiting = unnamed[entry.op_type] if entry.node.removeprefix(f"{entry.op_type}_").isdecimal() else None
        nodes = named.get(entry.node) or (waiting.popleft() if waiting else [])
        mapped.append(replace(entry, origins=tuple(node.label for node in nodes)))
    return tuple(mapped)
