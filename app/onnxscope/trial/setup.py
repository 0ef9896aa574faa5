"""How a model is to be loaded, and what it may cost."""

from enum import StrEnum

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record, replace
from onnxscope.runtimes.providers import title_of
from onnxscope.runtimes.runtime import Runtime, bundled
from onnxscope.worker import CPU

DEFAULT_TIMEOUT = 120.0


class OptLevel(StrEnum):
    NONE = "none"
    BASIC = "basic"
    EXTENDED = "extended"
    ALL = "all"


class Provider(Record):
    name: str
    options: dict[str, str] = {}

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in self.options.items())
        return f"{title_of(self.name)} ({options})" if options else title_of(self.name)


class Setup(Record, kw_only=True):
    runtime: Runtime | None = None
    """None is the bundled one."""
    providers: tuple[Provider, ...] = ()
    """In order of preference. The CPU takes whatever they leave."""
    opt_level: OptLevel = OptLevel.ALL
    disabled_optimizers: tuple[str, ...] = ()
    threads: int = 0
    """Threads within an operator; 0 leaves it to ONNX Runtime."""
    arena: bool = True
    memory_pattern: bool = True
    from_bytes: bool = False
    profile: bool = False
    custom_op_libraries: tuple[str, ...] = ()
    cpu: str | None = None
    """A CPU for qemu to emulate."""

    @property
    def runtime_in_use(self) -> Runtime:
        return self.runtime or bundled()

    @property
    def provider_names(self) -> list[str]:
        return [provider.name for provider in self.providers] or [CPU]

    @property
    def providers_title(self) -> str:
        return " + ".join(map(str, self.providers)) or "CPU"

    @property
    def title(self) -> str:
        runtime = self.runtime_in_use.title.removesuffix(" (bundled)")
        return ", ".join([f"{self.providers_title} on {runtime}", *self.changes()])

    def with_default_options(self) -> "Setup":
        return Setup(runtime=self.runtime, providers=self.providers)

    def unoptimized_on_the_cpu(self) -> "Setup":
        return replace(self, opt_level=OptLevel.NONE, providers=())

    def without(self, *optimizers: str) -> "Setup":
        return replace(self, disabled_optimizers=(*self.disabled_optimizers, *optimizers))

    def changes(self) -> list[str]:
        """How its options differ from the defaults, in words."""
        words = [
            self.opt_level is not OptLevel.ALL and f"optimization {self.opt_level}",
            bool(self.disabled_optimizers) and f"without {', '.join(self.disabled_optimizers)}",
            bool(self.threads) and f"{self.threads} thread{'s' * (self.threads > 1)}",
            not self.arena and "no arena",
            not self.memory_pattern and "no memory pattern",
            bool(self.custom_op_libraries) and "custom operators",
            self.from_bytes and "from bytes",
            self.profile and "profiling",
            bool(self.cpu) and f"emulated {self.cpu}",
        ]
        return [entry for entry in words if entry]


class Limits(Record):
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    """Bytes. None stands for what the machine can spare when the worker starts."""


def optimizer_names(written: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(written.replace(",", " ").replace(";", " ").replace("+", " ").split()))


def provider_options(written: str) -> dict[str, str]:
    """`key=value; key=value`. Commas do not part them, since values such as AUTO:GPU,CPU hold some."""
    pairs = [part.partition("=") for part in written.split(";") if part.strip()]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise UserError(f"{written!r} is not a list of options.", "Write them like device_id=0; key=value.")
    return {key.strip(): value.strip() for key, _, value in pairs}
