"""A tensor as a table. Only the cells on screen are ever read."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtWidgets import QSpinBox

from onnxscope.base.text import printable, shorten
from onnxscope.gui import theme
from onnxscope.gui.viewers.view import TensorView, last_long_axes
from onnxscope.gui.widgets.basics import STRETCH, Label, column, named, panel, row
from onnxscope.gui.widgets.table import FULL_TEXT, LEFT, RIGHT, CopyableView, Index
from onnxscope.tensors.data import Array
from onnxscope.tensors.npy import portable

# Qt keeps a record for each row and column, so a longer axis is shown a window at a time.
_WINDOW = 200_000
_ROOT = QModelIndex()
_Role = Qt.ItemDataRole
_DISPLAY, _ALIGNMENT, _COLOUR = map(int, (_Role.DisplayRole, _Role.TextAlignmentRole, _Role.ForegroundRole))
_FULL = int(FULL_TEXT)


class _Cells(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self._array: Array = np.empty((0, 0))
        self._origin = (0, 0)

    def show(self, array: Array, top: int, left: int) -> None:
        self.beginResetModel()
        self._array, self._origin = array[top : top + _WINDOW, left : left + _WINDOW], (top, left)
        self.endResetModel()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return len(self._array)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return int(self._array.shape[1])

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY) -> Any:
        if role == _DISPLAY:
            top, left = self._origin
            return str(section + (left if orientation == Qt.Orientation.Horizontal else top))
        return RIGHT if role == _ALIGNMENT else None

    def data(self, index: Index, role: int = _DISPLAY) -> Any:
        if role == _ALIGNMENT:
            return LEFT if self._array.dtype.hasobject else RIGHT
        if role not in (_DISPLAY, _COLOUR, _FULL):
            return None
        value = self._array[index.row(), index.column()]
        if not self._array.dtype.hasobject:
            value = portable(np.asarray(value))[()]
        is_float = isinstance(value, float | np.floating)
        if role == _COLOUR:
            return theme.colour("bad") if is_float and not np.isfinite(value) else None
        if role == _FULL:
            return str(value)
        return f"{value:.5g}" if is_float else printable(shorten(str(value), 300))


class GridView(TensorView):
    def __init__(self) -> None:
        super().__init__()
        self._array: Array = np.empty((0, 0))
        self._cells = _Cells()
        self.table = CopyableView("Values", self._cells)
        self.table.verticalHeader().show()
        self.table.horizontalHeader().setDefaultSectionSize(92)
        self.top = named(QSpinBox(prefix="from row "), "First row")
        self.left = named(QSpinBox(prefix="from column "), "First column")
        for box in (self.top, self.left):
            box.setSingleStep(_WINDOW)
            box.valueChanged.connect(self._show_window)
        self._window_row = panel(row(Label(f"{_WINDOW:,} at a time", "muted"), self.top, self.left, STRETCH))
        self._empty = Label("There are no values.", "muted")
        self.setLayout(column(self._window_row, self._empty, self.table))

    def axes_shown(self, array: Array) -> tuple[int, ...]:
        return last_long_axes(array, 2)

    def show_array(self, array: Array) -> None:
        self._array = array if array.ndim == 2 else array.reshape(array.size, 1)
        for box, size in zip((self.top, self.left), self._array.shape, strict=True):
            box.setMaximum(min(size, 2**31) - 1 if size > _WINDOW else 0)
            box.setVisible(size > _WINDOW)
        self._window_row.setVisible(max(self._array.shape) > _WINDOW)
        self._empty.setVisible(not array.size)
        self.table.horizontalHeader().setDefaultSectionSize(200 if array.dtype.hasobject else 92)
        self._show_window()

    def _show_window(self) -> None:
        self._cells.show(self._array, self.top.value(), self.left.value())
