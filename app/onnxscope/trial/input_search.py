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
    choice: Choice | None = None


def run_and_examine(session: Session, inputs: Plan | Inputs, repeats: int, start: Choice | None) -> Run:
    """Only ONNX Runtime's own errors make the search for a plan's inputs go on. Any other failure is the outcome."""
    if isinstance(inputs, Inputs):
        run, attempts = Run(session.run(inputs.values, repeats), inputs), 1
    else:
        run, attempts = _search(session, inputs, repeats, start or inputs.first)
        run = replace(run, inputs=replace(run.inputs, expected=inputs.request.expected))
    outcome = replace(run.outcome, attempts=attempts)
    if outcome.worked:
        outcome = _examined(outcome, session, run.inputs)
    elif outcome.status is Status.ERROR and isinstance(inputs, Plan):
        outcome = _reworded(outcome, inputs, run.inputs)
    return replace(run, outcome=outcome)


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
    deadline = time.monotonic() + min(SEARCH_SECONDS, session.limits.timeout / 2)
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
    detail = f"{problem} {advice} ONNX Runtime said: {ort_errors.clean_message(complaint.words)}"
    if plan.guessed and (outcome.attempts > 1 or not plan.request.supplied):
        headline = f"No inputs were found that the model takes, in {counted(outcome.attempts, 'attempt')}."
        detail = f"The generated inputs may be at fault rather than the model. {detail}"
        return verdict.say(outcome, Status.ERROR, headline, detail, "Set the dimensions, or give real data.")
    return verdict.say(outcome, Status.ERROR, outcome.headline, detail)


def _examined(outcome: Outcome, session: Session, inputs: Inputs) -> Outcome:
    statistics = tuple(measure(name, data) for name, data in session.outputs.items())
    checks = tuple(agreement(name, session.outputs[name], data) for name, data in inputs.expected.items())
    notes = [outcome.detail]
    if flagged := [f"{quoted(entry.name)} ({entry.flag})" for entry in statistics if entry.flag]:
        notes.append(f"Not all values are finite in {listed(flagged, 3)}.")
    if wrong := [f"{quoted(check.name)} ({check})" for check in checks if not check.matches]:
        notes.append(f"The data set expects other results for {listed(wrong, 3)}.")
    elif checks:
        notes.append("The outputs match those that the data set expects.")
    outcome = replace(outcome, statistics=statistics, expected=checks)
    return verdict.say(outcome, outcome.status, outcome.headline, " ".join(notes))
