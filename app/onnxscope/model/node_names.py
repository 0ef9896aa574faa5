"""From ONNX Runtime's name for a node back to the user's node."""

from collections.abc import Sequence

from onnxscope.model.graph import Node


def match_node(nodes: Sequence[Node], name: str, op_type: str) -> int:
    """The position of the node that `name` stands for, or -1.

    Optimizers name a new node after an old one or its output, with something added.
    """
    best, longest = -1, 0
    for position, node in enumerate(nodes if name else ()):
        if node.name == name:
            return position
        for known in (node.name, *node.outputs):
            if len(known) > max(longest, 2) and known in name:
                best, longest = position, len(known)
    alike = [position for position, node in enumerate(nodes) if node.op_type == op_type]
    return alike[0] if best < 0 and len(alike) == 1 else best
