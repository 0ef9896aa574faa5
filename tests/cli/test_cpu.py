import platform
import shutil

import numpy as np
import pytest

from tests.support.downloads import unavailable
from tests.support.models import DOUBLE, HEALTHY
from tests.support.processes import as_json, refusal
from tests.support.runtimes import compile_library

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs are named for x86")


@pytest.fixture
def qemu():
    if not shutil.which("qemu-x86_64"):
        unavailable("needs qemu-user")


def test_an_emulated_cpu_is_a_column_of_a_comparison_and_has_no_timings(qemu, model_file):
    found = as_json("compare", model_file(DOUBLE), "--setup", "provider=cpu", "--setup", "cpu=nehalem", status=0)
    own, emulated = found["results"]
    assert np.isfinite(own["latency_ms"]["median"])
    assert (emulated["matches"], emulated["latency_ms"]["median"], emulated["outcome"]["load_seconds"]) == (
        True,
        None,
        None,
    )


@pytest.mark.slow
def test_an_instruction_that_the_cpu_lacks_is_a_crash_without_the_frames_of_qemu(qemu, tmp_path):
    source = 'void *RegisterCustomOps(void *a, void *b) { __asm__("vzeroupper"); return 0; }'
    flags = ("--custom-ops", compile_library(tmp_path / "libavx.so", source), "--load-only")
    outcome = as_json("run", HEALTHY, *flags, "--cpu", "Nehalem", status=1)
    assert (outcome["signal"], outcome["backtrace"], "qemu" in outcome["why_no_frames"]) == ("SIGILL", [], True)
    assert not list(tmp_path.glob("*core*"))


@pytest.mark.slow
def test_a_cpu_too_old_for_numpy_does_not_blame_onnx_runtime(qemu):
    outcome = as_json("run", HEALTHY, "--cpu", "qemu64", status=1)
    assert outcome["message"].startswith("numpy")


def test_an_unknown_cpu_and_a_missing_qemu_say_what_to_do(qemu, monkeypatch):
    assert "Haswell" in refusal("run", HEALTHY, "--cpu", "Haswel")
    monkeypatch.setenv("PATH", "")
    assert "apt install qemu-user" in refusal("run", HEALTHY, "--cpu", "Haswell")
