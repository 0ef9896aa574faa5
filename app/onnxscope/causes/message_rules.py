"""Errors that only a user's own program meets, read by the rules in `resources/message_rules.toml`."""

import re
from functools import cache

import msgspec

from onnxscope.base.files import resource
from onnxscope.base.records import Record, replace
from onnxscope.causes.steps import Step


class Rule(Record, forbid_unknown_fields=True):
    """What a message means. The named groups of `pattern` fill the braces of `meaning` and `advice`."""

    kind: str
    pattern: str
    meaning: str
    advice: tuple[str, ...]
    step: Step | None = None
    is_vague: bool = False
    """Whether it is tried only after everything else."""


@cache
def rules() -> tuple[Rule, ...]:
    return msgspec.toml.decode(resource("message_rules.toml").read_bytes(), type=dict[str, tuple[Rule, ...]])["rule"]


def rule_for(message: str, *, vague: bool) -> Rule | None:
    """The first rule that matches, with its sentences filled in."""
    for rule in rules():
        if rule.is_vague == vague and (found := re.search(rule.pattern, message)):
            fields = found.groupdict(default="")
            advice = tuple(step.format(**fields) for step in rule.advice)
            return replace(rule, meaning=rule.meaning.format(**fields), advice=advice)
    return None
