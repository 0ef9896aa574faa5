"""How a trial ended."""

from enum import StrEnum

from onnxscope.base.records import Record
from onnxscope.model.values import Value
from onnxscope.process.frames import Frame
from onnxscope.tensors.figures import Agreement, Statistics
from onnxscope.trial.timing import Latency


class Status(StrEnum):
    OK = "ok"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    PROVIDER_UNUSED = "provider_unused"
    CANCELLED = "cancelled"


class Stage(StrEnum):
    START = "start"
    LOAD = "load"
    RUN = "run"


class NodeTime(Record):
    node: str
    op_type: str
    provider: str
    seconds: float
    origins: tuple[str, ...] = ()
    """The user's nodes that it stands for."""


class Outcome(Record, kw_only=True):
    status: Status
    stage: Stage
    phase: str | None = None
    signal: str | None = None
    message: str = ""
    """The verdict: `headline`, then the detail."""
    headline: str = ""
    advice: str = ""
    error: str | None = None
    """ONNX Runtime's own words, in full."""
    exit_code: int | None = None
    optimizer: str | None = None
    """The optimizer that the log shows at work when the load ended."""
    node: str | None = None
    """The node that an error names."""
    c_call: str | None = None
    """The function of the C API in flight, for a runtime that is a library."""
    runtime_package: str = "onnxruntime"
    runtime_version: str | None = None
    python_version: str | None = None
    peak_memory_bytes: int = 0
    peak_gpu_bytes: int | None = None
    memory_limit_bytes: int = 0
    load_seconds: float | None = None
    run_seconds: tuple[float, ...] = ()
    latency_ms: Latency | None = None
    memory_trend: str = ""
    attempts: int = 0
    """How many sets of inputs were tried."""
    statistics: tuple[Statistics, ...] = ()
    expected: tuple[Agreement, ...] = ()
    outputs: tuple[Value, ...] = ()
    nodes_by_provider: dict[str, int] = {}
    fallback_operators: dict[str, int] = {}
    """What the first provider left to others."""
    unused_providers: dict[str, str] = {}
    """The providers asked for that took no nodes, each with the reason."""
    plugin_providers: tuple[str, ...] = ()
    profile: tuple[NodeTime, ...] = ()
    python_stack: str | None = None
    backtrace: tuple[Frame, ...] = ()
    """Of the thread that crashed, or the last of `samples`."""
    samples: tuple[tuple[Frame, ...], ...] = ()
    """Where a worker that timed out was, a moment apart."""
    fault_address: int | None = None
    fault_meaning: str = ""
    signature: str = ""
    """The same for each repeat of a crash in one build of ONNX Runtime."""
    why_no_frames: str = ""

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @property
    def worked(self) -> bool:
        """Whether the model loaded or ran, on whichever provider."""
        return self.status in (Status.OK, Status.PROVIDER_UNUSED)

    @property
    def achievement(self) -> str:
        """A model that was only loaded may yet fail in a run."""
        return "runs" if self.stage is Stage.RUN else "loads"

    @property
    def as_expected(self) -> bool:
        return self.ok and all(check.matches for check in self.expected)

    @property
    def detail(self) -> str:
        return self.message.removeprefix(self.headline).strip()
