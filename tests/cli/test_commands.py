import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support import downloads
from tests.support.crashes import SEGV
from tests.support.failures import Case
from tests.support.marks import slow_except
from tests.support.models import CRASHING, DOUBLE, HEALTHY
from tests.support.processes import ONNXSCOPE, as_json, eventually, onnxscope, refusal, workers_of


def test_the_keys_of_inspect():
    result = as_json("inspect", HEALTHY, status=0)
    assert result["inputs"] == [{"name": "image", "dtype": "float32", "shape": ["batch", 3, 64, 64]}]
    assert result["outputs"] == [{"name": "probabilities", "dtype": "float32", "shape": ["batch", 10]}]
    assert (result["node_count"], result["operators"]["Conv"], result["parameter_count"]) == (9, 2, 2938)
    assert result["findings"] == []


def test_the_keys_of_an_outcome():
    outcome = as_json("run", HEALTHY, "--profile", status=0)
    assert (outcome["status"], outcome["stage"], outcome["signal"], outcome["backtrace"]) == ("ok", "run", None, [])
    assert outcome["outputs"] == [{"name": "probabilities", "dtype": "float32", "shape": [1, 10]}]
    assert outcome["runtime_version"] in outcome["message"]
    assert outcome["peak_memory_bytes"] > 20 << 20
    assert len(outcome["profile"]) == outcome["nodes_by_provider"]["CPUExecutionProvider"]


def test_what_people_read():
    assert "image  float32  [batch, 3, 64, 64]" in onnxscope("inspect", HEALTHY).stdout
    assert f"crashed ({SEGV}) while optimizing" in onnxscope("run", CRASHING).stdout.splitlines()[0]


def test_inspect_imports_nothing_heavy():
    code = "import sys; from onnxscope.__main__ import main; main(); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code, "inspect", HEALTHY], capture_output=True, text=True
    ).stdout.split()
    assert "onnxscope.model.read" in modules
    assert not {"onnx", "onnxruntime", "numpy", "PySide6"} & set(modules)


@pytest.mark.parametrize("name", slow_except(["silero", "minilm-quantized"], downloads.NAMES))
def test_real_models_run_with_no_flags(name):
    outcome = as_json("run", downloads.real_model(name), status=0)
    assert (outcome["status"], outcome["stage"]) == ("ok", "run")
    assert not any(figures["nan_count"] for figures in outcome["statistics"])


def test_load_only_does_not_run(tmp_path):
    outcome = as_json("run", Case("split-unnamed-outputs").model(tmp_path), "--load-only", status=0)
    assert (outcome["stage"], outcome["outputs"]) == ("load", [])


def test_an_ort_model_under_any_name(tmp_path):
    convert = (
        "import sys, onnxruntime as ort; options = ort.SessionOptions(); "
        "options.optimized_model_filepath = sys.argv[2]; ort.InferenceSession(sys.argv[1], options)"
    )
    subprocess.run([sys.executable, "-c", convert, HEALTHY, tmp_path / "m.ort"], check=True, capture_output=True)
    path = (tmp_path / "m.ort").rename(tmp_path / "模型 1.onnx")
    assert as_json("inspect", path, status=0)["inputs"] == as_json("inspect", HEALTHY)["inputs"]
    assert as_json("run", path)["outputs"][0]["shape"] == [1, 10]
    path.write_bytes(path.read_bytes()[:3000])
    assert "truncated or damaged" in refusal("inspect", path)


def test_an_onnx_model_named_like_an_ort_one_and_one_written_as_text(model_file, tmp_path):
    (tmp_path / "text").write_text(f'<ir_version: 8, opset_import: ["" : 17]> {DOUBLE}')
    assert as_json("run", model_file(DOUBLE, "m.ort"))["status"] == as_json("run", tmp_path / "text")["status"] == "ok"


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"z": np.ones(2)}, "Its inputs are 'x'"),
        ({"x": np.ones((2, 2))}, "expects shape [n], and got [2, 2]"),
        ({"x": np.array(["a"])}, "expects float32, and got string"),
        ({"x": np.array([{}])}, "pickled"),
    ],
)
def test_inputs_that_do_not_fit(model_file, tmp_path, arrays, words):
    np.savez(tmp_path / "in.npz", **arrays)
    assert words in refusal("run", model_file(DOUBLE), "--inputs", tmp_path / "in.npz")


@pytest.mark.parametrize("flags", [["--timeout", "nan"], ["--memory-limit", "much"], ["--opt-level", "9"], ["--wat"]])
def test_wrong_usage(flags):
    assert flags[0] in refusal("run", HEALTHY, *flags)


def test_a_report_never_replaces_the_model(model_file):
    path = model_file(DOUBLE)
    assert "one of the files being read" in refusal("run", path, "--report", path)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_is_an_outcome(tmp_path):
    case = Case("loop-never-ends")
    command = [*ONNXSCOPE, "run", case.model(tmp_path), "--inputs", case.inputs(), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        eventually(lambda: workers_of(process.pid))
        process.send_signal(signal.SIGINT)
        assert '"status": "cancelled"' in process.stdout.read()
    assert process.returncode == 1


@pytest.mark.skipif(sys.platform != "linux", reason="others always have a display")
@pytest.mark.parametrize(("display", "words"), [({}, "no display"), ({"DISPLAY": "nonsense"}, "")])
def test_without_a_display_the_subcommands_are_offered(display, words):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    done = onnxscope(env={name: value for name, value in os.environ.items() if name not in unset} | display)
    assert done.returncode == 2
    assert words in done.stderr
    assert "onnxscope inspect" in done.stderr or "Install them" in done.stderr
