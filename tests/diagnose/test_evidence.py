"""Which trials are telling, in a new diagnosis and in a stored one."""

import json
from pathlib import Path

import msgspec
import pytest

from onnxscope.diagnose.result import Diagnosis, Effect, Evidence

STORED = Path(__file__).parents[1] / "stored" / "report-1-diagnosed.json"


def test_a_stored_diagnosis_keeps_its_telling_evidence():
    stored = json.loads(STORED.read_text())["diagnosis"]
    assert [entry.is_telling for entry in msgspec.convert(stored, Diagnosis).evidence] == [True, False]


@pytest.mark.parametrize(
    ("step", "change", "effect", "expected"),
    [
        ("Vary", "using one thread", Effect.SAME, True),
        ("Vary", "only the first 2 values of x", Effect.CURED, False),
        ("Optimizer", "without 9 optimizers, A to B", Effect.CURED, False),
        ("Optimizer", "without A", Effect.CURED, True),
        ("Repair", "naming omitted outputs", Effect.SAME, False),
        ("Shrink", "only divide", Effect.SAME, False),
        ("Next fault", "as it is", Effect.SAME, False),
        ("Release", "ONNX Runtime 1.20.1", Effect.OTHER, True),
    ],
)
def test_evidence_that_was_stored_without_the_field_is_judged_by_its_wording(step, change, effect, expected):
    stored = {"step": step, "change": change, "effect": effect, "message": ""}
    assert msgspec.convert(stored, Evidence).is_telling is expected
    assert msgspec.convert(stored | {"is_telling": not expected}, Evidence).is_telling is not expected
