"""Judging how a trial ended, and saying it in plain words."""

from difflib import get_close_matches
from pathlib import Path

from onnxscope.base.records import replace
from onnxscope.base.text import shorten
from onnxscope.base.units import counted, format_duration, format_size, listed
from onnxscope.causes import ort_log
from onnxscope.process.exit_status import ExitStatus, meaning_of
from onnxscope.process.native.fault import NULL_POINTER, STACK_OVERFLOW, Fault
from onnxscope.runtimes.providers import is_accelerated, title_of
from onnxscope.trial import ort_errors
from onnxscope.trial.outcome import Outcome, Stage, Status
from onnxscope.trial.setup import Setup
from onnxscope.trial.watch import Failure, WatchedWorker
from onnxscope.worker import protocol

_LOAD_PHASES = {
    ort_log.PARSING: "reading the model",
    ort_log.OPTIMIZING: "optimizing the graph",
    ort_log.PLANNING: "planning where the nodes run",
    ort_log.INITIALIZING: "preparing the weights and kernels",
}
_SHARPER_MEANINGS = {NULL_POINTER: "it followed a null pointer", STACK_OVERFLOW: "it ran out of stack"}
_AFTER = ", in the step after "
_MORE_MEMORY = {
    Stage.START: "Raise the memory limit: it is too low for ONNX Runtime to start.",
    Stage.LOAD: "Raise the memory limit, or try with optimization off.",
    Stage.RUN: "Try smaller inputs, or raise the memory limit.",
}


def observed(worker: WatchedWorker) -> Outcome:
    """The facts so far, not yet judged."""
    return Outcome(
        status=Status.OK,
        stage=worker.stage,
        runtime_version=worker.runtime_version,
        python_version=worker.python_version,
        peak_memory_bytes=worker.peak_memory,
        memory_limit_bytes=worker.memory_limit,
        peak_gpu_bytes=worker.peak_gpu,
        runtime_package=worker.runtime.package if worker.runtime else "onnxruntime",
        plugin_providers=tuple(worker.runtime.plugins) if worker.runtime else (),
    )


def success(outcome: Outcome, setup: Setup) -> Outcome:
    did = f"loaded the model in {format_duration(outcome.load_seconds or 0)}"
    has_run = outcome.stage is Stage.RUN
    if setup.cpu:
        did = f"loaded {'and ran ' * has_run}the model"
    elif len(outcome.run_seconds) > 1:
        did = f"ran the model {len(outcome.run_seconds):,} times: {outcome.latency_ms}"
    elif outcome.run_seconds:
        did += f" and ran it in {format_duration(outcome.run_seconds[0])}"
    memory = outcome.memory_trend or f"Memory peaked at {format_size(outcome.peak_memory_bytes)}."
    options = f" Options: {', '.join(changes)}." if (changes := setup.changes()) else ""
    headline, first = f"{runtime_name(outcome)} {did}.", setup.provider_names[0]
    if reason := outcome.unused_providers.get(first):
        instead = listed([title_of(name) for name in outcome.nodes_by_provider]) or "CPU"
        warning = f"{title_of(first)} took no nodes: the model {'ran' if has_run else 'would run'} on {instead}."
        return say(outcome, Status.PROVIDER_UNUSED, warning, reason)
    return say(outcome, Status.OK, headline, f"{_placement(outcome, first)}{memory}{options}")


def _placement(outcome: Outcome, first: str) -> str:
    words = [f"{title_of(name)} took no nodes." for name in outcome.unused_providers]
    if is_accelerated([first]) and first in outcome.nodes_by_provider:
        nodes = outcome.nodes_by_provider
        left = f"; {listed(list(outcome.fallback_operators), 4)} fell back" if outcome.fallback_operators else ""
        words.insert(0, f"{title_of(first)} took {nodes[first]:,} of {counted(sum(nodes.values()), 'node')}{left}.")
    return "".join(f"{sentence} " for sentence in words)


def failure(outcome: Outcome, failed: Failure, worker: WatchedWorker, setup: Setup) -> Outcome:
    outcome = _judged(outcome, failed, worker)
    if outcome.stage is Stage.START and outcome.status in (Status.ERROR, Status.CRASH):
        return _not_started(outcome, failed, worker, setup)
    if outcome.status is Status.CRASH and outcome.stage is Stage.LOAD and worker.runtime and setup.providers:
        from onnxscope.trial.fallback import what_is_missing

        first = setup.provider_names[0]
        if first in worker.runtime.providers and (missing := what_is_missing(first, worker.runtime)):
            detail = f"It was asked for {title_of(first)}. {missing}"
            return say(outcome, Status.CRASH, outcome.headline, detail, "Install them, or use another provider.")
    # ONNX Runtime ignores a name that it does not know, without a word.
    if outcome.optimizer and (
        near := get_close_matches(outcome.optimizer.lower(), map(str.lower, setup.disabled_optimizers), 1, 0.9)
    ):
        typed = next(name for name in setup.disabled_optimizers if name.lower() == near[0])
        advice = (
            "It cannot be disabled."
            if typed == outcome.optimizer
            else f"{typed} had no effect: write {outcome.optimizer}."
        )
        return replace(outcome, advice=advice)
    return outcome


