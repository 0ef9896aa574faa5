"""What the views have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtWidgets import QWidget

from onnxscope.base.errors import UserError
from onnxscope.gui.state.jobs import Job, is_active
from onnxscope.tensors.data import Array

T = TypeVar("T")


class TensorView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._job: Job[Any] | None = None

    @property
    def is_drawn(self) -> bool:
        return not is_active(self._job)

    def axes_shown(self, array: Array) -> tuple[int, ...]:
        """The axes that it shows at once. The viewer picks one index of each of the others."""
        return tuple(range(array.ndim))

    def show_array(self, array: Array) -> None:
        raise NotImplementedError

    def compute(self, work: Callable[[], T], draw: Callable[[T], None]) -> None:
        """A large tensor takes a while to read. Only the answer to the latest request is drawn."""

        def finish(result: T | UserError) -> None:
            if not isinstance(result, UserError):
                draw(result)

        self._job = Job(self, lambda _: work(), finish, replaces=self._job).start()


def last_long_axes(array: Array, count: int) -> tuple[int, ...]:
    long_axes = [axis for axis, size in enumerate(array.shape) if size != 1]
    return tuple(long_axes[-count:])
