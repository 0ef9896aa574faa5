"""Trying one change at a time, and judging whether the fault is still there."""

from collections.abc import Callable

from onnxscope.base.errors import CancelledError
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.diagnose.difference import Values, real_difference
from onnxscope.diagnose.result import AGAIN, WRONG_RESULT, Effect, Evidence
from onnxscope.model.graph import Model
from onnxscope.trial import ort_errors
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.run import run_trial_in
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Limits, Setup
from onnxscope.trial.timing import Latency

_TIMING_SECONDS, _MOST_TIMED_RUNS = 0.3, 50


class Symptom(Record):
    status: str
    stage: Stage
    signal: str | None = None
    fingerprint: str = ""
    signature: str = ""

    @staticmethod
    def of(outcome: Outcome) -> "Symptom":
        fingerprint = ort_errors.fingerprint(outcome.error or "") if outcome.status is Status.ERROR else ""
        return Symptom(outcome.status, outcome.stage, outcome.signal, fingerprint, outcome.signature)


class Result(Record):
    outcome: Outcome
    outputs: Values
    latency: Latency | None = None


class Lab:
    """Raises `CancelledError` from any trial once `stop` is set."""

    def __init__(self, setup: Setup, limits: Limits, stop: StopToken, noted: Callable[[], object]) -> None:
        self.setup, self.limits, self.stop = setup, limits, stop
        self.symptom = Symptom(Status.OK, Stage.RUN)
        self.step = ""
        self.evidence: list[Evidence] = []
        self.reference: Values = {}
        """What the user's model gives on its inputs where it works."""
        self.latencies: dict[str, Latency] = {}
        """By change, of the attempts that were timed."""
        self.is_slight = False
        """Whether the fault is a wrong result that only a close look shows."""
        self.last: Outcome | None = None
        self._noted = noted

    @property
    def plain(self) -> Setup:
        """The setup that is least likely to show a fault."""
        return replace(self.setup.unoptimized_on_the_cpu(), profile=False, disabled_optimizers=())

    def session(self, model: Model, setup: Setup, *, keep_optimized: bool = False) -> Session:
        if self.stop.is_set():
            raise CancelledError
        return Session(model, setup, self.limits, self.stop, keep_optimized=keep_optimized)

    def run(self, model: Model, setup: Setup, inputs: Values | None, *, timed: bool = False) -> Result:
        with self.session(model, setup) as session:
            outcome, latency = run_trial_in(session, inputs).outcome, None
            outputs = session.outputs
            if timed and outcome.ok and inputs is not None and outcome.run_seconds:
                latency = _latency(session, inputs, outcome)
        if outcome.status is Status.CANCELLED:
            raise CancelledError
        return Result(outcome, outputs, latency)

    def attempt(
        self,
        change: str,
        model: Model,
        inputs: Values | None,
        setup: Setup | None = None,
        *,
        same_meaning: bool = True,
        timed: bool = False,
    ) -> Effect:
        """`same_meaning` says that the model and inputs should still give the reference."""
        setup = setup or self.setup
        result = self.run(model, setup, inputs, timed=timed)
        outcome, expected = result.outcome, self.reference if same_meaning else {}
        if outcome.worked and self.symptom.status == WRONG_RESULT and not same_meaning:
            expected = self.run(model, setup.unoptimized_on_the_cpu(), inputs).outputs
        if not outcome.ok:
            effect, message = Effect.SAME if self.shows_the_fault(outcome, setup) else Effect.OTHER, outcome.message
        elif difference := real_difference(model, result.outputs, expected, slight_too=self.is_slight):
            effect, message = Effect.SAME if self.symptom.status == WRONG_RESULT else Effect.OTHER, difference
        else:
            effect, message = Effect.CURED, outcome.headline
        self.last = outcome
        if result.latency:
            self.latencies[change] = result.latency
        self.note(change, effect, message)
        return effect

    def shows_the_fault(self, outcome: Outcome, setup: Setup) -> bool:
        found = Symptom.of(outcome)
        # A signature holds for one build and one way of sharing out the work, and only if it has shown to be steady.
        is_alike = (setup.runtime_in_use, setup.threads) == (self.setup.runtime_in_use, self.setup.threads)
        if not (found.signature and self.symptom.signature and is_alike):
            found = replace(found, signature=self.symptom.signature)
        return found == self.symptom

    def repeat(self, model: Model, inputs: Values | None) -> Effect:
        """The first trial again. Memory that is overwritten can kill a process in another place each time."""
        signature, self.symptom = self.symptom.signature, replace(self.symptom, signature="")
        effect = self.attempt(AGAIN, model, inputs, timed=True)
        if self.last and signature == self.last.signature:
            self.symptom = replace(self.symptom, signature=signature)
        return effect

    def note(self, change: str, effect: Effect, message: str) -> None:
        self.evidence.append(Evidence(self.step, change, effect, message))
        self._noted()


def _latency(session: Session, inputs: Values, first: Outcome) -> Latency | None:
    """A slow model is not run again: there the first run is close to the others."""
    repeats = min(int(_TIMING_SECONDS / max(first.run_seconds[0], 1e-6)), _MOST_TIMED_RUNS)
    return session.run(inputs, repeats).latency_ms if repeats else first.latency_ms
