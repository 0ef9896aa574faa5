"""Findings about how a graph is wired."""

from collections import Counter
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from onnxscope.base.text import quoted
from onnxscope.model.findings.finding import Finding, Severity, names
from onnxscope.model.graph import Graph, Model

_EDITED = "This usually comes from editing or merging graphs."


def find(model: Model) -> Iterator[Finding]:
    if not model.graph.outputs:
        yield Finding(Severity.ERROR, "The graph has no outputs.", "Export the model again.")
    for root in (model.graph, *(function.body for function in model.functions)):
        yield from _dangling(root)
    # A fault in a repeated block stands in many subgraphs under the same words.
    yield from dict.fromkeys(
        finding for graph in model.all_graphs() for check in (_duplicates, _order) for finding in check(graph)
    )
    yield from _unused_inputs(model.graph)


def _dangling(root: Graph) -> Iterator[Finding]:
    undefined = set(root.captures)
    if not undefined:
        return
    readers = [node for graph in root.walk() for node in graph.nodes if undefined.intersection(node.inputs)]
    read = dict.fromkeys(name for node in readers for name in node.inputs if name in undefined)
    if readers:
        yield Finding(
            Severity.ERROR,
            f"Dangling input: nothing produces {names(read)}, read by {names(node.label for node in readers)}.",
            f"{_EDITED} Connect it, or declare it as an input of the graph.",
            tuple(node.label for node in readers[:20]),
        )
    if outputs := [name for name in root.captures if name not in read]:
        message = f"Dangling output: nothing produces {names(outputs)}."
        yield Finding(Severity.ERROR, message, f"{_EDITED} Rename or remove the output.")


def _repeated(found: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(found).items() if name and count > 1]


def _duplicates(graph: Graph) -> Iterator[Finding]:
    if nodes := _repeated(node.name for node in graph.nodes):
        advice = f"{_EDITED} Give each node its own name."
        yield Finding(Severity.ERROR, f"Duplicate node name: {names(nodes)}.", advice, tuple(nodes[:20]))
    weights = [weight.name for weight in graph.initializers]
    produced = [name for node in graph.nodes for name in node.outputs]
    if tensors := _repeated([*(value.name for value in graph.inputs), *set(weights), *produced]):
        message = f"Duplicate tensor name: {names(tensors)} is defined more than once."
        yield Finding(Severity.ERROR, message, f"{_EDITED} Give each tensor its own name.")
    if repeated := _repeated(weights):
        message = f"Duplicate initializer name: {names(repeated)}."
        yield Finding(Severity.WARNING, message, "Only one of each is used. Remove the others.")


def _order(graph: Graph) -> Iterator[Finding]:
    if graph.index.is_sorted:
        return
    try:
        TopologicalSorter({node: graph.index.predecessors(node) for node in graph.nodes}).prepare()
    except CycleError as error:
        cycle = [node.label for node in error.args[1][:-1]]
        advice = f"{_EDITED} Break the cycle; repetition needs a Loop or a Scan."
        yield Finding(Severity.ERROR, f"The graph has a cycle through {names(cycle)}.", advice, tuple(cycle[:20]))
    else:
        advice = "ONNX Runtime sorts them, but other tools refuse the model. Sort them when saving."
        yield Finding(Severity.WARNING, f"The nodes of {quoted(graph.name)} are not in topological order.", advice)


def _unused_inputs(graph: Graph) -> Iterator[Finding]:
    used = {name for node in graph.nodes for name in node.all_inputs()}
    used.update(output.name for output in graph.outputs)
    if unused := [value.name for value in graph.inputs if value.name not in used]:
        yield Finding(Severity.NOTE, f"No node reads the input {names(unused)}.", "Its values have no effect.")
