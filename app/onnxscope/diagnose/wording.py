"""A diagnosis in two plain sentences: the cause, and the cure."""

from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.diagnose.result import WRONG_RESULT, Diagnosis
from onnxscope.diagnose.snippets import Snippet
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.verdict import runtime_name

_DOES = {
    Status.CRASH: "crashes",
    Status.ERROR: "rejects the model",
    Status.TIMEOUT: "does not finish",
    Status.OUT_OF_MEMORY: "runs out of memory",
    WRONG_RESULT: "gives a wrong result",
}


def summary(found: Diagnosis, outcome: Outcome | None) -> str:
    if outcome is None:
        return "Nothing is known yet."
    if found.status == Status.OK:
        checked = "" if found.unknowns else " No fault was found."
        return f"{runtime_name(outcome)} loads and runs the model.{checked}"
    if found.status not in _DOES or outcome.stage is Stage.START:
        return outcome.message
    failed, tried = found.failure_rate
    parts = [f"{runtime_name(outcome)} {_DOES[found.status]}" + f" ({outcome.signal})" * bool(outcome.signal)]
    parts += [f" in {failed} of {tried} identical trials"] * (failed < tried)
    if found.optimizers:
        parts.append(f" in {' with '.join(found.optimizers)}")
    elif found.status != WRONG_RESULT:
        parts.append(" at load" if outcome.stage is Stage.LOAD else " in a run")
    if nodes := [quoted(name) for name in found.nodes if name not in found.inside]:
        parts.append(f", on the node{'s' * (len(nodes) > 1)} {listed(nodes, 4)}")
        parts += [f" inside {quoted(name)}" for name in reversed(found.inside)]
    if reason := ", with ".join(filter(None, (found.cause, found.too_large))):
        parts.append(f", set off by {reason}")
    if found.status == Status.ERROR and not (found.cause or found.optimizers):
        parts.append(f": {outcome.detail.rstrip('.')}")
    return f"{''.join(parts)}. {_cure(found, outcome)}"


def what_is_lacking(snippet: Snippet, found: Diagnosis) -> str:
    possible = (entry for entry in found.workarounds if any(_can(own, snippet.language) for own in entry.snippets))
    instead = min(possible, key=lambda entry: not entry.model, default=None)
    advice = f"Instead: {instead.description}" if instead else "It can express none of the workarounds."
    return f"The {snippet.language} binding has no option for {listed(snippet.lacks)}. {advice}"


def _can(snippet: Snippet, language: str) -> bool:
    return snippet.language == language and not snippet.lacks


def _cure(found: Diagnosis, outcome: Outcome) -> str:
    if found.cause:
        return "Correct that input."
    cures = [f"disabling {'that optimizer' if len(found.optimizers) == 1 else 'any one of them'}"] * bool(
        found.optimizers
    )
    cures += list(dict.fromkeys(entry.phrase for entry in found.workarounds if entry.phrase))[:3]
    if found.workarounds and not cures:
        return found.workarounds[0].description
    if not cures:
        return f"Nothing that was tried cures it. {outcome.advice if found.status == Status.ERROR else ''}".strip()
    either = " or ".join(filter(None, [", ".join(cures[:-1]), cures[-1]]))
    return f"{either[0].upper()}{either[1:]} cures it."
