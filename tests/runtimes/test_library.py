"""The user's own libonnxruntime, through the C API."""

import sys

import numpy as np
import pytest

from onnxscope.causes.loader_errors import cause_of_loader_error
from tests.support.failures import Case
from tests.support.models import CRASHING, HEALTHY
from tests.support.processes import as_json, refusal
from tests.support.runtimes import compile_library, library_of, python_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the libraries in Linux wheels")

TOO_OLD = """
static const char *version(void) { return "1.7.0"; }
static void *base[] = {0, version};
void *OrtGetApiBase(void) { return base; }
"""


@pytest.mark.parametrize("runtime", [python_of, library_of])
def test_conv_feeds_if_crashes_on_1_22_and_loads_on_1_24(tmp_path, runtime):
    model = Case("conv-feeds-if").model(tmp_path)
    crash = as_json("run", model, "--runtime", runtime("1.22.0"), status=1)
    assert (crash["signal"], crash["c_call"]) == ("SIGABRT", "CreateSession" if runtime is library_of else None)
    assert as_json("run", model, "--runtime", runtime("1.24.4"))["status"] == "ok"


def test_a_crash_in_a_run_names_its_call(tmp_path):
    outcome = as_json("run", Case("split-unnamed-outputs").model(tmp_path), "--runtime", library_of("1.24.4"))
    assert "running the model, in the C call Run" in outcome["message"]


def test_options_reach_it():
    flags = ["--disable-optimizer", "SkipLayerNormFusion", "--from-bytes", "--profile", "--repeat", "3", "--no-arena"]
    outcome = as_json("run", CRASHING, "--runtime", library_of("1.24.4"), *flags, status=0)
    assert len(outcome["profile"]) == outcome["nodes_by_provider"]["CPUExecutionProvider"]


@pytest.mark.slow
def test_providers_reach_it():
    on_openvino = ("--runtime", library_of("onnxruntime-openvino==1.24.1"), "--provider", "openvino")
    outcome = as_json("run", HEALTHY, *on_openvino, "--provider-option", "device_type=CPU", status=0)
    assert list(outcome["nodes_by_provider"]) == ["OpenVINOExecutionProvider"]
    outcome = as_json("run", HEALTHY, "--runtime", library_of("onnxruntime-gpu==1.32.0"), "--provider", "cuda")
    assert outcome["status"] == "provider_unused" or "CUDAExecutionProvider" in outcome["nodes_by_provider"]


@pytest.mark.parametrize(
    ("kind", "literal", "expected"),
    [
        ("string[2]", '["é", ""]', {"y": ["é", ""]}),
        ("bfloat16[2]", "[1.5, -256]", {"y": [1.5, -256]}),
        ("float[0]", "[]", {"y": []}),
        ("seq(int64[?])", "[[1], [2, 3]]", {"y/0": [1], "y/1": [2, 3]}),
    ],
)
def test_values_go_in_and_come_back(model_file, tmp_path, kind, literal, expected):
    path, out = model_file(f"g ({kind} x) => ({kind} y) {{ y = Identity (x) }}"), tmp_path / "out.npz"
    as_json("run", path, "--runtime", library_of("1.24.4"), "--input", f"x={literal}", "--save-outputs", out, status=0)
    assert {name: array.tolist() for name, array in np.load(out).items()} == expected


def test_a_library_that_will_not_load_is_explained(tmp_path):
    def why(path):
        return refusal("run", HEALTHY, "--runtime", path)

    plain = compile_library(tmp_path / "libplain.so")
    assert "is not ONNX Runtime" in why(plain)
    assert "too old: version 1.7.0" in why(compile_library(tmp_path / "libold.so", TOO_OLD))
    needy = compile_library(tmp_path / "libneedy.so", "", "-lplain", "-lold")
    assert "missing: libold.so and libplain.so" in why(needy)
    (tmp_path / "arm.so").write_bytes(plain.read_bytes()[:18] + b"\x28\0" + plain.read_bytes()[20:])
    assert "wrong architecture: it is for Linux on 32-bit Arm" in why(tmp_path / "arm.so")
    (tmp_path / "onnxruntime.dll").write_bytes(b"MZ".ljust(60, b"\0") + b"\x40\0\0\0PE\0\0\x64\x86")
    assert "for Windows on x86-64" in why(tmp_path / "onnxruntime.dll")
    assert "not a shared library" in why(HEALTHY)
    refused = cause_of_loader_error(plain.name, "failed to map segment from shared object")
    assert "no permission to execute" in refused.problem_and_advice()[0]


@pytest.mark.parametrize("runtime", [python_of, library_of])
def test_a_custom_operator_library_is_registered(tmp_path, runtime):
    source = "void abort(void); void *RegisterCustomOps(void *options, void *api) { abort(); }"
    library = compile_library(tmp_path / "libops.so", source)
    assert as_json("run", HEALTHY, "--runtime", runtime("1.24.4"), "--custom-ops", library)["signal"] == "SIGABRT"
