"""Findings about how a graph is wired."""

from collections import Counter
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from onnxscope.base.text import quoted
from onnxscope.model.findings.finding import Finding, Severity, as_unused, names
from onnxscope.model.graph import Graph, Model

_EDITED = "This usually comes from editing or merging graphs."


def find(model: Model) -> Iterator[Finding]:
    if not model.graph.outputs:
        yield Finding(Severity.ERROR, "The graph has no outputs.", "Export the model again.")
    findings = list(_wiring(model.graph, is_main=True))
    for function in model.functions:
        in_body = _wiring(function.body, is_main=False)
        if function in model.called_functions:
            findings += in_body
        else:
            findings += (as_unused(finding, f"Nothing calls {quoted(function.full_name)}") for finding in in_body)
    # A fault in a repeated block stands in many subgraphs under the same words.
    yield from dict.fromkeys(findings)
    # ONNX Runtime reads the outputs of every function, called or not.
    for root in (model.graph, *(function.body for function in model.functions)):
        yield from _dangling_outputs(root)
    yield from _unused_inputs(model.graph)


def _wiring(root: Graph, *, is_main: bool) -> Iterator[Finding]:
    yield from _dangling_inputs(root)
    for graph in root.walk():
        yield from _duplicate_nodes(graph)
        yield from _duplicate_tensors(graph, is_subgraph=graph is not root)
        if graph.index.is_sorted:
            continue
        if cycle := _cycle(graph):
            advice = f"{_EDITED} Break the cycle; repetition needs a Loop or a Scan."
            yield Finding(Severity.ERROR, f"The graph has a cycle through {names(cycle)}.", advice, tuple(cycle[:20]))
            continue
        message = f"The nodes of {quoted(graph.name)} are not in topological order."
        if graph is not root:
            yield Finding(Severity.ERROR, message, "ONNX Runtime sorts only the main graph. Sort them when saving.")
        elif is_main:
            advice = "ONNX Runtime sorts them, but other tools refuse the model. Sort them when saving."
            yield Finding(Severity.WARNING, message, advice)
        else:
            yield Finding(Severity.WARNING, message, "ONNX Runtime may refuse the function. Sort them when saving.")


def _dangling_inputs(root: Graph) -> Iterator[Finding]:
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


def _dangling_outputs(root: Graph) -> Iterator[Finding]:
    if not root.captures:
        return
    read = {name for graph in root.walk() for node in graph.nodes for name in node.inputs}
    if outputs := [name for name in root.captures if name not in read]:
        message = f"Dangling output: nothing produces {names(outputs)}."
        yield Finding(Severity.ERROR, message, f"{_EDITED} Rename or remove the output.")


def _repeated(found: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(found).items() if name and count > 1]


def _duplicate_nodes(graph: Graph) -> Iterator[Finding]:
    repeated = _repeated(node.name for node in graph.nodes)
    if not repeated:
        return
    # ONNX Runtime turns each Constant into an initializer before it looks at the nodes' names.
    if refused := _repeated(node.name for node in graph.nodes if not node.constant):
        advice = f"{_EDITED} Give each node its own name."
        yield Finding(Severity.ERROR, f"Duplicate node name: {names(refused)}.", advice, tuple(refused[:20]))
    else:
        advice = "ONNX Runtime allows that for a Constant, but other tools may not. Give each node its own name."
        yield Finding(Severity.WARNING, f"Duplicate node name: {names(repeated)}.", advice, tuple(repeated[:20]))


def _duplicate_tensors(graph: Graph, *, is_subgraph: bool) -> Iterator[Finding]:
    inputs = [value.name for value in graph.inputs]
    weights = [weight.name for weight in graph.initializers]
    produced = [name for node in graph.nodes for name in node.outputs]
    if tensors := _repeated([*inputs, *set(weights), *produced]):
        # Outside a subgraph, ONNX Runtime lets a Constant replace an input, an initializer or another Constant.
        computed = {name for node in graph.nodes if not node.constant for name in node.outputs}
        is_refused = is_subgraph or _repeated(inputs) or not computed.isdisjoint(tensors)
        severity = Severity.ERROR if is_refused else Severity.WARNING
        message = f"Duplicate tensor name: {names(tensors)} is defined more than once."
        yield Finding(severity, message, f"{_EDITED} Give each tensor its own name.")
    if repeated := _repeated(weights):
        message = f"Duplicate initializer name: {names(repeated)}."
        yield Finding(Severity.WARNING, message, "Only one of each is used. Remove the others.")


def _cycle(graph: Graph) -> list[str]:
    try:
        TopologicalSorter({node: graph.index.predecessors(node) for node in graph.nodes}).prepare()
    except CycleError as error:
        return [node.label for node in error.args[1][:-1]]
    return []


def _unused_inputs(graph: Graph) -> Iterator[Finding]:
    used = {name for node in graph.nodes for name in node.all_inputs()}
    used.update(output.name for output in graph.outputs)
    if unused := [value.name for value in graph.inputs if value.name not in used]:
        yield Finding(Severity.NOTE, f"No node reads the input {names(unused)}.", "Its values have no effect.")
