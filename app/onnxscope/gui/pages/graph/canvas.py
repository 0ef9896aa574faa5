"""The view of the graph: zooming, panning, picking, and the minimap."""

from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QToolTip, QWidget

from onnxscope.gui import theme
from onnxscope.gui.pages.graph.drawing import Drawing
from onnxscope.gui.widgets.basics import tooltip
from onnxscope.layout.scene import HEADER

_MOST_ZOOM, _READABLE = 3.0, 0.62
_MINIMAP = QSizeF(110, 190)
_LONGEST_PNG_SIDE, _MOST_PNG_PIXELS = 16_000, 40e6
_STEPS = {Qt.Key.Key_Up: "up", Qt.Key.Key_Down: "down", Qt.Key.Key_Left: "left", Qt.Key.Key_Right: "right"}


class Canvas(QWidget):
    picked = Signal(object, bool)
    """An item or None, and whether to add it to the selection."""
    toggled = Signal(int)
    followed = Signal(int)
    stepped = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Graph. Arrow keys follow edges, Enter opens a group, F fits.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.drawing: Drawing | None = None
        self.scale, self.origin = 1.0, QPointF()
        self._minimap: QImage | None = None
        self._pressed_at: QPointF | None = None
        self._dragged = self._in_minimap = False
        theme.current.changed.connect(self.refresh)

    @property
    def view(self) -> QRectF:
        return QRectF(self.origin, QSizeF(self.size()) / self.scale)

    def rect_of(self, item: int) -> QRectF:
        assert self.drawing
        scene = self.drawing.scene
        left, top, right, bottom = scene.rects[scene.box_of[scene.shown_as[item]]].tolist()
        return QRectF(left, top, right - left, bottom - top)

    def anchor_of(self, item: int) -> QPointF:
        """Where on screen the middle of an item's top edge is."""
        rect = self.rect_of(item)
        return (QPointF(rect.center().x(), rect.top()) - self.origin) * self.scale

    def hold(self, item: int, anchor: QPointF) -> None:
        """Move the view so that the item is at `anchor` again."""
        self.origin += (self.anchor_of(item) - anchor) / self.scale
        self.update()

    def refresh(self) -> None:
        self._minimap = None
        self.update()

    def fit(self) -> None:
        if self.drawing:
            scene = self.drawing.scene
            self.scale = self._fitting_scale()
            self._centre_on(QPointF(scene.width / 2, scene.height / 2))

    def show_start(self) -> None:
        """All of it if that can be read, and else its top."""
        self.fit()
        if self.drawing and self.scale < _READABLE and len(rects := self.drawing.scene.rects):
            self.scale, upper = 0.9, rects[rects[:, 1] < rects[:, 1].min() + self.height()]
            upper = upper[upper[:, 2] - upper[:, 0] < self.width()] if len(upper) > 3 else upper
            centres = sorted((upper[:, 0] + upper[:, 2]).tolist()) or [self.drawing.scene.width]
            self.origin = QPointF(centres[len(centres) // 2] / 2 - self.view.width() / 2, 8)

    def reveal(self, item: int) -> None:
        rect = self.rect_of(item)
        middle = self.view.adjusted(60, 20, -60, -self.view.height() / 3)
        if self.scale < _READABLE or not middle.contains(QPointF(rect.center().x(), rect.top())):
            self.scale = max(self.scale, 0.9)
            self._centre_on(QPointF(rect.center().x(), rect.top() + HEADER))
        self.update()

    def zoom(self, factor: float, around: QPointF | None = None) -> None:
        around = QPointF(self.rect().center()) if around is None else around
        fixed = self.origin + around / self.scale
        self.scale = min(max(self.scale * factor, self._fitting_scale() * 0.6), _MOST_ZOOM)
        self.origin = fixed - around / self.scale
        self.update()

    def picture(self) -> QImage:
        """The whole scene as it is opened, as sharp as its size allows."""
        assert self.drawing
        scene = self.drawing.scene
        longest, area = max(scene.width, scene.height), scene.width * scene.height
        scale = min(2, _LONGEST_PNG_SIDE / longest, (_MOST_PNG_PIXELS / area) ** 0.5)
        image = QImage(max(int(scene.width * scale), 1), max(int(scene.height * scale), 1), QImage.Format.Format_RGB32)
        image.fill(theme.colour("window"))
        with QPainter(image) as painter:
            self.drawing.paint(painter, QRectF(0, 0, scene.width, scene.height), scale)
        return image

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.colour("window"))
            if self.drawing:
                self.drawing.paint(painter, self.view, self.scale)
                self._paint_minimap(painter)

    def wheelEvent(self, event: QWheelEvent) -> None:
        # A touchpad scrolls, and zooms with Ctrl. A wheel zooms.
        if not event.pixelDelta().isNull() and event.phase() != Qt.ScrollPhase.NoScrollPhase and not event.modifiers():
            self.origin -= QPointF(event.pixelDelta()) / self.scale
            self.update()
        else:
            self.zoom(1.0018 ** event.angleDelta().y(), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at, self._dragged = event.position(), False
        self._in_minimap = self._minimap_area().contains(event.position())
        if self._in_minimap:
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None or not self.drawing:
            return
        if self._in_minimap:
            area, scene = self._minimap_area(), self.drawing.scene
            inside = event.position() - area.topLeft()
            self._centre_on(QPointF(inside.x() / area.width() * scene.width, inside.y() / area.height() * scene.height))
        elif self._dragged or (event.position() - self._pressed_at).manhattanLength() > 4:
            self.origin -= (event.position() - self._pressed_at) / self.scale
            self._pressed_at, self._dragged = event.position(), True
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_a_click = self._pressed_at is not None and not (self._dragged or self._in_minimap)
        self._pressed_at = None
        if not (was_a_click and self.drawing):
            return
        index = self._box_at(event.position())
        box = None if index is None else self.drawing.scene.boxes[index]
        if box and box.stub_of:
            self.followed.emit(box.item)
        else:
            self.picked.emit(box.item if box else None, bool(event.modifiers()))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.drawing and (index := self._box_at(event.position())) is not None:
            self.toggled.emit(self.drawing.scene.boxes[index].item)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _STEPS:
            self.stepped.emit(_STEPS[key])
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.drawing:
            if self.drawing.selected:
                self.toggled.emit(next(iter(self.drawing.selected)))
        elif key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            self.zoom(0.8 if key == Qt.Key.Key_Minus else 1.25)
        elif key == Qt.Key.Key_F:
            self.fit()
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.drawing:
            index = self._box_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), "" if index is None else tooltip(self.describe(index)), self)
            return True
        return super().event(event)

    def describe(self, index: int) -> str:
        assert self.drawing
        box, outline = self.drawing.scene.boxes[index], self.drawing.scene.outline
        item = outline.items[box.item]
        if box.stub_of:
            return f"{box.stub_of.tensor}\nA long edge. Click to go to its other end."
        action = "close" if box.is_open else "open"
        hint = f"Double-click to {action}." if outline.children[box.item] else ""
        return "\n".join(filter(None, (item.node.label if item.node else item.title, item.problem, hint)))

    def _box_at(self, position: QPointF) -> int | None:
        """An open group is hit only on its title, so that its inside can be dragged and cleared like the background."""
        assert self.drawing
        point = self.origin + position / self.scale
        index = self.drawing.box_at(point)
        if index is None or not self.drawing.scene.boxes[index].is_open:
            return index
        return index if point.y() - self.drawing.scene.rects[index, 1] < max(HEADER, 13 / self.scale) else None

    def _fitting_scale(self) -> float:
        scene = self.drawing.scene if self.drawing else None
        return min(self.width() / (scene.width + 20), self.height() / (scene.height + 10), 1.1) if scene else 1

    def _centre_on(self, point: QPointF) -> None:
        self.origin = point - QPointF(self.width(), self.height()) / self.scale / 2
        self.update()

    def _minimap_area(self) -> QRectF:
        scene = self.drawing.scene if self.drawing else None
        if not scene or self.view.contains(QRectF(20, 20, max(scene.width - 40, 1), max(scene.height - 40, 1))):
            return QRectF()
        # A long model would be a hairline if its proportions were kept.
        size = QSizeF(scene.width, scene.height).scaled(_MINIMAP, Qt.AspectRatioMode.KeepAspectRatio)
        size = size.expandedTo(QSizeF(44, 44))
        return QRectF(QPointF(self.width() - size.width() - 10, self.height() - size.height() - 10), size)

    def _paint_minimap(self, painter: QPainter) -> None:
        if (area := self._minimap_area()).isEmpty() or not self.drawing:
            return
        across, down = area.width() / self.drawing.scene.width, area.height() / self.drawing.scene.height
        if self._minimap is None:
            self._minimap = self.drawing.thumbnail(across, down)
        painter.setOpacity(1)
        painter.setPen(theme.colour("line"))
        painter.setBrush(theme.colour("surface"))
        painter.drawRect(area.adjusted(-3, -3, 3, 3))
        painter.drawImage(area.topLeft(), self._minimap)
        view = self.view
        seen = QRectF(view.left() * across, view.top() * down, view.width() * across, max(view.height() * down, 2))
        painter.setPen(QPen(theme.colour("accent"), 1))
        painter.setBrush(theme.colour("accent", 40))
        painter.drawRect(seen.translated(area.topLeft()) & area.adjusted(-2, -2, 2, 2))
