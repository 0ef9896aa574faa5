"""Whether there is a fault, how reliably it shows, and what the right results are."""

from contextlib import suppress

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.records import replace
from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.diagnose.case import Case
from onnxscope.diagnose.difference import SLIGHT, Values, computes_precisely, nudged, real_difference, worst_error
from onnxscope.diagnose.lab import Symptom
from onnxscope.diagnose.result import AS_IT_IS, WRONG_RESULT, Effect
from onnxscope.runtimes.providers import is_accelerated
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.setup import Setup

_REPEATS, _REPEATS_IF_UNSTEADY = 3, 8
_SHORTEST_TIMEOUT, _HANGS_IN_A_BUDGET = 3, 40
_NUDGES = 2
# How many times more than rounding a difference must be.
_LEAD, _SLIGHT_LEAD = 10, 100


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
    if outcome.ok and not _is_wrong(case, first.outputs):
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
    plain = lab.setup.unoptimized_on_the_cpu()
    unoptimized = lab.run(model, plain, case.inputs) if plain != lab.setup else None
    if not (unoptimized and unoptimized.outcome.ok):
        return False
    reference = unoptimized.outputs
    if not real_difference(model, outputs, reference):
        lab.is_slight = computes_precisely(model) and not is_accelerated(lab.setup.provider_names)
    difference = real_difference(model, outputs, reference, slight_too=lab.is_slight)
    lab.note("unoptimized, on the CPU", Effect.CURED, difference or "The results agree.")
    if not difference:
        return False
    for _ in range(_REPEATS_IF_UNSTEADY if any(model.random_nodes()) else 1):
        if real_difference(model, lab.run(model, plain, case.inputs).outputs, reference, slight_too=lab.is_slight):
            case.doubt("Its results change from run to run, so they could not be checked.")
            return False
    reference = _without_amplified_rounding(case, plain, outputs, reference)
    if not real_difference(model, outputs, reference, slight_too=lab.is_slight):
        return False
    lab.symptom, lab.reference = Symptom(WRONG_RESULT, Stage.RUN), reference
    case.update(status=WRONG_RESULT)
    return True


def _without_amplified_rounding(case: Case, plain: Setup, outputs: Values, reference: Values) -> Values:
    """Only the outputs that inputs differing in their last bit leave alone. A vocoder's phase is not one of them."""
    lab, steady = case.lab, dict(reference)
    for seed in range(_NUDGES):
        other = lab.run(case.model, plain, nudged(case.inputs or {}, seed)).outputs
        for name in [name for name in steady if name in other and name in outputs]:
            noise, error = (worst_error({name: values[name]}, reference) for values in (other, outputs))
            is_comparable = error > SLIGHT and noise * (_SLIGHT_LEAD if lab.is_slight else _LEAD) > error
            if is_comparable or real_difference(case.model, {name: other[name]}, reference):
                del steady[name]
    if names := listed([quoted(name) for name in reference if name not in steady], 3):
        lab.note("inputs changed in their last bit", Effect.CURED, f"That alone changes {names}.")
        case.doubt(f"The model amplifies rounding in {names}, so a difference there could not be judged.")
    return steady


def find_a_reference(case: Case) -> None:
    """Inputs that the model takes and its results on them, from wherever it works."""
    lab, model = case.lab, case.model
    for runtime in () if lab.reference else (lab.setup.runtime, *case.brief.runtimes[:1]):
        setup = replace(lab.plain, runtime=runtime)
        if case.inputs is not None:
            outputs = lab.run(model, setup, case.inputs).outputs
        else:
            trial = case.try_planned_inputs(setup)
            outputs = trial.outputs
            case.inputs = trial.inputs.values if trial.inputs and trial.outcome.worked else None
        if outputs:
            is_random = real_difference(model, lab.run(model, setup, case.inputs).outputs, outputs)
            lab.reference = {} if is_random else outputs
            break
    if case.inputs is None:
        with suppress(UserError):
            case.inputs = case.plan.build(case.plan.first).values
