"""How a model or an outcome is shown at a glance: an icon, a colour, and a word that does not need the colour."""

from onnxscope.base.records import Record
from onnxscope.gui.state.document import Document
from onnxscope.model.findings import Severity
from onnxscope.trial.outcome import Status


class Standing(Record):
    icon: str
    tone: str
    word: str


BY_STATUS = {
    Status.OK: Standing("ok", "good", "Fine"),
    Status.ERROR: Standing("error", "bad", "Error"),
    Status.CRASH: Standing("crash", "bad", "Crashed"),
    Status.TIMEOUT: Standing("clock", "bad", "Timed out"),
    Status.OUT_OF_MEMORY: Standing("memory", "bad", "Out of memory"),
    Status.PROVIDER_UNUSED: Standing("warning", "warn", "Fell back"),
    Status.CANCELLED: Standing("stop", "muted", "Stopped"),
}
BY_SEVERITY = {
    Severity.ERROR: Standing("error", "bad", "Error"),
    Severity.WARNING: Standing("warning", "warn", "Warning"),
    Severity.NOTE: Standing("note", "muted", "Note"),
}


def standing_of(document: Document) -> Standing:
    if document.activity:
        return Standing("busy", "accent", f"{document.activity}…")
    if not document.inspection:
        return (
            Standing("error", "bad", "Cannot be opened") if document.problem else Standing("busy", "muted", "Reading…")
        )
    if document.stale:
        return Standing("reload", "warn", "Changed on disk")
    if document.report and document.report.outcome.ok:
        return Standing("ok", "good", document.report.outcome.achievement.capitalize())
    if document.report:
        return BY_STATUS[document.report.outcome.status]
    if document.inspection.has_errors:
        return Standing("warning", "warn", "Has errors")
    return Standing("idle", "muted", "Not loaded")
