"""Apple's `.ips` crash file: a line of JSON, then the report as JSON."""

import re

import msgspec

from onnxscope.base.records import Record
from onnxscope.process.frames import Frame

_MOST_FRAMES = 512
_ARCHITECTURES = {"ARM-64": "arm64", "X86-64": "x86_64", "ARM": "arm", "X86": "x86"}
_SIGNALS = {
    "EXC_BAD_ACCESS": "SIGSEGV",
    "EXC_BAD_INSTRUCTION": "SIGILL",
    "EXC_ARITHMETIC": "SIGFPE",
    "EXC_BREAKPOINT": "SIGTRAP",
}
_MEMORY_BUG_TYPE = "298"


class AppleCrash(Record):
    """What an `.ips` file tells of a crash."""

    pid: int | None
    signal: str | None
    fault_address: int | None
    frames: tuple[Frame, ...]
    """Of the thread that crashed, innermost first."""
    architecture: str | None = None
    os: str = ""
    device: str = ""
    runtime_version: str = ""
    reason: str = ""
    """The system's own words on the exception, and the process's last message."""
    out_of_memory: bool = False


class _Part(Record, rename="camel"):
    pass


class _Frame(_Part):
    image_index: int = -1
    image_offset: int | None = None
    symbol: str | None = None


class _Thread(_Part):
    triggered: bool = False
    frames: list[_Frame] = []


class _Image(_Part):
    name: str | None = None
    path: str | None = None
    uuid: str | None = None


class _Exception(_Part):
    type: str = ""
    signal: str = ""
    subtype: str = ""


class _System(_Part):
    train: str = ""


class _Termination(_Part):
    namespace: str = ""
    reasons: list[str] = []


class _Report(_Part):
    pid: int | None = None
    cpu_type: str = ""
    model_code: str = ""
    os_version: _System = _System()
    exception: _Exception = _Exception()
    termination: _Termination = _Termination()
    faulting_thread: int | None = None
    threads: list[_Thread] = []
    used_images: list[_Image] = []
    asi: dict[str, list[str]] = {}
    largest_process: str = ""


class _Header(msgspec.Struct):
    bug_type: str = ""
    os_version: str = ""


def read_ips(text: str) -> AppleCrash | None:
    """None for any other text. The first line may be missing."""
    header, report = _split(text.strip())
    if report is None:
        return None
    exception, system = report.exception, report.os_version.train or header.os_version
    if header.bug_type == _MEMORY_BUG_TYPE or report.largest_process:
        reason = f"The largest process was {report.largest_process}" if report.largest_process else ""
        return AppleCrash(None, "SIGKILL", None, (), os=system, reason=reason, out_of_memory=True)
    if not exception.type.startswith("EXC_"):
        return None
    address = re.search(r" at 0x([0-9a-fA-F]{1,16})", exception.subtype)
    names = " ".join(image.name or "" for image in report.used_images)
    version = re.search(r"libonnxruntime\.(\d{1,3}\.\d{1,3}\.\d{1,3})\.dylib", names)
    messages = [message for said in report.asi.values() for message in said]
    return AppleCrash(
        report.pid,
        exception.signal if re.fullmatch(r"SIG[A-Z0-9]{2,8}", exception.signal) else signal_of(exception.type),
        int(address[1], 16) if address else None,
        _frames(report),
        _ARCHITECTURES.get(report.cpu_type),
        system,
        report.model_code,
        version[1] if version else "",
        "; ".join(filter(None, [exception.subtype, *report.termination.reasons, *messages])),
        out_of_memory=report.termination.namespace == "JETSAM" or "MEMORY" in exception.subtype.split(),
    )


def signal_of(mach_exception: str) -> str | None:
    """The signal that a Mach exception, such as EXC_BAD_ACCESS, becomes."""
    return _SIGNALS.get(mach_exception)


def _split(text: str) -> tuple[_Header, _Report | None]:
    first, _, rest = text.partition("\n")
    for header, body in ((first, rest), ("{}", text)):
        try:
            return msgspec.json.decode(header, type=_Header), msgspec.json.decode(body, type=_Report)
        except (ValueError, RecursionError):
            continue
    return _Header(), None


def _frames(report: _Report) -> tuple[Frame, ...]:
    crashed = (thread for at, thread in enumerate(report.threads) if thread.triggered or at == report.faulting_thread)
    images, frames = dict(enumerate(report.used_images)), []
    for frame in next(crashed, _Thread()).frames[:_MOST_FRAMES]:
        image = images.get(frame.image_index, _Image())
        module = image.name or (image.path or "").rpartition("/")[2]
        # An address in no image is counted from zero, so it is no offset.
        offset, build_id = (frame.image_offset, image.uuid) if module else (None, None)
        frames.append(Frame(module, offset, frame.symbol, frame.symbol, build_id))
    return tuple(frames)
