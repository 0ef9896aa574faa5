"""Nodes in an order in which each comes after those that feed it."""

import heapq

from onnxscope.model.graph import Graph, Node


def in_order(graph: Graph) -> list[Node]:
    """The file's own order wherever that is possible. Nodes in or behind a cycle come last."""
    producers = {name: index for index, node in enumerate(graph.nodes) for name in node.outputs if name}
    waiting = [{producers[name] for name in node.all_inputs() if name in producers} for node in graph.nodes]
    readers: list[list[int]] = [[] for _ in graph.nodes]
    for index, sources in enumerate(waiting):
        for source in sources:
            readers[source].append(index)
    ready, order = [index for index, sources in enumerate(waiting) if not sources], []
    while ready:
        order.append(index := heapq.heappop(ready))
        for reader in readers[index]:
            waiting[reader].discard(index)
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    order += [index for index, sources in enumerate(waiting) if sources]
    return [graph.nodes[index] for index in order]
