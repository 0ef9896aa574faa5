"""Whether there is a fault, how reliably it shows, and what the right results are."""

from contextlib import suppress

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.records import replace
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.difference import SLIGHT, Values, computes_precisely, nudged, real_difference, worst_error
from onnxscope.diagnose.lab import Symptom
from onnxscope.diagnose.result import AS_IT_IS, WRONG_RESULT, Effect
from onnxscope.runtimes.providers import is_accelerated
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.setup import OptLevel, Setup

_REPEATS, _REPEATS_IF_UNSTEADY = 3, 8
_SHORTEST_TIMEOUT, _HANGS_IN_A_BUDGET = 3, 40
_MORE_THAN_ROUNDING = 100


def reproduce(case: Case) -> bool:
    """Whether there is a steady fault to investigate."""
    lab = case.lab
    first = case.first = case.try_planned_inputs(lab.setup)
    outcome = first.outcome
    case.update(status=outcome.status)
    if outcome.status is Status.CANCELLED:
        raise CancelledError
    lab.symptom, case.inputs = Symptom.of(outcome), first.inputs.values if first.inputs else None
    lab.note(AS_IT_IS, Effect.CURED if outcome.ok else Effect.SAME, outcome.message)
    if outcome.status is Status.PROVIDER_UNUSED or outcome.stage is Stage.START:
        return False
    if outcome.status is Status.ERROR and outcome.attempts > 1:
        case.doubt("No inputs were found that it takes, so the generated inputs may be at fault, not the model.")
    if outcome.ok and not _is_wrong(case, first.session.outputs):
        return False
    if outcome.status is Status.TIMEOUT:
        timeout, shortest = lab.limits.timeout, max(_SHORTEST_TIMEOUT, 3 * (outcome.load_seconds or 0))
        affordable = min(timeout / 3, case.brief.budget / _HANGS_IN_A_BUDGET)
        lab.limits = replace(lab.limits, timeout=min(timeout, max(affordable, shortest)))
        case.update(failure_rate=(1, 1))
        return True
    return _is_steady(case)


def _is_steady(case: Case) -> bool:
    failed = tried = 1
    while tried < (_REPEATS if failed == tried else _REPEATS_IF_UNSTEADY):
        failed += case.lab.repeat(case.model, case.inputs) is Effect.SAME
        tried += 1
    case.update(failure_rate=(failed, tried))
    if failed < tried:
        case.doubt("It comes and goes, so no experiment could pin it on an optimizer or a node.")
    return failed == tried


def _is_wrong(case: Case, outputs: Values) -> bool:
    lab, model = case.lab, case.model
    plain = replace(lab.setup, opt_level=OptLevel.NONE, providers=())
    reference = lab.run(model, plain, case.inputs) if plain != lab.setup else None
    if not (reference and reference.outcome.ok):
        return False
    difference = real_difference(model, outputs, reference.outputs)
    if not difference and _is_slightly_wrong(case, outputs, reference.outputs, plain):
        lab.is_slight, difference = True, real_difference(model, outputs, reference.outputs, slight_too=True)
    lab.note("unoptimized, on the CPU", Effect.CURED, difference or "The results agree.")
    if not difference:
        return False
    for _ in range(_REPEATS_IF_UNSTEADY if any(model.random_nodes()) else 1):
        if real_difference(
            model, lab.run(model, plain, case.inputs).outputs, reference.outputs, slight_too=lab.is_slight
        ):
            case.doubt("Its results change from run to run, so they could not be checked.")
            return False
    lab.symptom, lab.reference = Symptom(WRONG_RESULT, Stage.RUN), reference.outputs
    case.update(status=WRONG_RESULT)
    return True


def _is_slightly_wrong(case: Case, outputs: Values, reference: Values, plain: Setup) -> bool:
    """A model may amplify rounding. Then inputs that differ in their last bit change its results about as much."""
    lab, error = case.lab, worst_error(outputs, reference)
    if error < SLIGHT or is_accelerated(lab.setup.provider_names) or not computes_precisely(case.model):
        return False
    others = (lab.run(case.model, plain, nudged(case.inputs or {}, seed)).outputs for seed in range(2))
    return all(other and worst_error(other, reference) < error / _MORE_THAN_ROUNDING for other in others)


def find_a_reference(case: Case) -> None:
    """Inputs that the model takes and its results on them, from wherever it works."""
    lab, model = case.lab, case.model
    for runtime in () if lab.reference else (lab.setup.runtime, *case.brief.runtimes[:1]):
        setup = replace(lab.plain, runtime=runtime)
        if case.inputs is not None:
            outputs = lab.run(model, setup, case.inputs).outputs
        else:
            trial = case.try_planned_inputs(setup)
            outputs = trial.session.outputs
            case.inputs = trial.inputs.values if trial.inputs and trial.outcome.worked else None
        if outputs:
            is_random = real_difference(model, lab.run(model, setup, case.inputs).outputs, outputs)
            lab.reference = {} if is_random else outputs
            break
    if case.inputs is None:
        with suppress(UserError):
            case.inputs = case.plan.build(case.plan.first).values
