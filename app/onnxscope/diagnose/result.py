"""What a diagnosis found. Every claim in it rests on a trial in its evidence."""

from enum import StrEnum

from onnxscope.base.records import Record, replace
from onnxscope.diagnose.snippets import Snippet
from onnxscope.trial.setup import Setup
from onnxscope.trial.timing import Latency

WRONG_RESULT = "wrong_result"
NEXT_FAULT = "Next fault"
AS_IT_IS = "as it is"
AGAIN = "as it is, again"


class Effect(StrEnum):
    SAME = "fails the same way"
    CURED = "works"
    OTHER = "fails another way"


class Evidence(Record):
    step: str
    change: str
    effect: Effect
    message: str

    @property
    def is_telling(self) -> bool:
        """Whether it says something by itself, unlike a step of a search by halving."""
        if self.step in ("Optimizer", "Repair"):
            return self.effect is Effect.CURED and " optimizers, " not in self.change
        return self.step not in ("Shrink", NEXT_FAULT) and not self.change.startswith(("only the first", AGAIN))


class Workaround(Record):
    description: str
    phrase: str = ""
    """How the summary speaks of it, if it should."""
    setup: Setup | None = None
    """What it worked under. None for a workaround that is no setting, such as correcting an input."""
    model: str | None = None
    """The file to load in place of the user's."""
    latency_ms: Latency | None = None
    cost: str = ""
    snippets: tuple[Snippet, ...] = ()


class Diagnosis(Record, kw_only=True):
    status: str = "ok"
    summary: str = ""
    failure_rate: tuple[int, int] = (0, 0)
    """How many of how many identical trials failed."""
    optimizers: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    inside: tuple[str, ...] = ()
    """Those of `nodes` that only hold the others: an If, a loop or the call of a function."""
    operand_types: tuple[str, ...] = ()
    """What the minimal model is fed and holds as weights."""
    cause: str = ""
    """The input, value or tensor that sets it off."""
    too_large: str = ""
    workarounds: tuple[Workaround, ...] = ()
    minimal_model: str | None = None
    minimal_inputs: str | None = None
    anonymized_model: str | None = None
    anonymized_inputs: str | None = None
    repaired_model: str | None = None
    repair: str = ""
    """What was done to it, in words."""
    optimized_model: str | None = None
    cut_short: bool = False
    unknowns: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    def without_files(self) -> "Diagnosis":
        paths = [name for name in self.__struct_fields__ if name.endswith(("_model", "_inputs"))]
        return replace(self, **dict.fromkeys(paths))

    def files(self) -> list[tuple[str, str]]:
        named = {
            "Minimal model": self.minimal_model,
            "Its inputs": self.minimal_inputs,
            "Anonymized": self.anonymized_model,
            "Anonymized inputs": self.anonymized_inputs,
            "Repaired model": self.repaired_model,
            "Pre-optimized model": self.optimized_model,
        }
        return [(label, path) for label, path in named.items() if path]
