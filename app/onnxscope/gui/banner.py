"""The verdict, with the next step as a button."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from onnxscope.gui.commands import Commands
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.standing import BY_STATUS, Standing
from onnxscope.gui.widgets.basics import IconLabel, Label, button, column, restyle, row
from onnxscope.trial.outcome import Status
from onnxscope.trial.remedy import package_to_try


class Notice(QFrame):
    """A tinted strip: an icon, a sentence or two, and buttons."""

    def __init__(self, *buttons: QWidget) -> None:
        super().__init__()
        self.setProperty("role", "notice")
        self._icon = IconLabel(size=22)
        self.headline, self.detail = Label("", "heading", wrap=True), Label(wrap=True)
        layout = row(self._icon, gap=10)
        layout.setContentsMargins(14, 8, 12, 8)
        layout.addLayout(column(self.headline, self.detail, gap=2), 1)
        for widget in buttons:
            layout.addWidget(widget, 0, Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(layout)

    def say(self, standing: Standing, headline: str, detail: str = "") -> None:
        restyle(self, "tone", standing.tone)
        self._icon.set_icon(standing.icon, standing.tone)
        self.headline.setText(headline)
        self.detail.show_text(detail)


class Banner(Notice):
    def __init__(self, commands: Commands, diagnose: Callable[[], None]) -> None:
        self.diagnose = button("Diagnose", diagnose, primary=True)
        self.retry = button("", commands.retry)
        self.details = button("Details", commands.show_details)
        self.export = button("", commands.export_report)
        self.node = button("Show node", commands.show_failed_node)
        self._package = ""
        self.get = button("", lambda: commands.manage_runtimes(release=self._package), primary=True)
        super().__init__(self.retry, self.node, self.details, self.export, self.get, self.diagnose)

    def show_document(self, document: Document, *, offer_diagnose: bool) -> None:
        report = None if document.busy or document.problem else document.report
        self.details.setVisible(report is not None)
        self.export.setVisible(report is not None)
        self.node.setVisible(bool(report and report.outcome.node))
        has_failed = bool(report and not report.outcome.worked and report.outcome.status is not Status.CANCELLED)
        self.diagnose.setVisible(has_failed and offer_diagnose)
        self._package = package_to_try(report.outcome) if report else ""
        self.get.setText(f"Get {self._package}…")
        self.get.setVisible(bool(self._package))
        remedy = report.remedy if report else None
        self.retry.setVisible(remedy is not None)
        self.retry.setText(remedy.title if remedy else "")
        if document.activity:
            busy = Standing("busy", "accent", "")
            self.say(
                busy,
                f"{document.activity} {document.path.name}…",
                "It is in a separate process, and can be stopped.",
            )
        elif document.problem:
            self.say(BY_STATUS[Status.ERROR], document.problem.problem, document.problem.advice)
        elif report:
            outcome = report.outcome
            advice = "" if remedy and outcome.advice.startswith("Try again") else outcome.advice  # The button says it.
            self.say(BY_STATUS[outcome.status], outcome.headline, f"{outcome.detail} {advice}".strip())
            self.export.setText("Crash report…" if outcome.status is Status.CRASH else "Export report…")
        else:
            self.say(Standing("idle", "muted", ""), "Not loaded.", "Press Load to try it in ONNX Runtime.")
