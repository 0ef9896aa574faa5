"""Why a provider took no nodes. ONNX Runtime itself says little, or nothing."""

import ctypes.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

from onnxscope.base.units import listed
from onnxscope.causes import ort_log
from onnxscope.process.libraries import missing_libraries
from onnxscope.runtimes.providers import KNOWN, title_of
from onnxscope.trial import ort_errors
from onnxscope.worker import protocol

_NVIDIA_DRIVER = "libcuda.so.1"
CAUSES = (
    (r"CUDA failure 35|driver version is insufficient", "There is no NVIDIA driver, or it is too old for this build."),
    (r"CUDA failure 100|no CUDA-capable device", "There is no device: the driver finds no GPU."),
    (r"No supported adapters|Failed to get a WebGPU adapter", "There is no device: no graphics adapter was found."),
    (r"[Dd]evice .{0,40}(is not available|not found|is not registered)", "There is no device of the type asked for."),
)


def why_unused(name: str, runtime: protocol.RuntimeReady, refusal: str | None, log: Sequence[str]) -> str:
    if absent := why_absent(name, runtime):
        return absent
    if refusal is None:
        return "It started, but supports none of the model's nodes."
    if missing := what_is_missing(name, runtime):
        return missing
    complaints = [message for level, message in map(ort_log.split, log) if level >= ort_log.Level.WARNING]
    for pattern, cause in CAUSES:
        if re.search(pattern, " ".join([refusal, *complaints])):
            return cause
    said = refusal or next((line for line in complaints if re.search("EP Error .|Failed to|rror", line)), "")
    return ort_errors.clean_message(said) if said else "It did not start, and ONNX Runtime gave no reason."


def why_absent(name: str, runtime: protocol.RuntimeReady) -> str | None:
    if name in runtime.providers:
        return None
    return f"It is not in this build. {KNOWN[name].how_to_get if name in KNOWN else ''}".strip()


def what_is_missing(name: str, runtime: protocol.RuntimeReady) -> str | None:
    """The provider's library is only read. Loading it is what crashes some releases."""
    stem = KNOWN[name].library if name in KNOWN else None
    if not stem or name in runtime.plugins:
        files = [Path(runtime.plugins[name])] if name in runtime.plugins else []
    elif not (files := list(Path(runtime.library_folder).glob(f"*onnxruntime_providers_{stem}.*"))):
        return f"{title_of(name)}'s own library, onnxruntime_providers_{stem}, is not in {runtime.library_folder}."
    missing = [library for file in files for library in missing_libraries(file)]
    # Recent builds load cuDNN by hand, so the loader does not know of it.
    if missing and stem == "cuda" and not any("cudnn" in library for library in missing) and not _has_cudnn():
        missing.append("libcudnn.so")
    if not missing:
        return None
    driver = f" {_NVIDIA_DRIVER} is the NVIDIA driver, so there is no driver." if _NVIDIA_DRIVER in missing else ""
    return f"These libraries are missing: {listed(missing, 30)}.{driver}"


def _has_cudnn() -> bool:
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return any(any(Path(folder).glob("libcudnn.so*")) for folder in folders) or bool(ctypes.util.find_library("cudnn"))
