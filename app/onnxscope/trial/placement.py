"""Where the nodes of a loaded model went, and why a provider took none."""

import ctypes.util
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from onnxscope.base.records import replace
from onnxscope.causes import ort_log
from onnxscope.causes.fallbacks import FallbackReason, ProviderUnused, cause_of_fallback
from onnxscope.causes.parsing import clean_message
from onnxscope.runtimes.providers import KNOWN
from onnxscope.targets.target import Target
from onnxscope.trial.outcome import Placement
from onnxscope.worker import protocol

# These compile whole subgraphs, each of which the log counts as one node.
_COMPILING = {
    f"{name}ExecutionProvider"
    for name in ("OpenVINO", "Tensorrt", "NvTensorRTRTX", "Dnnl", "CoreML", "QNN", "MIGraphX", "Nnapi", "VitisAI")
}
_REFUSALS = {
    protocol.NO_DEVICE: FallbackReason.NO_DEVICE,
    protocol.PLUGINS_UNSUPPORTED: FallbackReason.PLUGINS_UNSUPPORTED,
}


def placement_of(
    first: str, progress: ort_log.LoadProgress, loaded: protocol.Loaded, unused: Sequence[ProviderUnused]
) -> Placement:
    """From the log, and from the runtime's own count where it has one. `first` is the preferred provider."""
    nodes = dict(progress.nodes_by_provider)
    for name in _COMPILING & nodes.keys() & loaded.assigned.keys():
        nodes[name] = loaded.assigned[name]
    left = sum((counts for name, counts in progress.operators.items() if name != first), Counter[str]())
    return Placement(
        nodes_by_provider={name: count for name, count in nodes.items() if count},  # Before 1.13 there may be none.
        fallback_operators=dict(left.most_common()),
        unused_providers={cause.provider: str(cause) for cause in unused},
    )


def why_unused(
    name: str, runtime: protocol.RuntimeReady, refusal: str | None, log: Sequence[str], target: Target
) -> ProviderUnused:
    """`refusal` is what the worker said of a provider that did not start, and None for one that did."""
    if name not in runtime.providers:
        return ProviderUnused(name, FallbackReason.NOT_IN_BUILD)
    if refusal is None:
        return ProviderUnused(name, FallbackReason.NO_SUPPORTED_NODES)
    if missing := what_is_missing(name, runtime, target):
        return missing
    if refusal in _REFUSALS:
        return ProviderUnused(name, _REFUSALS[refusal])
    warnings = [message for level, message in map(ort_log.split, log) if level >= ort_log.Level.WARNING]
    cause = cause_of_fallback(name, " ".join([refusal, *warnings]))
    said = refusal or next((line for line in warnings if re.search(r"EP Error [^*]|Failed to|rror[^*]*$", line)), "")
    if cause.reason is FallbackReason.UNKNOWN and said:
        return replace(cause, message=clean_message(said))
    return cause


def what_is_missing(name: str, runtime: protocol.RuntimeReady, target: Target) -> ProviderUnused | None:
    """The libraries that a provider of this build needs and the target lacks, if any."""
    stem = KNOWN[name].library if name in KNOWN else None
    if name in runtime.plugins:
        files = [Path(runtime.plugins[name])]
    elif stem and name in runtime.providers:
        files = list(Path(runtime.library_folder).glob(f"*onnxruntime_providers_{stem}.*"))
    else:
        return None
    if not files:
        place = f"onnxruntime_providers_{stem} in {runtime.library_folder}"
        return ProviderUnused(name, FallbackReason.OWN_LIBRARY_MISSING, (place,))
    missing = [library for file in files for library in target.missing_libraries(file)]
    # Recent builds load cuDNN by hand, so the loader does not know of it.
    if missing and stem == "cuda" and not any("cudnn" in library for library in missing) and not _has_cudnn():
        missing.append("libcudnn.so")
    return ProviderUnused(name, FallbackReason.LIBRARIES_MISSING, tuple(missing)) if missing else None


def _has_cudnn() -> bool:
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return any(any(Path(folder).glob("libcudnn.so*")) for folder in folders) or bool(ctypes.util.find_library("cudnn"))
