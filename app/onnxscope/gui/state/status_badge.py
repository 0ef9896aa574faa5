"""How a model or an outcome is shown at a glance: an icon, a colour, and a word that does not need the colour."""

from onnxscope.base.records import Record
from onnxscope.causes.cause import Status
from onnxscope.gui.state.document import Document
from onnxscope.model.findings import Severity


class StatusBadge(Record):
    """The names of an icon and of a colour of the theme, and a word."""

    icon: str
    tone: str
    word: str = ""


BY_STATUS = {
    Status.OK: StatusBadge("ok", "good", "Fine"),
    Status.ERROR: StatusBadge("error", "bad", "Error"),
    Status.CRASH: StatusBadge("crash", "bad", "Crashed"),
    Status.TIMEOUT: StatusBadge("clock", "bad", "Timed out"),
    Status.OUT_OF_MEMORY: StatusBadge("memory", "bad", "Out of memory"),
    Status.PROVIDER_UNUSED: StatusBadge("warning", "warn", "Fell back"),
    Status.CANCELLED: StatusBadge("stop", "muted", "Stopped"),
}
BY_SEVERITY = {
    Severity.ERROR: StatusBadge("error", "bad", "Error"),
    Severity.WARNING: StatusBadge("warning", "warn", "Warning"),
    Severity.NOTE: StatusBadge("note", "muted", "Note"),
}
WAITING = StatusBadge("clock", "muted", "Waiting…")
WHY_WAITING = "It starts when the work ahead of it has ended: nothing may overlap a timed run."


def badge_of(document: Document) -> StatusBadge:
    """The state of a model in the side list."""
    if document.waiting:
        return WAITING
    if document.activity:
        return StatusBadge("busy", "accent", f"{document.activity.value}…")
    if document.problem and not document.inspection:
        return StatusBadge("error", "bad", "Cannot be opened")
    if not document.inspection:
        return StatusBadge("busy", "muted", "Reading…")
    if document.stale:
        return StatusBadge("reload", "warn", "Changed on disk")
    if document.report and document.report.outcome.ok:
        return StatusBadge("ok", "good", document.report.outcome.achievement.capitalize())
    if document.report:
        return BY_STATUS[document.report.outcome.status]
    if document.inspection.has_errors:
        return StatusBadge("warning", "warn", "Has errors")
    return StatusBadge("idle", "muted", "Not loaded")
