import json
from pathlib import Path

import pytest

from tests.support.models import HEALTHY
from tests.support.processes import as_json, onnxscope, refusal

TOMBSTONE = Path(__file__).parents[1] / "explain" / "logs" / "tombstone.txt"


def test_the_keys_that_scripts_depend_on():
    answer = as_json("explain", TOMBSTONE, status=0)
    assert (answer["signal"], answer["architecture"]) == ("SIGBUS", "arm")
    assert (answer["frames"][0]["module"], answer["frames"][0]["offset"]) == ("libonnxruntime.so", 0x5E1A22)
    assert answer["summary"] and all(isinstance(step, str) for step in answer["advice"])
    assert json.loads(onnxscope("explain", "-", "--json", input=TOMBSTONE.read_text()).stdout) == answer


def test_for_people():
    printed = onnxscope("explain", TOMBSTONE).stdout
    for expected in ("32-bit Arm", "libonnxruntime.so+0x5e1a22", "Known faults", "What to try"):
        assert expected in printed


@pytest.mark.parametrize(
    ("words", "signal"),
    [("-1073741819", "STATUS_ACCESS_VIOLATION"), ("exit code 139", "SIGSEGV"), ("Killed", "SIGKILL"), ("0", None)],
)
def test_the_words_themselves(words, signal):
    assert as_json("explain", words, status=0)["signal"] == signal


@pytest.mark.parametrize("name", ["crash.txt", "tombstone_00", "my logs/crash 1", "exit code 139.txt"])
def test_a_missing_file_is_not_taken_for_words(name):
    assert "no such file" in refusal("explain", name)


def test_a_model_is_no_log():
    assert "is not text" in refusal("explain", HEALTHY)


def test_rewrites_are_saved_only_when_asked(tmp_path):
    assert as_json("explain", TOMBSTONE, "--model", HEALTHY, status=0)["offers"][0]["path"] is None
    (offer,) = as_json("explain", TOMBSTONE, "--model", HEALTHY, "--out", tmp_path / "new", status=0)["offers"]
    assert Path(offer["path"]).is_file()
    assert "--model" in refusal("explain", TOMBSTONE, "--out", tmp_path)
