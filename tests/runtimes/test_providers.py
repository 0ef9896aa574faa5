import ctypes.util
import sys

import pytest

from tests.support import downloads
from tests.support.models import HEALTHY
from tests.support.processes import as_json, refusal
from tests.support.runtimes import compile_library, python_of, use_software_vulkan

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux builds")
WEBGPU = ("1.32.0", "--plugin", "onnxruntime-ep-webgpu==0.4.0")
OPENVINO = "onnxruntime-openvino==1.24.1"
# Says that every process holds 300 MB on one GPU.
NVML = """
typedef struct { unsigned pid; unsigned long long used; unsigned gpu, compute; } Process;
#include <stdio.h>
#include <unistd.h>
#include <glob.h>
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = device; return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, Process *found) {
    glob_t all;
    glob("/proc/[0-9]*", 0, 0, &all);
    unsigned known = all.gl_pathc;
    if (!found) { *count = known; globfree(&all); return 7; }
    if (known < *count) *count = known;
    for (unsigned i = 0; i < *count; i++) {
        sscanf(all.gl_pathv[i], "/proc/%u", &found[i].pid);
        found[i].used = 300 << 20;
    }
    globfree(&all);
    return 0;
}
"""


def states(*flags):
    return {
        entry["name"].removesuffix("ExecutionProvider"): entry for entry in as_json("providers", *flags)["providers"]
    }


def test_the_list_says_where_an_absent_provider_is_to_be_had():
    found = states()
    assert (found["CPU"]["usable"], found["CUDA"]["usable"]) == (True, False)
    assert "onnxruntime-gpu" in found["CUDA"]["reason"]
    assert "--use_dnnl" in found["Dnnl"]["reason"]


def test_an_unknown_provider_lists_those_that_exist():
    assert "cpu, cuda, tensorrt" in refusal("run", HEALTHY, "--provider", "gpu")


def test_only_the_first_provider_must_take_nodes():
    outcome = as_json("run", HEALTHY, "--provider", "CUDAExecutionProvider", status=1)
    assert (outcome["status"], list(outcome["nodes_by_provider"])) == ("provider_unused", ["CPUExecutionProvider"])
    assert "not in this build" in outcome["message"]
    assert "supports none" in as_json("run", HEALTHY, "--provider", "azure", "--load-only", status=1)["message"]
    assert (
        "oneDNN took no nodes"
        in as_json("run", HEALTHY, "--provider", "CPU", "--provider", "onednn", status=0)["message"]
    )


@linux
@pytest.mark.skipif(bool(ctypes.util.find_library("cublas")), reason="this machine has CUDA")
@pytest.mark.slow
def test_the_gpu_build_without_cuda_names_every_missing_library():
    runtime = ("--runtime", python_of("onnxruntime-gpu==1.32.0"))
    outcome = as_json("run", HEALTHY, *runtime, "--provider", "cuda", status=1)
    assert outcome["status"] == "provider_unused"
    for text in (outcome["message"], states(*runtime)["CUDA"]["reason"]):
        assert all(name in text for name in ("libcublasLt.so.13", "libcurand.so.10", "libcudnn"))


@linux
@pytest.mark.slow
def test_minilm_agrees_on_the_cpu_webgpu_and_openvino(monkeypatch):
    use_software_vulkan(monkeypatch)
    setups = [
        "provider=cpu",
        f"runtime={python_of(*WEBGPU)},provider=webgpu",
        f"runtime={python_of(OPENVINO)},provider=openvino,openvino.device_type=CPU,openvino.precision=FP32",
    ]
    flags = [word for setup in setups for word in ("--setup", setup)]
    result = as_json("compare", downloads.real_model("minilm"), *flags, "--repeat", "3", status=0)
    for row in result["results"]:
        assert (row["matches"], row["max_abs_diff"] < 1e-4) == (True, True)
        assert row["outcome"]["nodes_by_provider"][row["setup"]["provider"]] > 100
    assert "Unsqueeze" in result["results"][1]["outcome"]["fallback_operators"]


@linux
def test_a_plugin_is_found_unasked_and_compared_by_default(monkeypatch):
    use_software_vulkan(monkeypatch)
    rows = as_json("compare", HEALTHY, "--runtime", python_of(*WEBGPU), "--repeat", "2", status=0)["results"]
    assert [row["setup"]["provider"] for row in rows] == ["CPUExecutionProvider", "WebGpuExecutionProvider"]


@linux
def test_provider_options_are_passed_on():
    flags = ("--runtime", python_of(OPENVINO), "--provider", "openvino", "--provider-option", "device_type=NPU.7")
    assert as_json("run", HEALTHY, *flags, status=1)["status"] in ("provider_unused", "error")


@linux
def test_gpu_memory_is_read_from_a_stand_in_for_nvml(tmp_path, monkeypatch):
    compile_library(tmp_path / "libnvidia-ml.so.1", NVML)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert as_json("run", HEALTHY, "--provider", "cuda")["peak_gpu_bytes"] == 300 << 20
