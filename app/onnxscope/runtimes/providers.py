"""The execution providers that exist, and where each is to be had."""

from collections.abc import Iterable

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record
from onnxscope.worker import CPU

_SUFFIX = "ExecutionProvider"


class KnownProvider(Record):
    title: str
    package: str | None = None
    build_flag: str | None = None
    library: str | None = None
    """The part of `onnxruntime_providers_*` that names its own library, if it has one."""
    system: str | None = None
    """The only one that has it."""

    @property
    def how_to_get(self) -> str:
        ways = []
        if self.package:
            ways.append(f"the runtime {self.package}")
        if self.build_flag:
            ways.append(f"a build with {self.build_flag}")
        if not ways:
            return ""
        return f"On {self.system}, use {', or '.join(ways)}." if self.system else f"Use {', or '.join(ways)}."


class ProviderState(Record):
    """Whether a provider ran a test model, and if not why."""

    name: str
    usable: bool
    reason: str
    in_build: bool = True


KNOWN = {
    f"{name}{_SUFFIX}": provider
    for name, provider in {
        "CPU": KnownProvider("CPU"),
        "CUDA": KnownProvider("CUDA", "onnxruntime-gpu", "--use_cuda", "cuda"),
        "Tensorrt": KnownProvider("TensorRT", "onnxruntime-gpu", "--use_tensorrt", "tensorrt"),
        "NvTensorRTRTX": KnownProvider("TensorRT-RTX", None, "--use_nv_tensorrt_rtx", "nv_tensorrt_rtx"),
        "WebGpu": KnownProvider("WebGPU", "onnxruntime-ep-webgpu", "--use_webgpu"),
        "OpenVINO": KnownProvider("OpenVINO", "onnxruntime-openvino", "--use_openvino", "openvino"),
        "Dnnl": KnownProvider("oneDNN", None, "--use_dnnl", "dnnl"),
        "Xnnpack": KnownProvider("XNNPACK", None, "--use_xnnpack"),
        "Dml": KnownProvider("DirectML", "onnxruntime-directml", "--use_dml", system="Windows"),
        "CoreML": KnownProvider("CoreML", "onnxruntime", "--use_coreml", system="macOS"),
        "QNN": KnownProvider("QNN", "onnxruntime-qnn", "--use_qnn", "qnn"),
        "MIGraphX": KnownProvider("MIGraphX", "onnxruntime-migraphx", "--use_migraphx", "migraphx"),
        "ROCM": KnownProvider("ROCm", "onnxruntime-rocm", "--use_rocm", "rocm"),
        "Nnapi": KnownProvider("NNAPI", None, "--use_nnapi", system="Android"),
        "VitisAI": KnownProvider("VitisAI", None, "--use_vitisai", "vitisai"),
        "CANN": KnownProvider("CANN", "onnxruntime-cann", "--use_cann", "cann"),
        "ACL": KnownProvider("ACL", None, "--use_acl"),
        "Azure": KnownProvider("Azure", "onnxruntime", "--use_azure"),
    }.items()
}


def title_of(name: str) -> str:
    return KNOWN[name].title if name in KNOWN else name.removesuffix(_SUFFIX)


def full_name(written: str, others: Iterable[str] = ()) -> str:
    """`cuda`, `oneDNN` or ONNX Runtime's own name, in any letter case. `others` are what a runtime offers."""
    names = list(dict.fromkeys([*KNOWN, *others]))
    wanted = {"trt": "tensorrt", "": "cpu"}.get(written.strip().lower(), written.strip().lower())
    for name in names:
        if wanted in (name.lower(), name.removesuffix(_SUFFIX).lower(), title_of(name).lower()):
            return name
    raise UserError(
        f"There is no provider {written!r}.", f"These exist: {', '.join(title_of(n).lower() for n in names)}."
    )


def is_accelerated(names: Iterable[str]) -> bool:
    return any(name != CPU for name in names)
