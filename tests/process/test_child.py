import os
import subprocess
import sys

import psutil
import pytest

from onnxscope.base.units import MB
from onnxscope.process.child import Child
from onnxscope.process.exit_status import exit_status_from
from onnxscope.process.libraries import missing_libraries
from tests.support.processes import eventually, is_gone
from tests.support.runtimes import compile_library

linux = pytest.mark.skipif(sys.platform != "linux", reason="Linux only")


@pytest.mark.parametrize("code", [3221225477, -1073741819])
def test_a_windows_status_is_named_signed_or_not(code):
    assert exit_status_from(code, windows=True).signal == "STATUS_ACCESS_VIOLATION"


def test_a_plain_exit_has_no_signal():
    assert str(exit_status_from(1, windows=True)) == str(exit_status_from(1, windows=False)) == "exit code 1"


@linux
def test_the_peak_and_the_last_words_of_a_child_that_nobody_sampled(tmp_path):
    code = "import os; spike = b'x' * (200 << 20); del spike; print('last', end='', flush=True); os.abort()"
    child = Child([sys.executable, "-c", code], tmp_path / "output")
    assert child.wait(60)
    assert child.exit_status.signal == "SIGABRT"
    assert 200 * MB < child.memory.peak < 260 * MB
    assert (tmp_path / "output").read_text() == "last"


@linux
@pytest.mark.parametrize("tie", ["prepare_child()", "fork_a_watcher(int(os.environ[PARENT_PIPE_VARIABLE]))"])
def test_an_untraced_child_dies_when_its_lifeline_closes(tie):
    """Even while native code holds the GIL."""
    theirs, ours = os.pipe()
    code = f"from onnxscope.worker.parent_death import *; import ctypes; {tie}; print(); ctypes.PyDLL(None).sleep(100)"
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code],
        env={**os.environ, "ONNXSCOPE_PARENT_PIPE": str(theirs)},
        pass_fds=[theirs],
        start_new_session=True,
        stdout=subprocess.PIPE,
    ) as child:
        os.close(theirs)
        child.stdout.readline()
        process = psutil.Process(child.pid)
        os.close(ours)
        eventually(lambda: is_gone(process), 20)
    assert child.returncode == -9


@linux
def test_every_missing_library_is_named(tmp_path):
    gone = [compile_library(tmp_path / f"lib{name}.so") for name in ("one", "two")]
    compile_library(tmp_path / "libown.so", "", "-ltwo")
    top = compile_library(tmp_path / "libtop.so", "", "-lone", "-lown", "-lm", "-Wl,-rpath,$ORIGIN")
    for path in gone:
        path.unlink()
    assert missing_libraries(top) == ["libone.so", "libtwo.so"]
