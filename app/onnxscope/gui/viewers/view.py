"""What the views have in common."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtWidgets import QWidget

from onnxscope.gui.state.tasks import in_background
from onnxscope.tensors.data import Array

T = TypeVar("T")


class TensorView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.is_drawn = True
        self._latest = 0

    def axes_shown(self, array: Array) -> tuple[int, ...]:
        """The axes that it shows at once. The viewer picks one index of each of the others."""
        return tuple(range(array.ndim))

    def show_array(self, array: Array) -> None:
        raise NotImplementedError

    def compute(self, work: Callable[[], T], draw: Callable[[T], None]) -> None:
        """A large tensor takes a while to read. Only the answer to the latest request is drawn."""
        self._latest += 1
        self.is_drawn, request = False, self._latest

        def finish(result: T) -> None:
            if request == self._latest:
                draw(result)
                self.is_drawn = True

        in_background(work, finish)


def last_long_axes(array: Array, count: int) -> tuple[int, ...]:
    long_axes = [axis for axis, size in enumerate(array.shape) if size != 1]
    return tuple(long_axes[-count:])
