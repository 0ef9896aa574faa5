"""What can be learnt from the error of a failed run."""

import math
from collections.abc import Iterator

from onnxscope.base.records import Record
from onnxscope.causes.ort_errors import IndexOutOfRange, OrtError, ReshapeMismatch
from onnxscope.causes.parsing import KernelError, kernel_error
from onnxscope.model.graph import Node
from onnxscope.model.node_names import match_node
from onnxscope.tensors.auto.flow import Flow


class Complaint(Record):
    """An error of a run, placed in the user's graph."""

    cause: OrtError
    kernel: KernelError
    node: Node | None = None
    position: int = -1
    """How far into the graph the run came, or -1 if that is not known."""

    @property
    def bad_index(self) -> tuple[int, int] | None:
        """An index that was out of range, and the highest that is allowed."""
        return (self.cause.index, self.cause.size - 1) if isinstance(self.cause, IndexOutOfRange) else None

    def suggested_sizes(self, current: int) -> Iterator[int]:
        """Sizes that might do for an axis that is now `current`."""
        if reshape := self.reshape:
            have, want = reshape
            if have and current * want % have == 0:
                yield current * want // have
            yield want
        numbers = self.kernel.numbers[:8]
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
        if not isinstance(self.cause, ReshapeMismatch):
            return None
        return math.prod(self.cause.shape), math.prod(size for size in self.cause.requested if size > 0)


def read_complaint(flow: Flow, cause: OrtError, message: str) -> Complaint:
    """Find the user's node behind an error."""
    kernel = kernel_error(message)
    position = match_node(flow.nodes, kernel.node_name, kernel.op_type) if kernel.op_type else -1
    return Complaint(cause, kernel, flow.nodes[position] if position >= 0 else None, position)
