"""Each released JSON key keeps its type, and each stable value and exit status stays. New keys are welcome."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.released import scenarios
from tests.support.processes import ONNXSCOPE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="recorded on Linux")

RELEASED = json.loads((Path(__file__).parent / "outputs.json").read_text())
# These lists may gain entries.
GROWING = ("files[]", "columns[]", "evidence[]", "workarounds[]", "findings[]", "known_faults[]")


def is_kept(path, released, now):
    if released == "null":  # A key that was empty in this scenario has no type to keep.
        return True
    if isinstance(released, list) and any(name in path for name in GROWING):
        return set(released) <= set(now)
    return now == released


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_the_released_keys_types_and_values(name, tmp_path):
    now = scenarios.describe(scenarios.observe(name, tmp_path))
    assert [path for path in RELEASED[name] if path not in now] == []
    changed = {path: (was, now[path]) for path, was in RELEASED[name].items() if not is_kept(path, was, now[path])}
    assert changed == {}


@pytest.mark.parametrize(
    "command", ["inspect absent.onnx", "run healthy.onnx --threads many", "run lookup.onnx --input ids=[[1]]"]
)
def test_wrong_usage_or_input_is_status_2(command, tmp_path):
    scenarios.prepare(tmp_path)
    done = scenarios.run(f"{command} --json", tmp_path)
    assert (done.returncode, done.stdout) == (2, "")


def test_ctrl_c_outside_a_trial_is_status_130():
    with subprocess.Popen([*ONNXSCOPE, "explain", "-"], stdin=subprocess.PIPE, text=True) as process:
        process.stdin.write("a line of a log\n" * 20_000)  # More than a pipe holds, so it is reading by now.
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
