"""What can be learnt from the error of a failed run."""

import math
import re
from collections.abc import Iterator, Sequence

from onnxscope.base.records import Record
from onnxscope.model.graph import Node
from onnxscope.tensors.auto.flow import Flow

_NODE = re.compile(r"while running (\w+) node\. Name:'(.*?)' Status Message: ", re.DOTALL)
_RESHAPE = re.compile(r"Input shape:\s*\{([\d,]*)\}, requested shape:\s*\{([-\d,]*)\}")
_RANGES = (
    (re.compile(r"idx=(-?\d+) must be within the inclusive range \[-?\d+,\s*(-?\d+)\]"), 0),
    (re.compile(r"value (-?\d+) at index \d+ is out of range \[0, (\d+)\)"), -1),
)
_SOURCE_LINE = re.compile(r"\S+\.(?:cc|cpp|h|cu):\d+")


class Complaint(Record):
    words: str
    op_type: str = ""
    node: Node | None = None
    position: int = -1
    """How far into the graph the run came, or -1 if that is not known."""

    @property
    def bad_index(self) -> tuple[int, int] | None:
        """An index that was out of range, and the highest that is allowed."""
        for pattern, offset in _RANGES:
            if match := pattern.search(self.words):
                return int(match[1]), int(match[2]) + offset
        return None

    def suggested_sizes(self, current: int) -> Iterator[int]:
        """Sizes that might do for an axis that is now `current`."""
        if reshape := self.reshape:
            have, want = reshape
            if have and current * want % have == 0:
                yield current * want // have
            yield want
        numbers = list(dict.fromkeys(int(n) for n in re.findall(r"(?<![\w.])\d{1,7}(?![\w.]\w)", self.words)))[:8]
        if current in numbers:
            yield from numbers
        # The axis may have been halved a few times, or split into patches, on its way to the node.
        for have in filter(None, numbers):
            for want in numbers:
                if have > 1 and current % have == 0:
                    yield current // have * want
                if have > 2 and (side := math.isqrt(have - 1)) ** 2 in (have - 1, have) and current % side == 0:
                    yield current // side * math.isqrt(want)

    @property
    def reshape(self) -> tuple[int, int] | None:
        """How many elements a Reshape got, and how many its fixed dimensions make."""
        if not (match := _RESHAPE.search(self.words)):
            return None
        have, want = ([int(size) for size in sizes.split(",") if size] for sizes in match.groups())
        return math.prod(have), math.prod(size for size in want if size > 0)


def read_complaint(flow: Flow, error: str) -> Complaint:
    # A node in a subgraph is named after the If or Loop around it.
    matches = list(_NODE.finditer(error))
    words = _SOURCE_LINE.sub("", error[matches[-1].end() :] if matches else error)
    if not matches:
        return Complaint(words)
    op_type, name = matches[-1].groups()
    position = match_node(flow.nodes, name, op_type)
    return Complaint(words, op_type, flow.nodes[position] if position >= 0 else None, position)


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
