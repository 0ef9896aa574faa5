"""How a model is to be loaded, and what it may cost."""

from enum import StrEnum

from onnxscope.base.records import Record

DEFAULT_TIMEOUT = 120.0


class OptLevel(StrEnum):
    NONE = "none"
    BASIC = "basic"
    EXTENDED = "extended"
    ALL = "all"


class Setup(Record, kw_only=True):
    opt_level: OptLevel = OptLevel.ALL
    disabled_optimizers: tuple[str, ...] = ()
    threads: int = 0
    """Threads within an operator; 0 leaves it to ONNX Runtime."""
    arena: bool = True
    from_bytes: bool = False
    profile: bool = False

    def changes(self) -> list[str]:
        """How it differs from the defaults, in words."""
        words = [
            self.opt_level is not OptLevel.ALL and f"optimization {self.opt_level}",
            bool(self.disabled_optimizers) and f"without {', '.join(self.disabled_optimizers)}",
            bool(self.threads) and f"{self.threads} thread{'s' * (self.threads > 1)}",
            not self.arena and "no arena",
            self.from_bytes and "from bytes",
            self.profile and "profiling",
        ]
        return [entry for entry in words if entry]


class Limits(Record):
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    """Bytes. None stands for what the machine can spare when the worker starts."""


def optimizer_names(written: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(written.replace(",", " ").replace(";", " ").split()))