def _not_started(outcome: Outcome, failed: Failure, worker: WatchedWorker, setup: Setup) -> Outcome:
    runtime = setup.runtime_in_use
    if runtime.library and failed.raised and failed.raised.kind == "LibraryError":
        from onnxscope.runtimes.library import explain

        problem, advice = explain(Path(runtime.library), failed.raised.message)
        return say(outcome, Status.ERROR, problem, "", advice)
    if failed.exit_status and not failed.exit_status.signal and worker.python_version is None:
        said = " ".join(worker.recording.last_lines(2))
        headline = f"{runtime.path} did not start as a Python ({failed.exit_status})."
        return say(outcome, Status.ERROR, headline, shorten(said, 300), "Python 3.9 or later is needed.")
    return outcome


def _judged(outcome: Outcome, failed: Failure, worker: WatchedWorker) -> Outcome:
    outcome = replace(outcome, phase=worker.phase, optimizer=worker.progress.optimizer, c_call=worker.c_call)
    doing = _doing(outcome, worker.progress.finished_optimizer)
    doing += f", in the C call {outcome.c_call}" if outcome.c_call else ""
    if failed.raised:
        return _raised(outcome, failed.raised, doing)
    if failed.exit_status:
        last_words = "\n".join(line for line in worker.recording.last_lines(40) if not line[:4].isdigit())
        outcome = replace(outcome, python_stack=worker.python_stack())
        if not failed.exit_status.killed_from_outside:
            outcome = _with_fault(outcome, worker.fault(failed.exit_status), failed.exit_status)
        return _died(outcome, failed.exit_status, failed.system_ran_out, last_words, doing)
    name = runtime_name(outcome)
    if failed.ended_for is Status.OUT_OF_MEMORY:
        headline = f"{name} ran out of memory while {doing}."
        detail = (
            f"It was stopped at {format_size(outcome.peak_memory_bytes)}, "
            f"past the limit of {format_size(outcome.memory_limit_bytes)}."
        )
        return say(outcome, Status.OUT_OF_MEMORY, headline, detail, _MORE_MEMORY[outcome.stage])
    if failed.ended_for is Status.TIMEOUT:
        headline = f"{name} timed out: after {worker.timeout:g} s it was still {doing}."
        why_none = "" if failed.samples else worker.fault(None).why_no_frames
        last = failed.samples[-1] if failed.samples else ()
        outcome = replace(outcome, backtrace=last, samples=failed.samples, why_no_frames=why_none)
        advice = "Raise the timeout if the model is merely slow."
        if outcome.stage is Stage.RUN:
            advice += " A loop that never ends depends on the inputs."
        return say(outcome, Status.TIMEOUT, headline, _memory(outcome), advice)
    return say(outcome, Status.CANCELLED, f"You stopped {name} while it was {doing}.", _memory(outcome))


def _with_fault(outcome: Outcome, fault: Fault, exit_status: ExitStatus) -> Outcome:
    return replace(
        outcome,
        backtrace=fault.frames,
        fault_address=fault.address,
        fault_meaning=fault.meaning,
        signature=fault.signature(exit_status.signal),
        why_no_frames=fault.why_no_frames,
    )


def idle_death(outcome: Outcome, exit_status: ExitStatus | None) -> Outcome:
    outcome = replace(
        outcome, signal=exit_status and exit_status.signal, exit_code=exit_status and exit_status.exit_code
    )
    headline = f"The worker ended ({exit_status}) while it was idle."
    return say(outcome, Status.CRASH, headline, "The model had loaded, and nothing was running.", "Load it again.")


def say(outcome: Outcome, status: Status, headline: str, detail: str = "", advice: str = "") -> Outcome:
    return replace(outcome, status=status, headline=headline, message=f"{headline} {detail}".strip(), advice=advice)


def with_optimizer_named(outcome: Outcome, optimizer: str) -> Outcome:
    """Before 1.29 the log names only the step before, which an experiment can improve on."""
    start, vague, _ = outcome.headline.partition(_AFTER)
    if not vague:
        return outcome
    headline = f"{start}; disabling {optimizer} cures it."
    return say(replace(outcome, optimizer=optimizer), outcome.status, headline, outcome.detail)


def runtime_name(outcome: Outcome) -> str:
    return f"ONNX Runtime {outcome.runtime_version or ''}".strip()


