"""The verdict on a watched program, in words."""

from pathlib import Path

from onnxscope.base.records import replace
from onnxscope.base.units import counted, format_size, listed
from onnxscope.causes import terminations
from onnxscope.causes.cause import Stage, Status, Words
from onnxscope.causes.fallbacks import ProviderUnused
from onnxscope.process.exit_status import meaning_of
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.outcome import Outcome
from onnxscope.watch.result import Blame, LibraryKind, ProgramRun
from onnxscope.watch.verdict import Judged

_INSTALL = "Install ONNX Runtime where the program looks for it."
_DIAGNOSE_A_RELEASE = "Diagnose the model on the release of the same version."


def worded(judged: Judged) -> tuple[Outcome, ProgramRun]:
    """The outcome with its sentences, and the run with its notes."""
    finding, advice = _whose_fault(judged)
    detail = " ".join(filter(None, [*_what_happened(judged), finding]))
    outcome = judged.outcome.with_words(Words(_headline(judged), detail, advice))
    return outcome, replace(judged.program, notes=tuple(_notes(judged)))


def _headline(judged: Judged) -> str:
    outcome, cause = judged.outcome, judged.outcome.cause
    name = Path(judged.program.command[0]).name
    if isinstance(cause, terminations.Crash):
        process = Path(judged.subject.process.executable).name or name
        call = f", in the C call {outcome.failure.c_call}" if outcome.failure.c_call else ""
        return f"{process} crashed ({cause.ended_with}){_place(judged)}{call}."
    if isinstance(cause, terminations.Timeout):
        return f"{name} was still running after {cause.seconds:g} s, and was ended."
    if isinstance(cause, terminations.MemoryLimit):
        return f"{name} passed the memory limit of {format_size(outcome.memory.limit_bytes)}, and was ended."
    if isinstance(cause, ProviderUnused):
        provider = title_of(cause.provider) or "a provider"
        return f"{name} asked for {provider}, and ONNX Runtime fell back."
    if outcome.status is Status.CANCELLED:
        return f"You stopped {name}."
    if outcome.status is Status.OK:
        return f"{name} ended well."
    if outcome.failure.signal:
        return f"{name} was ended by {outcome.failure.signal}."
    return f"{name} failed with exit code {outcome.failure.exit_code}."


def _place(judged: Judged) -> str:
    library, frames = judged.program.library, judged.outcome.failure.backtrace
    if not (library and frames) or library.kind is LibraryKind.LINKED_IN:
        return ""
    if any(frame.module == Path(library.path).name for frame in frames):
        return f" in {judged.outcome.runtime.name}"
    return ", with no frame in ONNX Runtime"


def _what_happened(judged: Judged) -> list[str]:
    outcome, program, sentences = judged.outcome, judged.program, []
    if outcome.status is Status.CRASH and (meaning := meaning_of(outcome.failure.signal or "")):
        sentences.append(f"{meaning[0].upper()}{meaning[1:]}.")
    if outcome.failure.error:
        sentences.append(f"It printed: {outcome.failure.error}")
    if judged.gpu and judged.gpu.fallback:
        if outcome.status is not Status.PROVIDER_UNUSED:
            sentences.append(f"{title_of(judged.gpu.fallback.provider) or 'A provider'} did not start.")
        sentences.append(str(judged.gpu.fallback))
    if not program.library:
        sentences.append(
            "It was not seen to load ONNX Runtime." if judged.seen.why_untraced else "It never loaded ONNX Runtime."
        )
    elif outcome.status in (Status.OK, Status.CANCELLED):
        models = f", and opened {counted(len(program.models), 'model')}" if program.models else ""
        sentences.append(f"It loaded {outcome.runtime.name}{models}.")
    if len(judged.subject.libraries) > 1:
        versions = listed([library.version or "one of unknown version" for library in judged.subject.libraries])
        sentences.append(f"One process holds {len(judged.subject.libraries)} copies of ONNX Runtime: {versions}.")
    return sentences


def _whose_fault(judged: Judged) -> tuple[str, str]:
    """The finding and the next step."""
    outcome, program, control = judged.outcome, judged.program, judged.control
    if outcome.status in (Status.OK, Status.CANCELLED, Status.PROVIDER_UNUSED):
        return "", ""
    if not program.library and program.blame is Blame.ENVIRONMENT:
        if judged.not_found:
            found_nowhere = f"The loader looked for {listed(judged.not_found, 8)} in vain."
            return found_nowhere, "Install what is missing, or add its folder to LD_LIBRARY_PATH."
        advice = judged.log.advice[0] if judged.log.failed and judged.log.advice else _INSTALL
        return "It tried to, so the environment is at fault.", advice
    if not program.library:
        return "", "Its output may say why."
    if not control and not program.models:
        return "No model file was seen, so none was tried alone.", "Name the model with --model."
    if not control:
        return "Its ONNX Runtime is linked into it, so the model could not be tried alone on that.", _DIAGNOSE_A_RELEASE
    name = Path(control.path).name
    if not control.trial:
        return f"The model could not be tried alone. {control.problem}", ""
    alone = control.trial.outcome
    if program.blame is Blame.MODEL:
        finding = f"{name} fails without the program too, on the same library: {alone.headline}"
        return finding, "The model or the runtime is at fault. Diagnose it with that library."
    if program.blame is None:
        return (
            f"Trying {name} alone settled nothing: {alone.headline}",
            "Run it in onnxscope with the program's inputs.",
        )
    how_far = "loads and runs" if alone.worked else "loads"
    finding = f"Alone, on the same library, {name} {how_far}: on the CPU, with default options and generated inputs."
    if program.blame is Blame.ENVIRONMENT:
        return finding, "Make that provider start, or ask for the CPU."
    call = f"its call of {outcome.failure.c_call}" if outcome.failure.c_call else "how it uses ONNX Runtime"
    if outcome.status is Status.CRASH and judged.known_stage is not Stage.LOAD:
        return finding, f"Look at the program and its binding: {call}, what it passes, and what it has released before."
    return finding, f"Look at the program and its binding: {call}, and the options and inputs that it passes."


def _notes(judged: Judged) -> list[str]:
    notes, seen = [], judged.seen
    if judged.gpu and judged.gpu.sentence:
        notes.append(judged.gpu.sentence)
    if seen.why_untraced:
        notes.append(f"{seen.why_untraced} So there are no frames, and a library or a model may have been missed.")
    if not seen.ended_by_us and (left := [entry.process for entry in seen.processes if entry.was_ended_by_us]):
        names = listed(sorted({Path(process.executable).name or "a process" for process in left}))
        notes.append(f"It left {names} running, which had not loaded ONNX Runtime. That was ended.")
    return notes
