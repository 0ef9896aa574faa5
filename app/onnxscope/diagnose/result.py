"""What a diagnosis found. Every claim in it rests on a trial in its evidence."""

from enum import StrEnum

from onnxscope.base.records import Record

WRONG_RESULT = "wrong_result"


class Effect(StrEnum):
    SAME = "fails the same way"
    CURED = "works"
    OTHER = "fails another way"


class Evidence(Record):
    step: str
    change: str
    effect: Effect
    message: str


class Workaround(Record):
    description: str
    phrase: str = ""
    """How the summary speaks of it, if it should."""


class Diagnosis(Record, kw_only=True):
    status: str = "ok"
    summary: str = ""
    failure_rate: tuple[int, int] = (0, 0)
    """How many of how many identical trials failed."""
    optimizers: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    cause: str = ""
    """The input, value or tensor that sets it off."""
    too_large: str = ""
    workarounds: tuple[Workaround, ...] = ()
    minimal_model: str | None = None
    minimal_inputs: str | None = None
    anonymized_model: str | None = None
    anonymized_inputs: str | None = None
    repaired_model: str | None = None
    unknowns: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()

    def files(self) -> list[tuple[str, str]]:
        named = {
            "Minimal model": self.minimal_model,
            "Its inputs": self.minimal_inputs,
            "Anonymized": self.anonymized_model,
            "Anonymized inputs": self.anonymized_inputs,
            "Repaired model": self.repaired_model,
        }
        return [(label, path) for label, path in named.items() if path]