def _raised(outcome: Outcome, raised: protocol.Failed, doing: str) -> Outcome:
    outcome = replace(outcome, error=raised.message or raised.kind, node=ort_errors.node_named(raised.message))
    name, words = runtime_name(outcome), ort_errors.clean_message(raised.message or raised.kind)
    if raised.kind == "MemoryError" or ort_errors.is_allocation_failure(raised.message):
        headline = f"{name} ran out of memory while {doing}."
        advice = "It asked for more than the system would give. Look for an input or a size that is too large."
        return say(outcome, Status.OUT_OF_MEMORY, headline, words, advice)
    headline, advice = {
        Stage.START: (f"{name} could not start.", "Reinstall it."),
        Stage.LOAD: (f"{name} refused to load the model.", "Correct the model, or export it again."),
        Stage.RUN: (f"{name} loaded the model, but the run failed.", "Check the inputs' sizes and values."),
    }[outcome.stage]
    if outcome.phase == ort_log.OPTIMIZING:
        advice = "It failed while optimizing, so the model may be sound: try with optimization off."
    return say(outcome, Status.ERROR, headline, words, ort_errors.advice(raised.message) or advice)


def _died(outcome: Outcome, exit_status: ExitStatus, system_ran_out: bool, last_words: str, doing: str) -> Outcome:
    outcome = replace(outcome, signal=exit_status.signal, exit_code=exit_status.exit_code)
    name, advice = runtime_name(outcome), _MORE_MEMORY[outcome.stage]
    if exit_status.signal == "SIGKILL" and system_ran_out:
        headline = f"The system killed {name} while it was {doing}, probably for lack of memory."
        return say(outcome, Status.OUT_OF_MEMORY, headline, _memory(outcome), "Close other programs and try again.")
    if exit_status.signal == "STATUS_NO_MEMORY" or ort_errors.is_allocation_failure(last_words):
        headline = f"{name} ran out of memory and crashed ({exit_status}) while {doing}."
        return say(outcome, Status.OUT_OF_MEMORY, headline, _memory(outcome), advice)
    not_memory = f"It was not short of memory: {_peak(outcome)}."
    if exit_status.killed_from_outside:
        headline = f"Another process killed the worker ({exit_status}) while it was {doing}."
        return say(outcome, Status.CRASH, headline, not_memory, "The model may be fine. Load it again.")
    if outcome.phase == "importing numpy" or _is_in_numpy(outcome):
        headline = f"numpy crashed ({exit_status}), not ONNX Runtime."
        advice = "Try another build of numpy."
        if exit_status.meaning == meaning_of("SIGILL"):
            advice = "This numpy needs a newer CPU. A release before 1.19 is installed with an older one."
        return say(outcome, Status.CRASH, headline, "The model was not tried.", advice)
    meaning = _SHARPER_MEANINGS.get(outcome.fault_meaning, exit_status.meaning)
    meaning = f"{meaning[:1].upper()}{meaning[1:]}. " if meaning else ""
    headline = f"{name} crashed ({exit_status}) while {doing}."
    return say(outcome, Status.CRASH, headline, meaning + not_memory, _crash_advice(outcome))


def _is_in_numpy(outcome: Outcome) -> bool:
    modules = [frame.module for frame in outcome.backtrace if not frame.module.startswith(("libc.", "libc-"))]
    in_onnxruntime = any(frame.in_onnxruntime for frame in outcome.backtrace)
    return bool(modules) and modules[0].startswith("_multiarray_umath") and not in_onnxruntime


def _crash_advice(outcome: Outcome) -> str:
    if outcome.optimizer:
        return "Try again without that optimizer."
    if outcome.phase == ort_log.OPTIMIZING:
        return "Try again with optimization off."
    return {
        Stage.START: "The model was not read yet. Reinstall the runtime, or try another release.",
        Stage.LOAD: "Try another release, and send the crash report to ONNX Runtime.",
        Stage.RUN: "Try other inputs, and send the crash report to ONNX Runtime.",
    }[outcome.stage]


def _doing(outcome: Outcome, finished_optimizer: str | None) -> str:
    if outcome.stage is not Stage.LOAD:
        return "running the model" if outcome.stage is Stage.RUN else "starting"
    doing = _LOAD_PHASES.get(outcome.phase or "", "loading the model")
    if outcome.optimizer:
        return f"{doing}, in {outcome.optimizer}"
    return f"{doing}{_AFTER}{finished_optimizer}" if finished_optimizer else doing


def _peak(outcome: Outcome) -> str:
    return f"peak {format_size(outcome.peak_memory_bytes)}, limit {format_size(outcome.memory_limit_bytes)}"


def _memory(outcome: Outcome) -> str:
    return f"Memory: {_peak(outcome)}."
