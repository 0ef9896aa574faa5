"""Nodes in an order in which each comes after those that feed it."""

import heapq

from onnxscope.model.graph import Graph, Node


def in_order(graph: Graph) -> list[Node]:
    """The file's own order wherever that is possible. Nodes in or behind a cycle come last."""
    order = dict.fromkeys([*_sorted(len(graph.nodes), _pairs(graph)), *range(len(graph.nodes))])
    return [graph.nodes[index] for index in order]


def in_cycles(graph: Graph) -> list[Node]:
    """The nodes that a cycle both feeds and is fed by."""
    pairs, count = _pairs(graph), len(graph.nodes)
    if all(source < target for source, target in pairs):
        return []
    free = {*_sorted(count, pairs), *_sorted(count, {(target, source) for source, target in pairs})}
    return [node for index, node in enumerate(graph.nodes) if index not in free]


def _pairs(graph: Graph) -> set[tuple[int, int]]:
    producers = {name: index for index, node in enumerate(graph.nodes) for name in node.outputs if name}
    return {
        (producers[name], i) for i, node in enumerate(graph.nodes) for name in node.all_inputs() if name in producers
    }


def _sorted(count: int, pairs: set[tuple[int, int]]) -> list[int]:
    """Those that can be sorted."""
    waiting, readers = [0] * count, [list[int]() for _ in range(count)]
    for source, target in pairs:
        waiting[target] += 1
        readers[source].append(target)
    ready, order = [index for index in range(count) if not waiting[index]], []
    while ready:
        order.append(index := heapq.heappop(ready))
        for reader in readers[index]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    return order
