"""Trying one change at a time, and judging whether the fault is still there."""

import re
import threading
import time
from collections.abc import Callable, Mapping

from onnxscope.base.errors import CancelledError
from onnxscope.base.records import Record, replace
from onnxscope.diagnose.result import WRONG_RESULT, Effect, Evidence
from onnxscope.model.graph import Model
from onnxscope.tensors.agreement import agreement
from onnxscope.tensors.data import Data
from onnxscope.trial import ort_errors
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Limits, OptLevel, Setup

Values = Mapping[str, Data]

_QUANTIZING = ("QuantizeLinear", "DynamicQuantizeLinear")
# Quantization turns a last bit's rounding into a whole step, so there only a change of direction counts.
_QUANTIZED_COSINE = 0.9
_ROUNDING_COSINE = 0.9999


class Symptom(Record):
    status: str
    stage: Stage
    signal: str | None = None
    gist: str = ""
    """An error without its numbers and names, which change as the model shrinks."""

    @staticmethod
    def of(outcome: Outcome) -> "Symptom":
        words = ort_errors.essence(outcome.error or "") if outcome.status is Status.ERROR else ""
        words = re.sub(r"'[^']*'|\"[^\"]*\"|\([^()]*\)|[-\d,{}\[\]]+", "", words.rpartition("Status Message:")[2])
        return Symptom(outcome.status, outcome.stage, outcome.signal, words[:80])


class Result(Record):
    outcome: Outcome
    outputs: Values


class Lab:
    """Raises `CancelledError` from any trial once the budget is spent or the user has stopped it."""

    def __init__(
        self, setup: Setup, limits: Limits, budget: float, stop: threading.Event, noted: Callable[[], object]
    ) -> None:
        self.setup, self.limits, self.stop = setup, limits, stop
        self.symptom = Symptom(Status.OK, Stage.RUN)
        self.step = ""
        self.evidence: list[Evidence] = []
        self.reference: Values = {}
        """What the user's model gives on its inputs where it works."""
        self._deadline, self._noted = time.monotonic() + budget, noted

    def run(self, model: Model, setup: Setup, inputs: Values | None, exposed: tuple[str, ...] = ()) -> Result:
        if self.stop.is_set() or time.monotonic() > self._deadline:
            raise CancelledError
        with Session(model, setup, self.limits, self.stop) as session:
            outcome = session.load(exposed=exposed)
            if outcome.worked and inputs is not None:
                outcome = session.run(inputs)
        if outcome.status is Status.CANCELLED:
            raise CancelledError
        return Result(outcome, session.outputs)

    def attempt(
        self, change: str, model: Model, inputs: Values | None, setup: Setup | None = None, *, same_meaning: bool = True
    ) -> Effect:
        """`same_meaning` says that the model and inputs should still give the reference."""
        setup = setup or self.setup
        result = self.run(model, setup, inputs)
        outcome, expected = result.outcome, self.reference if same_meaning else {}
        if outcome.worked and self.symptom.status == WRONG_RESULT and not same_meaning:
            expected = self.run(model, replace(setup, opt_level=OptLevel.NONE, providers=()), inputs).outputs
        if not outcome.ok:
            effect, message = Effect.SAME if Symptom.of(outcome) == self.symptom else Effect.OTHER, outcome.message
        elif difference := real_difference(model, result.outputs, expected):
            effect, message = Effect.SAME if self.symptom.status == WRONG_RESULT else Effect.OTHER, difference
        else:
            effect, message = Effect.CURED, outcome.headline
        self.note(change, effect, message)
        return effect

    def note(self, change: str, effect: Effect, message: str) -> None:
        self.evidence.append(Evidence(self.step, change, effect, message))
        self._noted()


def real_difference(model: Model, outputs: Values, reference: Values) -> str:
    """In words, or nothing if the results differ only by rounding or quantization noise."""
    is_quantized = any(node.op_type in _QUANTIZING for graph in model.all_graphs() for node in graph.nodes)
    for name in reference.keys() & outputs.keys():
        found = agreement(name, outputs[name], reference[name])
        # A result that is merely scaled keeps its direction, and shows in its typical error.
        is_close = (found.cosine or 0) > (
            _QUANTIZED_COSINE if is_quantized else _ROUNDING_COSINE
        ) and found.typical_error < (0.5 if is_quantized else 0.015)
        if not (found.matches or is_close) or (found.problem and not found.matches):
            return f"The output {name!r} is wrong: {found}."
    return ""
