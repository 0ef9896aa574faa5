"""The strip that holds a verdict."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from onnxscope.gui.state.status_badge import BY_STATUS, StatusBadge
from onnxscope.gui.widgets.basics import Grow, IconLabel, Label, column, restyle, row

if TYPE_CHECKING:
    from onnxscope.trial.outcome import Outcome


class Notice(QFrame):
    """A tinted strip: an icon, a sentence or two, and buttons."""

    def __init__(self, *buttons: QWidget) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self._icon = IconLabel(size=22)
        self.headline, self.detail = Label("", "heading", wrap=True), Label(wrap=True)
        layout = row(self._icon, Grow(column(self.headline, self.detail, gap=2)), margin=(14, 8, 12, 8), gap=10)
        for widget in buttons:
            layout.addWidget(widget, 0, Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(layout)

    def show_message(self, badge: StatusBadge, headline: str, detail: str = "") -> None:
        restyle(self, "tone", badge.tone)
        self._icon.set_icon(badge.icon, badge.tone)
        self.headline.setText(headline)
        self.detail.show_text(detail)

    def show_outcome(self, outcome: "Outcome") -> None:
        self.show_message(BY_STATUS[outcome.status], outcome.headline, f"{outcome.detail} {outcome.advice}".strip())
