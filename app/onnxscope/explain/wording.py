"""The summary and the advice. Each sentence rests on something in the log."""

import re
from collections.abc import Iterator

from onnxscope.base.records import Record
from onnxscope.base.text import shorten
from onnxscope.causes.blame import Blame, Where
from onnxscope.causes.fallbacks import FallbackReason
from onnxscope.causes.known_faults import Confidence
from onnxscope.causes.ort_errors import AllocationFailed
from onnxscope.causes.parsing import clean_message
from onnxscope.explain.crashes import Crash
from onnxscope.explain.machine import family_of
from onnxscope.explain.ort_messages import OrtMessages
from onnxscope.explain.result import Explanation
from onnxscope.explain.terminations import BROKEN_JSON
from onnxscope.process.exit_status import SENT_BY_OTHERS, meaning_of
from onnxscope.process.native.fault import NULL_POINTER_LIMIT
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.outcome import Stage

_ARCHITECTURES = {"arm": "32-bit Arm", "arm64": "arm64", "x86": "32-bit x86", "x86_64": "x86_64"}
_STAGES = {Stage.LOAD: " while loading the model", Stage.RUN: " while running the model"}
_BAD_ADDRESS = ("SIGSEGV", "STATUS_ACCESS_VIOLATION")
_BAD_INSTRUCTION = ("SIGILL", "STATUS_ILLEGAL_INSTRUCTION")
_DIVISION = ("SIGFPE", "STATUS_INTEGER_DIVIDE_BY_ZERO", "STATUS_INTEGER_OVERFLOW")
_BAD_LIBRARY = (
    "STATUS_DLL_NOT_FOUND",
    "STATUS_ENTRYPOINT_NOT_FOUND",
    "STATUS_DLL_INIT_FAILED",
    "STATUS_INVALID_IMAGE_FORMAT",
)
_LAST_MESSAGE = re.compile(
    r"^Abort message: '(.+?)'?$|^what\(\): (.++)|(Assertion [`'].{1,300}' failed)"
    r"|^(thread '.{0,60}'.{0,12} panicked at .++(?:(?<=:)\n.++)?)"
    r"|^(terminate called .++)|^((?:double free|free\(\)|malloc\(\)|corrupted |munmap_chunk).++)"
    r"|(terminating (?:due to|with) .++)",
    re.MULTILINE,
)
_STACK_OVERFLOW = re.compile(r"stack overflow|overflowed its stack|stack size exceeded|stack-overflow", re.IGNORECASE)
_MISALIGNED = re.compile(r"BUS_ADRALN|\(SIGBUS\), code 1\b|EXC_ARM_DA_ALIGN|illegal alignment")
_NEAREST_EXPORTS = ("OrtGetApiBase", "OrtSessionOptionsAppend", "PyInit_")
_GPU_LIBRARY = re.compile(r"(?:lib)?(?:cudnn|cublas|cudart|cufft|nvinfer|nvcuda|cuda\.)", re.IGNORECASE)
_REPRODUCE = (
    "Load the model in onnxscope under the same ONNX Runtime release. If it fails here too, Diagnose finds why."
)
_CHECK_LIBRARY = (
    "Check that the ONNX Runtime library and all that it needs lie beside the program, may be read and executed, "
    "and are built for its architecture. On Windows that includes the Visual C++ runtime."
)


class Evidence(Record):
    crash: Crash
    blame: Blame
    messages: OrtMessages
    text: str
    """The part of the log around the crash."""
    other_crashes: int = 0


def advice(seen: Explanation, evidence: Evidence) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_steps(seen, evidence)))


def sentences(seen: Explanation, evidence: Evidence) -> Iterator[str]:
    """The summary, a sentence at a time."""
    termination, messages = evidence.crash.termination, evidence.messages
    crashed = bool(seen.signal or seen.frames)
    if crashed:
        yield _how_it_ended(seen, evidence)
        yield from _place(seen, evidence)
        if (said := _last_message(evidence.text)) and not seen.error:
            yield f"Its last message: {said}"
    if seen.error and messages.library_missing:
        yield f"A library of ONNX Runtime could not be loaded: {seen.error}"
    elif seen.error:
        stage = _STAGES.get(messages.stage, "") if messages.stage else ""
        reported = "also reported" if crashed else "reported"
        yield f"ONNX Runtime {reported} an error{stage}: {seen.error}"
    if seen.fell_back:
        asked = f"The {title_of(seen.provider)} provider" if seen.provider else "A provider that was asked for"
        yield f"{asked} was not used: ONNX Runtime fell back to the next provider, in the end the CPU."
    if messages.fallback and messages.fallback.reason is not FallbackReason.UNKNOWN:
        yield messages.fallback.explanation
    for fault in seen.known_faults:
        if fault.confidence is Confidence.LIKELY:
            yield f"This is likely a known fault. {fault.title}."
    if evidence.other_crashes:
        which = "the last in ONNX Runtime" if evidence.blame.under_runtime else "the last"
        yield f"The log holds at least {evidence.other_crashes + 1} crashes, and this is {which}."
    if seen.failed:
        return
    if termination and termination.exit_code is not None:
        yield f"Exit code {termination.exit_code} is no signal or crash status: the program chose it."
        if termination.exit_code == 3:
            yield "On Windows, abort() also exits with 3."
    else:
        yield "No native crash, backtrace or ONNX Runtime error was found in this text."
    if messages.partly_on_cpu:
        yield (
            "Some nodes fell back from the preferred provider to the CPU, "
            "which is usual for those that work out shapes."
        )


