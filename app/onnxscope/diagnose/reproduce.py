"""Whether there is a fault, how reliably it shows, and what the right results are."""

from contextlib import suppress

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.records import replace
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.lab import Symptom, Values, real_difference
from onnxscope.diagnose.result import AS_IT_IS, WRONG_RESULT, Effect
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.setup import OptLevel

_REPEATS, _REPEATS_IF_UNSTEADY = 3, 8
_SHORTEST_TIMEOUT = 3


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
        timeout = lab.limits.timeout
        lab.limits = replace(lab.limits, timeout=min(timeout, max(timeout / 3, _SHORTEST_TIMEOUT)))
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
    lab.note("unoptimized, on the CPU", Effect.CURED, difference or "The results agree.")
    if not difference:
        return False
    for _ in range(_REPEATS_IF_UNSTEADY if any(model.random_nodes()) else 1):
        if real_difference(model, lab.run(model, plain, case.inputs).outputs, reference.outputs):
            case.doubt("Its results change from run to run, so they could not be checked.")
            return False
    lab.symptom, lab.reference = Symptom(WRONG_RESULT, Stage.RUN), reference.outputs
    case.update(status=WRONG_RESULT)
    return True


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
