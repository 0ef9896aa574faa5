"""A tensor as a heat map, or as a colour image."""

import numpy as np
from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import QHelpEvent, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from onnxscope.gui.viewers.view import TensorView, last_long_axes
from onnxscope.gui.widgets.basics import Grow, Label, column
from onnxscope.tensors import views
from onnxscope.tensors.data import Array
from onnxscope.tensors.figures import format_number

# Dark to light, so that it reads without colour too.
_RAMP = np.array([(20, 24, 60), (47, 98, 217), (90, 200, 200), (250, 240, 170)])
_NOT_FINITE = (255, 40, 40)


class _Canvas(QWidget):
    def __init__(self, *, keep_aspect: bool) -> None:
        super().__init__()
        self.image, self.array = QImage(), np.zeros((1, 1))
        self._keep_aspect = keep_aspect

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.image.width() > self.width())
            painter.drawImage(self._area(), self.image)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (area := self._area()).contains(event.pos()):
            y = (event.y() - area.top()) * self.array.shape[0] // area.height()
            x = (event.x() - area.left()) * self.array.shape[1] // area.width()
            QToolTip.showText(event.globalPos(), f"[{y}, {x}] = {self.array[y, x]!s}", self)
            return True
        return super().event(event)

    def _area(self) -> QRect:
        size = QSize(self.array.shape[1], self.array.shape[0])
        if not self._keep_aspect and max(self.array.shape[:2]) > 4 * min(self.array.shape[:2]):
            return self.rect()
        area = QRect(self.rect().topLeft(), size.scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(self.rect().center())
        return area


class _PictureView(TensorView):
    keeps_aspect = False

    def __init__(self) -> None:
        super().__init__()
        self.canvas, self.legend = _Canvas(keep_aspect=self.keeps_aspect), Label("", "muted", wrap=True)
        self.setLayout(column(Grow(self.canvas), self.legend, gap=4))

    def show_array(self, array: Array) -> None:
        def draw(result: tuple[Array, str]) -> None:
            pixels, legend = result
            height, width, _ = pixels.shape
            self.canvas.image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
            self.canvas.array = array
            self.canvas.update()
            self.legend.setText(legend)

        self.compute(lambda: _pixels(array), draw)


class HeatMapView(_PictureView):
    def axes_shown(self, array: Array) -> tuple[int, ...]:
        return last_long_axes(array, 2)


class ImageView(_PictureView):
    keeps_aspect = True

    def axes_shown(self, array: Array) -> tuple[int, ...]:
        return tuple(range(array.ndim - 3, array.ndim))

    def show_array(self, array: Array) -> None:
        super().show_array(np.moveaxis(array, views.colour_axis(array) or -1, -1)[..., :3])


def _pixels(plane: Array) -> tuple[Array, str]:
    thinned = views.thinned(plane)
    unit, low, high = views.scaled(thinned)
    bad, unit = np.isnan(unit), np.nan_to_num(unit)
    if plane.ndim == 2:
        stops = np.linspace(0, 1, len(_RAMP))
        pixels = np.stack([np.interp(unit, stops, channel) for channel in _RAMP.T], axis=-1)
    else:
        pixels, bad = unit * 255, np.asarray(bad.any(axis=-1))
    pixels[bad] = _NOT_FINITE
    size = f"{plane.shape[0]:,} × {plane.shape[1]:,}"
    legend = f"{size}, from {format_number(low)} (dark) to {format_number(high)} (light)."
    if bad.any():
        legend += " Red is NaN or infinite."
    if thinned.shape != plane.shape:
        legend += " Thinned to fit."
    return np.ascontiguousarray(pixels, np.uint8), legend
