"""A pyqtgraph plot in our theme. Import it late: pyqtgraph takes a third of a second."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from onnxscope.gui import theme
from onnxscope.gui.widgets.basics import column


class Plot(QWidget):
    """Subclasses draw in `redraw`, which is also called when the theme changes."""

    def __init__(self, name: str, *, zoomable: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.view = pg.PlotWidget(enableMenu=False, background=None)
        self.view.setAntialiasing(True)
        self.view.setAcceptDrops(False)
        self.view.viewport().setAcceptDrops(False)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.canvas = self.view.getPlotItem()
        self.canvas.setMouseEnabled(x=zoomable, y=False)
        self.canvas.layout.setContentsMargins(2, 6, 12, 2)
        if not zoomable:
            self.canvas.hideButtons()
        self.setLayout(column(self.view))
        self._colour_axes()
        theme.current.changed.connect(self._on_theme_changed)

    def redraw(self) -> None:
        raise NotImplementedError

    def pen(self, role: str, width: float = 1, *, dashed: bool = False) -> Any:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        return pg.mkPen(theme.colour(role), width=width, style=style)

    def _on_theme_changed(self) -> None:
        self._colour_axes()
        self.redraw()

    def _colour_axes(self) -> None:
        self.view.setBackground(theme.colour("surface"))
        for side in ("left", "bottom"):
            axis = self.canvas.getAxis(side)
            axis.setPen(self.pen("line"))
            axis.setTextPen(self.pen("muted"))
            axis.setStyle(maxTickLevel=0)
