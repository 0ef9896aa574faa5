"""Following a tensor through a graph, its subgraphs and its functions."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from onnxscope.base.errors import UserError
from onnxscope.base.records import Record
from onnxscope.model.graph import Graph, Model, Node, Weight
from onnxscope.model.weights import read_numbers

_RELABELLING = {"Identity", "Cast", "CastLike", "DequantizeLinear", "QuantizeLinear"}
_RESHAPING = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Expand"}
_MOST_STEPS = 2_000
_MOST_NUMBERS = 16


class Use(Record):
    node: Node
    slot: int

    @property
    def other(self) -> str:
        """The other operand of a node with two."""
        return self.node.inputs[1 - self.slot] if len(self.node.inputs) == 2 else ""


class Flow:
    """Names are taken to be unique across scopes. Where they are not, a clue may be wrong; a run will tell."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.nodes = model.index.nodes
        self._weights = {weight.name: weight for weight in model.all_weights()}
        self._aliases: dict[str, list[tuple[Graph, str]]] = {}
        for node in self.nodes:
            function = model.function_of(node)
            inner_graphs = (function.body,) if function else node.subgraphs
            for inner in inner_graphs:
                for outer_name, value in zip(node.inputs, inner.inputs, strict=False):
                    self._aliases.setdefault(outer_name, []).append((inner, value.name))
                    if function and outer_name in self._weights:
                        self._weights.setdefault(value.name, self._weights[outer_name])

    def uses(self, name: str) -> list[Use]:
        """Each place where a node takes the tensor, also under its name in a subgraph or a function."""
        readers = [(node, name) for node in self.model.index.consumers(name)]
        # Functions, and overloads above all, give their inputs the same names. Only the one that is called counts.
        for inner, alias in self._aliases.get(name, ()):
            readers += ((node, alias) for graph in inner.walk() for node in graph.index.consumers(alias))
        return [Use(node, slot) for node, alias in readers for slot, taken in enumerate(node.inputs) if taken == alias]

    def follow(self, name: str, first: Collection[str], any_slot: Collection[str] = ()) -> Iterator[Use]:
        """The uses of a tensor, nearest first, going on through nodes that have it `first` or in `any_slot`."""
        pending, seen = deque([name]), {name}
        while pending and len(seen) < _MOST_STEPS:
            for use in self.uses(pending.popleft()):
                yield use
                if use.node.op_type in any_slot or (use.slot == 0 and use.node.op_type in first):
                    pending += (output for output in use.node.outputs if output and output not in seen)
                    seen.update(use.node.outputs)

    def weight(self, name: str, through: Collection[str] = _RELABELLING) -> Weight | None:
        """The constant behind a name."""
        for _ in range(8):
            node = self.model.index.producer(name)
            if name in self._weights or not (node and node.inputs and node.op_type in through):
                break
            name = node.inputs[0]
        return self._weights.get(name)

    def numbers(self, name: str, most: int = _MOST_NUMBERS) -> tuple[int | float, ...]:
        """The values of a small constant, or nothing."""
        weight = self.weight(name, _RELABELLING | _RESHAPING)
        with suppress(UserError):
            return read_numbers(self.model, weight) if weight and weight.count <= most else ()
        return ()

    def comes_from(self, name: str, op_type: str, depth: int = 6) -> bool:
        node = self.model.index.producer(name)
        if not (node and node.inputs and depth):
            return False
        return node.op_type == op_type or self.comes_from(node.inputs[0], op_type, depth - 1)

    def inputs_behind(self, names: Iterable[str]) -> list[str]:
        """The model's inputs that these tensors are computed from, nearest first."""
        inputs = {value.name for value in self.model.graph.inputs}
        tensors = list(names)
        tensors += [name for node in self.model.index.upstream(tensors) for name in node.all_inputs()]
        return [name for name in dict.fromkeys(tensors) if name in inputs]