def _how_it_ended(seen: Explanation, evidence: Evidence) -> str:
    termination = evidence.crash.termination
    on = f" on {_ARCHITECTURES[seen.architecture]}" if seen.architecture else ""
    stage = _STAGES.get(seen.stage, "") if seen.stage else ""
    if not seen.signal or not termination:
        return (
            f"This is a backtrace{on}, taken{stage or ' at some point'}. The log does not say which signal, "
            f"if any, came with it."
        )
    if termination.out_of_memory:
        return f"The system killed the process ({seen.signal}){on}{stage} because it ran out of memory."
    code = ""
    if termination.exit_code is not None and not termination.opens_a_report:
        written = str(termination.exit_code)
        if abs(termination.exit_code) > 255:
            written = f"0x{termination.exit_code & 0xFFFFFFFF:08X}"
        code = f", exit code {written}" if written != seen.signal else ""
    if seen.signal in SENT_BY_OTHERS:
        why = " The usual cause is a lack of memory, but the log does not say." if seen.signal == "SIGKILL" else ""
        return f"The process did not crash: it was killed from outside ({seen.signal}{code}){on}{stage}.{why}"
    died, meaning = f"The process died ({seen.signal}{code}){on}{stage}", _meaning(seen, evidence.text)
    sentence = f"{died}: {meaning}." if meaning else f"{died}."
    if termination.exit_code in (138, -10) and not seen.os:
        sentence += " That is the number's meaning on macOS; on Linux it is SIGUSR1, which another program sends."
    return sentence


def _meaning(seen: Explanation, text: str) -> str:
    if seen.signal in _BAD_ADDRESS and _STACK_OVERFLOW.search(text):
        return "it ran out of stack"
    if seen.signal in _BAD_ADDRESS and seen.fault_address is not None and seen.fault_address < NULL_POINTER_LIMIT:
        return f"it used an invalid address, a null pointer ({seen.fault_address:#x})"
    if seen.signal == "SIGBUS" and _MISALIGNED.search(text):
        return "it read a misaligned address"
    return meaning_of(seen.signal or "")


def _place(seen: Explanation, evidence: Evidence) -> Iterator[str]:
    blame, frame = evidence.blame, evidence.blame.frame
    name = ""
    if frame:
        symbol = re.split(r"(?<=[\w>])\(", frame.symbol or "", maxsplit=1)[0]
        # In a stripped library, a log names whichever exported function comes before the place.
        symbol = "" if frame.in_onnxruntime and symbol.startswith(_NEAREST_EXPORTS) else symbol
        name = shorten(", ".join(filter(None, (frame.place, symbol))), 160)
    if seen.where is Where.RUNTIME:
        yield f"It was in ONNX Runtime ({name})."
    elif seen.where is Where.BINDING:
        yield f"It was in the binding ({name}), not in ONNX Runtime itself."
    elif seen.where is Where.ELSEWHERE and (blame.under_runtime or blame.under_binding):
        yield f"It was in {name}, called from {'ONNX Runtime' if blame.under_runtime else 'the binding'}."
    elif seen.where is Where.ELSEWHERE:
        yield f"It was in {name}, and no frame names ONNX Runtime."
    elif blame.under_binding:
        yield (
            "It was inside a call to ONNX Runtime. "
            "The log does not show whether the runtime or its binding was at fault."
        )
    elif seen.layout == BROKEN_JSON:
        yield "Its frames were not read: the JSON is damaged, cut short, too large, or has other text around it."
    elif seen.signal not in SENT_BY_OTHERS:
        subject = "The frames do" if seen.frames else "The log has no backtrace, so it does"
        yield f"{subject} not show whose code it was in."
    if evidence.messages.optimizer and seen.stage is Stage.LOAD:
        yield f"The optimizer {shorten(evidence.messages.optimizer, 80)} was the last to start."


def _last_message(text: str) -> str:
    found = _LAST_MESSAGE.findall(text)
    return clean_message("".join(found[-1])) if found else ""


