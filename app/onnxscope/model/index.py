"""How a graph's nodes are connected. Reach it as `graph.index`, or as `model.index` for all graphs at once."""

import heapq
from collections import deque
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Generic, Protocol, TypeVar


class _Node(Protocol):
    """What the index needs of a `Node`, whose module imports this one."""

    @property
    def label(self) -> str: ...
    @property
    def outputs(self) -> tuple[str, ...]: ...
    def all_inputs(self) -> tuple[str, ...]: ...


N = TypeVar("N", bound=_Node)


class GraphIndex(Generic[N]):
    """Lookups over some nodes. Each table is built when it is first needed.

    A node reads what its subgraphs capture, besides its own inputs. The graph may be invalid: unsorted, with cycles,
    or with a tensor that is made twice, of which the first producer counts.
    """

    def __init__(self, nodes: Sequence[N]) -> None:
        self.nodes = nodes

    def producer(self, tensor: str) -> N | None:
        """The node that makes a tensor. None for an input, an initializer or an unknown name."""
        return self._producers.get(tensor)

    def consumers(self, tensor: str) -> Sequence[N]:
        """The nodes that read a tensor, each once, in the file's order."""
        return self._consumers.get(tensor, ())

    def position(self, node: N) -> int:
        """A node's place in `nodes`, and so in the graph's protobuf. Raises KeyError for another graph's node."""
        return self._positions[node]

    def labelled(self, label: str) -> Sequence[N]:
        """The nodes that are shown under a label. Labels can repeat."""
        return self._by_label.get(label, ())

    def predecessors(self, node: N) -> list[N]:
        """The nodes whose outputs a node reads, each once, in the order of its inputs."""
        return list(dict.fromkeys(self._producers[name] for name in node.all_inputs() if name in self._producers))

    def successors(self, node: N) -> list[N]:
        """The nodes that read a node's outputs, each once."""
        made = (name for name in node.outputs if self.producer(name) is node)
        return list(dict.fromkeys(reader for name in made for reader in self.consumers(name)))

    def upstream(self, tensors: Iterable[str], stop_at: Container[str] = ()) -> list[N]:
        """The nodes that compute `tensors`, nearest first. A tensor in `stop_at` is taken as given."""
        found: dict[N, None] = {}
        pending = deque(tensors)
        while pending:
            name = pending.popleft()
            node = self.producer(name)
            if node is not None and node not in found and name not in stop_at:
                found[node] = None
                pending.extend(node.all_inputs())
        return list(found)

    def topological_order(self) -> list[N]:
        """Each node after those that feed it, in the file's order where possible. Those in or behind a cycle end it."""
        if self.is_sorted:
            return list(self.nodes)
        return list(dict.fromkeys([*self._sortable(self.predecessors, self.successors), *self.nodes]))

    def in_cycles(self) -> list[N]:
        """The nodes that both feed a cycle and are fed by one."""
        if self.is_sorted:
            return []
        free = {
            *self._sortable(self.predecessors, self.successors),
            *self._sortable(self.successors, self.predecessors),
        }
        return [node for node in self.nodes if node not in free]

    @cached_property
    def is_sorted(self) -> bool:
        """Whether the file's order is topological."""
        # This builds no table, because every model that is opened is asked.
        read: set[str] = set()
        made: set[str] = set()
        for node in self.nodes:
            read.update(name for name in node.all_inputs() if name not in made)
            if not read.isdisjoint(node.outputs):
                return False
            made.update(node.outputs)
        return True

    def _sortable(self, before: Callable[[N], list[N]], after: Callable[[N], list[N]]) -> list[N]:
        """Kahn's algorithm, which leaves out the nodes that wait for a cycle."""
        waiting = {node: len(before(node)) for node in self.nodes}
        ready = [position for position, node in enumerate(self.nodes) if not waiting[node]]
        order = []
        while ready:
            node = self.nodes[heapq.heappop(ready)]
            order.append(node)
            for following in after(node):
                waiting[following] -= 1
                if not waiting[following]:
                    heapq.heappush(ready, self.position(following))
        return order

    @cached_property
    def _producers(self) -> Mapping[str, N]:
        return {name: node for node in reversed(self.nodes) for name in node.outputs if name}

    @cached_property
    def _consumers(self) -> Mapping[str, list[N]]:
        consumers: dict[str, list[N]] = {}
        for node in self.nodes:
            for name in set(node.all_inputs()):
                consumers.setdefault(name, []).append(node)
        return consumers

    @cached_property
    def _positions(self) -> Mapping[N, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    @cached_property
    def _by_label(self) -> Mapping[str, list[N]]:
        nodes: dict[str, list[N]] = {}
        for node in self.nodes:
            nodes.setdefault(node.label, []).append(node)
        return nodes
