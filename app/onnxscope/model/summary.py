"""A model in figures."""

import heapq
from collections import Counter

from onnxscope.base.records import Record
from onnxscope.base.text import printable
from onnxscope.base.units import counted, format_size, listed
from onnxscope.model.external import external_weights
from onnxscope.model.graph import Format, Model
from onnxscope.model.releases import RELEASES, oldest_release
from onnxscope.model.values import Value

LARGEST_KEPT = 10


class TypeTotal(Record):
    dtype: str
    parameters: int
    bytes: int


class LargeWeight(Record):
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


class Summary(Record, kw_only=True):
    """What `inspect` prints of a model. Its fields are released JSON keys."""

    path: str
    format: Format
    file_size: int
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    ir_version: int
    opsets: dict[str, int]
    oldest_runtime: str | None
    producer: str
    metadata: dict[str, str]
    functions: tuple[str, ...]
    subgraph_count: int
    node_count: int
    operators: dict[str, int]
    parameter_count: int
    parameter_bytes: int
    parameters_by_type: tuple[TypeTotal, ...]
    largest_weights: tuple[LargeWeight, ...]
    external_files: tuple[str, ...]
    external_bytes: int

    @property
    def total_size(self) -> int:
        """The bytes of the file and of its external data."""
        return self.file_size + self.external_bytes

    def facts(self) -> list[tuple[str, str]]:
        """The labelled lines that the window, the terminal and a report all show."""
        facts = [("File", f"{format_size(self.file_size)}, {self.format}")]
        if self.format is Format.ORT:
            return facts
        if self.external_files:
            facts.append(("External data", f"{format_size(self.external_bytes)} in {listed(self.external_files, 3)}"))
        nested = f" ({counted(self.subgraph_count, 'subgraph')} included)" if self.subgraph_count else ""
        facts += [
            ("Producer", self.producer or "not given"),
            ("IR version", str(self.ir_version)),
            ("Opsets", ", ".join(f"{name} {version}" for name, version in self.opsets.items()) or "none"),
            ("Oldest ONNX Runtime", self._oldest_text()),
            ("Nodes", f"{self.node_count:,}{nested}"),
            ("Parameters", f"{self.parameter_count:,} ({format_size(self.parameter_bytes)})"),
        ]
        if self.functions:
            facts.append(("Functions", listed(self.functions)))
        return facts

    def _oldest_text(self) -> str:
        if self.oldest_runtime is None:
            return f"none up to {RELEASES[-1]}"
        return f"{RELEASES[0]} or earlier" if self.oldest_runtime == str(RELEASES[0]) else self.oldest_runtime


def summarize(model: Model) -> Summary:
    graphs = list(model.graph.walk())
    operators = Counter(node.op_type for graph in graphs for node in graph.nodes)
    weights = list(model.all_weights())
    parameters: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for weight in weights:
        parameters[weight.dtype] += weight.count
        sizes[weight.dtype] += weight.size
    largest = heapq.nlargest(LARGEST_KEPT, weights, key=lambda weight: weight.size)
    oldest = None if model.format is Format.ORT else oldest_release(model)
    external = external_weights(model)
    # Tied weights point to the same bytes.
    spans = {(place.location, place.offset, weight.size) for stored in external.values() for weight, place in stored}
    return Summary(
        path=printable(str(model.path)),
        format=model.format,
        file_size=model.stamp.size,
        inputs=model.graph.inputs,
        outputs=model.graph.outputs,
        ir_version=model.ir_version,
        opsets={name or "ai.onnx": version for name, version in model.opsets.items()},
        oldest_runtime=str(oldest) if oldest else None,
        producer=model.producer,
        metadata=dict(model.metadata),
        functions=tuple(function.full_name for function in model.functions),
        subgraph_count=len(graphs) - 1,
        node_count=operators.total(),
        operators=dict(operators.most_common()),
        parameter_count=parameters.total(),
        parameter_bytes=sizes.total(),
        parameters_by_type=tuple(TypeTotal(dtype, parameters[dtype], size) for dtype, size in sizes.most_common()),
        largest_weights=tuple(LargeWeight(w.name, w.dtype, w.shape, w.size) for w in largest),
        external_files=tuple(external),
        external_bytes=sum(size for _, _, size in spans),
    )
