"""The inputs and outputs of an `.ort` model, which only ONNX Runtime can read."""

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.causes.ort_errors import DamagedOrtFile
from onnxscope.model.findings import Finding, Severity
from onnxscope.model.graph import Model
from onnxscope.model.inspection import Inspection
from onnxscope.trial.outcome import Outcome
from onnxscope.trial.session import Session

_ADVICE = "Convert it again from the .onnx original."


def with_signature(inspection: Inspection) -> Inspection:
    with Session(inspection.model) as session:
        outcome = session.load()
    if outcome.ok:
        return inspection.with_model(session.model)
    refuse_damaged(inspection.model, outcome)
    return replace(inspection, findings=(Finding(Severity.ERROR, outcome.message, _ADVICE),))


def refuse_damaged(model: Model, outcome: Outcome) -> None:
    if isinstance(outcome.cause, DamagedOrtFile):
        raise UserError(f"{model.path.name} is in the ORT format, but truncated or damaged.", _ADVICE)
