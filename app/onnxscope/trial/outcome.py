"""How a trial ended."""

from enum import StrEnum

from onnxscope.base.records import Record
from onnxscope.model.values import Value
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


class Frame(Record):
    module: str
    offset: int
    hint: str | None = None


class NodeTime(Record):
    node: str
    op_type: str
    provider: str
    seconds: float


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
    runtime_version: str | None = None
    python_version: str | None = None
    peak_memory_bytes: int = 0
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
    profile: tuple[NodeTime, ...] = ()
    python_stack: str | None = None
    backtrace: tuple[Frame, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @property
    def as_expected(self) -> bool:
        return self.ok and all(check.matches for check in self.expected)

    @property
    def detail(self) -> str:
        return self.message.removeprefix(self.headline).strip()