def _steps(seen: Explanation, evidence: Evidence) -> Iterator[str]:
    messages = evidence.messages
    yield from (step for fault in seen.known_faults if fault.confidence is Confidence.LIKELY for step in fault.advice)
    if seen.signal or seen.frames:
        yield from _after_a_crash(seen, evidence)
    yield from (step for fault in seen.known_faults for step in fault.advice)
    if messages.library_missing:
        yield _CHECK_LIBRARY
    elif isinstance(messages.cause, AllocationFailed):
        yield (
            "An allocation failed. Use smaller inputs, and open the model in onnxscope to see how much memory it takes."
        )
    elif seen.error and not seen.known_faults:
        yield messages.cause.advice or _REPRODUCE
    if fallback := messages.fallback:
        if fallback.how_to_get:
            yield fallback.how_to_get
        elif fallback.reason is FallbackReason.LIBRARIES_MISSING:
            yield "Install the missing library in the version that this build needs, and put it on the loader's path."
        yield "Run `onnxscope providers` on that machine: it names every missing library and driver."
    if not seen.failed:
        yield f"If the program did crash, give the part of the log around the crash. {_how_to_get_frames(seen)}"


def _after_a_crash(seen: Explanation, evidence: Evidence) -> Iterator[str]:
    signal, blame = seen.signal, evidence.blame
    if signal in ("SIGKILL", "STATUS_NO_MEMORY"):
        if not (evidence.crash.termination and evidence.crash.termination.out_of_memory):
            yield (
                "See whether it ran out of memory: look for 'Out of memory' in dmesg, "
                "or OOMKilled in a container's state."
            )
        yield "Open the model in onnxscope to see its peak memory, at load and with inputs of the real size."
        yield "Use smaller inputs or a quantized model, turn the memory arena off, or raise the memory limit."
        return
    if signal in SENT_BY_OTHERS:
        yield "Find what sent the signal: a timeout, a supervisor or a person."
        return
    if signal in _BAD_LIBRARY:
        yield _CHECK_LIBRARY
        return
    if re.search(r"(?i)\\system32\\onnxruntime\.dll", evidence.text):
        yield (
            "It loaded Windows' own onnxruntime.dll from System32. Put yours beside the program, "
            "or load it by its full path."
        )
    if blame.frame and _GPU_LIBRARY.match(blame.frame.module):
        yield (
            "That is one of NVIDIA's libraries. Check that CUDA and cuDNN are the versions that this ONNX Runtime "
            "was built for, and that all of their files can be found. Try the CPU provider."
        )
        return
    if seen.where is Where.ELSEWHERE and not (blame.under_runtime or blame.under_binding):
        yield (
            "Look at that code first. If ONNX Runtime is linked into it statically, "
            "only its symbols can tell them apart."
        )
        return
    if seen.where is Where.BINDING:
        yield (
            "Check that the binding is made for this ONNX Runtime release, "
            "and that no session or tensor is used after it is closed."
        )
    if signal in _BAD_INSTRUCTION:
        yield (
            "Compare the CPU features of the machines that fail with those that work, "
            "and try another ONNX Runtime release or provider."
        )
    elif signal in _DIVISION:
        yield "Look for an integer Div or Mod whose divisor can be zero, and for inputs with an empty dimension."
    elif signal == "STATUS_STACK_OVERFLOW" or _STACK_OVERFLOW.search(evidence.text):
        yield "Load and run the model on a thread with a larger stack."
    elif seen.stage is Stage.RUN:
        yield (
            "Check the shapes and types of the inputs, "
            "and that their buffers and the session live until the run returns."
        )
    if seen.stage is Stage.LOAD and evidence.messages.optimizer:
        yield f"Disable the optimizer {shorten(evidence.messages.optimizer, 80)}."
    if (
        seen.stage is not Stage.RUN
        and signal not in _BAD_INSTRUCTION
        and not seen.known_faults
        and seen.where is not Where.BINDING
    ):
        yield "Load it with graph optimization off (ORT_DISABLE_ALL). If that cures it, an optimizer is at fault."
    if signal == "STATUS_ACCESS_VIOLATION" and not seen.frames and not seen.stage:
        yield "If you call the C API yourself, check each status and pointer that it returns, and pass paths as UTF-16."
        yield "Give onnxscope your onnxruntime.dll as the runtime, and it names the C call that dies."
    yield _REPRODUCE
    if not seen.frames:
        yield f"Get a native backtrace. {_how_to_get_frames(seen)}"


def _how_to_get_frames(seen: Explanation) -> str:
    ways = {
        "Android": "On Android, run `adb logcat -b crash -d`.",
        "Windows": "On Windows, copy the Application Error from the Event Viewer's Application log.",
        "macOS": "On macOS, take the .ips file from ~/Library/Logs/DiagnosticReports.",
        "iOS": "On iOS, take the .ips file from Settings > Privacy & Security > Analytics & Improvements.",
        "Linux": "On Linux, run `gdb -batch -ex run -ex bt --args PROGRAM`.",
    }
    return ways.get(family_of(seen.os)) or f"{ways['Linux']} {ways['Android']}"
