"""Running a loaded model on a plan: searching for inputs that it takes, and judging what comes out."""

import time

from onnxscope.base.records import Record, replace
from onnxscope.base.text import quoted
from onnxscope.base.units import counted, listed
from onnxscope.tensors.agreement import agreement
from onnxscope.tensors.auto.blame import blame
from onnxscope.tensors.auto.complaint import Complaint, read_complaint
from onnxscope.tensors.auto.planner import Choice, Plan
from onnxscope.tensors.fit import InputError
from onnxscope.tensors.inputs import Inputs
from onnxscope.tensors.statistics import measure
from onnxscope.trial import ort_errors, verdict
from onnxscope.trial.outcome import Outcome, Status
from onnxscope.trial.session import Session

MOST_ATTEMPTS = 300
SEARCH_SECONDS = 30


class Run(Record):
    outcome: Outcome
    inputs: Inputs
    choice: Choice


def run_plan(session: Session, plan: Plan, repeats: int = 1, start: Choice | None = None) -> Run:
    """Only ONNX Runtime's own errors make the search go on. Any other ending is the outcome."""
    run, attempts = _search(session, plan, repeats, start or plan.first)
    return replace(run, outcome=_judged(replace(run.outcome, attempts=attempts), session, plan, run.inputs))


def run_inputs(session: Session, plan: Plan, inputs: Inputs) -> Outcome:
    """Run inputs that another setup has settled on."""
    return _judged(replace(session.run(inputs.values), attempts=1), session, plan, inputs, searched=False)


def _judged(outcome: Outcome, session: Session, plan: Plan, inputs: Inputs, *, searched: bool = True) -> Outcome:
    if outcome.status is Status.ERROR and searched:
        return _reworded(outcome, plan, inputs)
    return _examined(outcome, session, plan) if outcome.worked else outcome


def _search(session: Session, plan: Plan, repeats: int, start: Choice) -> tuple[Run, int]:
    """Hill climbing: of the inputs that were refused, go on from those that came furthest into the graph."""
    tried: set[Choice] = set()

    def attempt(choice: Choice) -> Run:
        tried.add(choice)
        inputs = plan.build(choice)
        return Run(session.run(inputs.values, repeats), inputs, choice)

    def complaint_of(run: Run) -> Complaint:
        return read_complaint(plan.planner.flow, run.outcome.error or "")

    # The search ends well before the timeout, which must mean that the model hangs.
    deadline = time.monotonic() + min(SEARCH_SECONDS, session.worker.time_left / 2)
    best = attempt(start)
    if best.outcome.status is not Status.ERROR or ort_errors.advice(best.outcome.error or ""):
        return best, 1
    furthest = complaint_of(best)
    trails = [plan.neighbours(start, furthest)]
    while trails and len(tried) < MOST_ATTEMPTS and time.monotonic() < deadline:
        choice = next((choice for choice in trails[-1] if choice not in tried), None)
        if choice is None:
            trails.pop()
            continue
        try:
            run = attempt(choice)
        except InputError:
            continue  # Such as positions that overflow a narrow type at this size.
        if run.outcome.status is not Status.ERROR:
            return run, len(tried)
        complaint = complaint_of(run)
        if complaint.position > furthest.position:
            best, furthest = run, complaint
            trails.append(plan.neighbours(choice, complaint))
        elif complaint.position < 0 and complaint.op_type != furthest.op_type and len(trails) < 8:
            trails.insert(0, plan.neighbours(choice, complaint))
    return replace(best, outcome=replace(best.outcome, peak_memory_bytes=session.worker.peak_memory)), len(tried)


def _reworded(outcome: Outcome, plan: Plan, inputs: Inputs) -> Outcome:
    complaint = read_complaint(plan.planner.flow, outcome.error or "")
    outcome = replace(outcome, node=complaint.node.label if complaint.node else outcome.node)
    blamed = blame(plan.planner, inputs, complaint)
    if blamed is None or ort_errors.advice(outcome.error or ""):
        return outcome
    problem, advice = blamed
    detail = f"{problem} {advice} ONNX Runtime said: {ort_errors.essence(complaint.words)}"
    if plan.guessed and (outcome.attempts > 1 or not plan.request.supplied):
        headline = f"No inputs were found that the model takes, in {counted(outcome.attempts, 'attempt')}."
        detail = f"The generated inputs may be at fault rather than the model. {detail}"
        return verdict.say(outcome, Status.ERROR, headline, detail, "Set the dimensions, or give real data.")
    return verdict.say(outcome, Status.ERROR, outcome.headline, detail)


def _examined(outcome: Outcome, session: Session, plan: Plan) -> Outcome:
    statistics = tuple(measure(name, data) for name, data in session.outputs.items())
    checks = tuple(agreement(name, session.outputs[name], data) for name, data in plan.request.expected.items())
    notes = [outcome.detail]
    if flagged := [f"{quoted(entry.name)} ({entry.flag})" for entry in statistics if entry.flag]:
        notes.append(f"Not all values are finite in {listed(flagged, 3)}.")
    if wrong := [f"{quoted(check.name)} ({check})" for check in checks if not check.matches]:
        notes.append(f"The data set expects other results for {listed(wrong, 3)}.")
    elif checks:
        notes.append("The outputs match those that the data set expects.")
    outcome = replace(outcome, statistics=statistics, expected=checks)
    return verdict.say(outcome, outcome.status, outcome.headline, " ".join(notes))
