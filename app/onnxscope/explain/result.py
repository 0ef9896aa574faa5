"""What a log from another machine comes to."""

from onnxscope.base.records import Record
from onnxscope.causes.blame import Where
from onnxscope.causes.cause import Stage
from onnxscope.causes.known_faults import KnownFault
from onnxscope.process.frames import Frame


class Explanation(Record):
    """All of its text may come from a stranger's log. A fact that the log does not tell is None or empty."""

    signal: str | None = None
    architecture: str | None = None
    """`arm` (32-bit), `arm64`, `x86` or `x86_64`."""
    frames: tuple[Frame, ...] = ()
    """The native frames of the thread that crashed, innermost first. A module is empty where the log names none."""
    summary: str = ""
    headline: str = ""
    """The first sentence of the summary."""
    advice: tuple[str, ...] = ()
    layout: str = ""
    fault_address: int | None = None
    where: Where = Where.UNKNOWN
    stage: Stage | None = None
    known_faults: tuple[KnownFault, ...] = ()
    error: str = ""
    """What ONNX Runtime refused with."""
    fell_back: bool = False
    """Whether `provider` was asked for and not used."""
    excerpt: str = ""
    os: str = ""
    device: str = ""
    cpu: str = ""
    features: tuple[str, ...] = ()
    runtime_version: str = ""
    provider: str = ""
    """ONNX Runtime's own name for it."""

    @property
    def failed(self) -> bool:
        return bool(self.signal or self.frames or self.error or self.fell_back)
