"""Painting the part of a scene that is on screen, in as much detail as the zoom allows."""

from collections.abc import Collection, Mapping

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QApplication

from onnxscope.gui import theme
from onnxscope.gui.pages.graph.raster import Array, rasterize
from onnxscope.layout.categories import COLOURS
from onnxscope.layout.labels import edge_label, labelled_wires
from onnxscope.layout.overlay import NEUTRAL, Overlay
from onnxscope.layout.scene import HEADER, LINE, Scene, is_pill
from onnxscope.model.values import Value

_DETAIL_FROM, _SMALL_TEXT_FROM = 0.42, 0.6
_MOST_IN_DETAIL, _MOST_FRAMES = 500, 150
_ELIDE = Qt.TextElideMode.ElideRight


class Drawing:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.types: Mapping[str, Value] = {}
        self.overlay: Overlay | None = None
        self.selected: Collection[int] = ()
        self._lit: Collection[int] | None = None
        self._is_open = np.array([box.is_open for box in scene.boxes], bool)
        self._labels = labelled_wires(scene)
        ends = scene.segments.reshape(-1, 2, 2)
        self._segment_bounds = np.hstack([ends.min(axis=1), ends.max(axis=1)]).T.copy()
        self._box_bounds = scene.rects.T.copy()
        self._colours: Array | None = None
        self._font, self._small = QFont(QApplication.font()), QFont(QApplication.font())
        for font, size in ((self._font, 12), (self._small, 10)):
            font.setPixelSize(size)
            font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        self._metrics = {False: QFontMetricsF(self._font), True: QFontMetricsF(self._small)}
        self._fitted: dict[tuple[str, float], str] = {}

    def restyle(self, overlay: Overlay | None, lit: Collection[int] | None) -> None:
        """`lit` holds the items to highlight, and all else is dimmed."""
        outline = self.scene.outline
        self.overlay, self._colours = overlay, None
        self._lit = lit and {*lit, *(holder for index in lit for holder in outline.ancestors(index))}

    def box_at(self, point: QPointF) -> int | None:
        found = _touching(self._box_bounds, QRectF(point, point))
        return int(found[-1]) if len(found) else None

    def paint(self, painter: QPainter, view: QRectF, scale: float) -> None:
        """`view` is the part of the scene to paint. The painter is in pixels, with that part's corner at its origin."""
        boxes, segments = _touching(self._box_bounds, view), _touching(self._segment_bounds, view)
        frames, leaves = boxes[self._is_open[boxes]], boxes[~self._is_open[boxes]]
        self._paint_frames(painter, frames, view, scale)
        if scale < _DETAIL_FROM or (len(leaves) > _MOST_IN_DETAIL and scale < 1):
            self._paint_from_afar(painter, leaves, segments, view, scale)
            return
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(scale, scale)
        painter.translate(-view.topLeft())
        self._paint_wires(painter, segments, view, with_labels=scale >= _SMALL_TEXT_FROM)
        for index, rect in zip(leaves.tolist(), self.scene.rects[leaves].tolist(), strict=True):
            self._paint_box(painter, index, _rect(rect), with_lines=scale >= _SMALL_TEXT_FROM)
        painter.restore()

    def colour_of(self, item: int) -> str:
        return (
            self.overlay.colours.get(item, NEUTRAL)
            if self.overlay
            else COLOURS[self.scene.outline.items[item].category]
        )

    def _paint_frames(self, painter: QPainter, frames: Array, view: QRectF, scale: float) -> None:
        rects = (self.scene.rects[frames] - [view.left(), view.top()] * 2) * scale
        large = np.flatnonzero((rects[:, 3] - rects[:, 1] > 14) & (rects[:, 2] - rects[:, 0] > 14))[:_MOST_FRAMES]
        screen = QRectF(-20, -20, view.width() * scale + 40, view.height() * scale + 40)
        painter.setFont(self._font if scale >= _SMALL_TEXT_FROM else self._small)
        titles_end = -100.0
        for index, corners in zip(frames[large].tolist(), rects[large].tolist(), strict=True):
            box, rect = self.scene.boxes[index], _rect(corners)
            is_selected, visible = box.item in self.selected, rect & screen
            painter.fillRect(
                QRectF(rect.left(), rect.top(), rect.width(), HEADER * scale) & screen, theme.colour("raised")
            )
            painter.setPen(
                QPen(theme.colour("accent" if is_selected else "faint", 255 if is_selected else 150), 1 + is_selected)
            )
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(visible)
            if (
                rect.width() > 50
                and rect.top() > -HEADER * scale
                and (scale > _DETAIL_FROM or abs(rect.top() - titles_end) > 12)
            ):
                note = self.overlay.notes.get(box.item, "") if self.overlay else ""
                room = QRectF(
                    visible.left() + 6 if rect.left() > 0 else 6, rect.top(), rect.width() - 10, max(HEADER * scale, 13)
                )
                painter.setPen(theme.colour("text"))
                painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, f"▾ {box.title}   {note}")
                titles_end = rect.top()

    def thumbnail(self, across: float, down: float) -> QImage:
        scene, factors = self.scene, np.array([across, down] * 2)
        leaves, size = np.flatnonzero(~self._is_open), (scene.width * across, scene.height * down)
        return self._raster(leaves, scene.rects[leaves] * factors, scene.segments * factors, *size)

    def _raster(self, leaves: Array, rects: Array, lines: Array, width: float, height: float) -> QImage:
        if self._colours is None:
            faded = theme.colour("line").rgba()
            self._colours = np.array(
                [
                    faded
                    if box.stub_of or not self._is_lit(box.item)
                    else 0xFF000000 | int(self.colour_of(box.item)[1:], 16)
                    for box in self.scene.boxes
                ],
                np.uint32,
            )
        ink = theme.colour("faint").rgba()
        return rasterize(rects, self._colours[leaves], lines, ink, max(round(width), 1), max(round(height), 1))

    def _paint_from_afar(self, painter: QPainter, leaves: Array, segments: Array, view: QRectF, scale: float) -> None:
        scene, origin = self.scene, np.array([view.left(), view.top()] * 2)
        rects, lines = (scene.rects[leaves] - origin) * scale, (scene.segments[segments] - origin) * scale
        painter.drawImage(0, 0, self._raster(leaves, rects, lines, view.width() * scale, view.height() * scale))
        painter.setPen(QPen(theme.colour("accent"), 2))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for item in list(self.selected)[:_MOST_FRAMES]:
            corners = (scene.rects[scene.box_of[scene.shown_as[item]]] - origin) * scale
            painter.drawRect(_rect(corners.tolist()).adjusted(-3, -3, 3, 3))

    def _is_lit(self, item: int) -> bool:
        return not self._lit or item in self._lit

    def _paint_wires(self, painter: QPainter, segments: Array, view: QRectF, *, with_labels: bool) -> None:
        scene = self.scene
        owners = scene.segment_wires[segments].tolist()
        tones = {wire: self._tone_of(wire) for wire in set(owners)}
        paths, lines = (
            {tone: QPainterPath() for tone in set(tones.values())},
            {tone: list[QLineF]() for tone in tones.values()},
        )
        # Wires that share a trunk share segments, which would look heavier if drawn twice.
        for (x0, y0, x1, y1), tone in dict.fromkeys(
            zip(map(tuple, scene.segments[segments].tolist()), map(tones.get, owners), strict=True)
        ):
            assert tone
            if x0 == x1:
                lines[tone].append(QLineF(x0, max(min(y0, y1), view.top()), x0, min(max(y0, y1), view.bottom())))
            else:
                paths[tone].moveTo(x0, y0)
                paths[tone].cubicTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1 - 4 * (y1 > y0))
                paths[tone].lineTo(x1, y1)
        for wire, tone in tones.items():
            if scene.wires[wire].meets_its_target:
                (_, before), (x, y) = scene.wires[wire].points[-2:]
                back = y - 5 if y >= before else y + 5
                lines[tone] += [QLineF(x - 3, back, x, y), QLineF(x + 3, back, x, y)]
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for tone in sorted(paths, key=lambda tone: tone == "accent"):
            painter.setPen(QPen(theme.colour(tone), 0))
            painter.drawPath(paths[tone])
            painter.drawLines(lines[tone])
        painter.setFont(self._small)
        painter.setPen(theme.colour("muted"))
        for wire in tones.keys() & self._labels.keys() if with_labels else ():
            x, y = self._labels[wire]
            if label := edge_label(scene.wires[wire], self.types):
                painter.fillRect(
                    QRectF(x - 1, y + 1, self._metrics[True].horizontalAdvance(label) + 2, 11),
                    theme.colour("window", 215),
                )
                painter.drawText(QPointF(x, y + 10), label)

    def _tone_of(self, wire: int) -> str:
        edges, shown_as = self.scene.wires[wire].edges[:50], self.scene.shown_as
        if self.selected and any(
            shown_as[e.source] in self.selected or shown_as[e.target] in self.selected for e in edges
        ):
            return "accent"
        return "muted" if any(self._is_lit(edge.source) and self._is_lit(edge.target) for edge in edges) else "line"

    def _paint_box(self, painter: QPainter, index: int, rect: QRectF, *, with_lines: bool) -> None:
        box = self.scene.boxes[index]
        item = self.scene.outline.items[box.item]
        painter.setOpacity(1 if self._is_lit(box.item) else 0.25)
        if box.stub_of:
            painter.fillRect(rect, theme.colour("raised"))
            self._write(
                painter,
                box.title,
                rect.left() + 5,
                rect.top() + 11.5,
                rect.width() - 8,
                theme.colour("muted"),
                small=True,
            )
            return
        colour, radius = QColor(self.colour_of(box.item)), 11 if is_pill(item) else 4
        if item.lines:
            painter.setPen(QPen(colour, 0))
            painter.setBrush(theme.colour("surface"))
            painter.drawRoundedRect(rect, radius, radius)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour)
        painter.drawRoundedRect(QRectF(rect.left(), rect.top(), rect.width(), HEADER), radius, radius)
        if box.item in self.selected or item.problem:
            painter.setPen(QPen(theme.colour("accent" if box.item in self.selected else "bad"), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(rect.adjusted(-3, -3, 3, 3), radius + 3, radius + 3)
        title = "! " * bool(item.problem) + "▸ " * bool(self.scene.outline.children[box.item]) + box.title
        self._write(painter, title, rect.left() + 8, rect.top() + 15.5, rect.width() - 10, QColor("white"), small=False)
        for number, line in enumerate(item.lines if with_lines else ()):
            y = rect.top() + HEADER + 12 + number * LINE
            self._write(painter, line, rect.left() + 7, y, rect.width() - 9, theme.colour("text"), small=True)
        if with_lines and self.overlay and (note := self.overlay.notes.get(box.item)):
            width = self._metrics[True].horizontalAdvance(note)
            painter.fillRect(
                QRectF(rect.right() - width - 2, rect.top() - 13, width + 3, 12), theme.colour("window", 215)
            )
            self._write(
                painter, note, rect.right() - width, rect.top() - 3, width + 2, theme.colour("text"), small=True
            )

    def _write(
        self, painter: QPainter, text: str, x: float, y: float, room: float, ink: QColor, *, small: bool
    ) -> None:
        if (text, room) not in self._fitted:
            self._fitted[text, room] = self._metrics[small].elidedText(text, _ELIDE, room)
        painter.setFont(self._small if small else self._font)
        painter.setPen(ink)
        painter.drawText(QPointF(x, y), self._fitted[text, room])


def _touching(bounds: Array, view: QRectF) -> Array:
    left, top, right, bottom = bounds
    return np.flatnonzero(
        (bottom >= view.top()) & (top <= view.bottom()) & (right >= view.left()) & (left <= view.right())
    )


def _rect(corners: list[float]) -> QRectF:
    return QRectF(corners[0], corners[1], corners[2] - corners[0], corners[3] - corners[1])
