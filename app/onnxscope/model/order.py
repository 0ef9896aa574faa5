"""Nodes in an order in which each comes after those that feed it."""

from onnxscope.model.graph import Graph, Node


def in_order(graph: Graph) -> list[Node]:
    """The same as `graph.index.topological_order()`."""
    return graph.index.topological_order()
