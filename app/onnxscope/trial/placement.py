"""Where the nodes of a loaded model went. A provider counts as used only if it took some."""

from collections import Counter

from onnxscope.base.records import Record
from onnxscope.trial.setup import Setup
from onnxscope.trial.watch import WatchedWorker
from onnxscope.worker import CPU, protocol

# These compile whole subgraphs, each of which the log counts as one node.
_COMPILING = {
    f"{name}ExecutionProvider"
    for name in ("OpenVINO", "Tensorrt", "NvTensorRTRTX", "Dnnl", "CoreML", "QNN", "MIGraphX", "Nnapi", "VitisAI")
}


class Placement(Record):
    nodes: dict[str, int] = {}
    fallback_operators: dict[str, int] = {}
    unused: dict[str, str] = {}


def placement_of(setup: Setup, worker: WatchedWorker, loaded: protocol.Loaded) -> Placement:
    progress, wanted = worker.progress, setup.provider_names
    nodes = {
        name: loaded.assigned[name] if name in _COMPILING and name in loaded.assigned else count
        for name, count in progress.nodes_by_provider.items()
    }
    left = sum((counts for name, counts in progress.operators.items() if name != wanted[0]), Counter[str]())
    idle = [name for name in wanted if name != CPU and name not in nodes]
    nodes = {name: count for name, count in nodes.items() if count}  # Before 1.13 the log may give no count.
    if not idle:
        return Placement(nodes, dict(left.most_common()))
    from onnxscope.trial.fallback import why_unused

    assert worker.runtime
    log, _ = worker.recording.log_since(0, 200)
    unused = {name: why_unused(name, worker.runtime, loaded.refused.get(name), log) for name in idle}
    for name in idle:
        if name != wanted[0] and name in worker.runtime.providers and name not in loaded.refused:
            unused[name] = "The providers before it left it nothing that it supports."
    return Placement(nodes, dict(left.most_common()), unused)
