"""Every place in a model that holds a tensor, and which of those tensors inference reads."""

from collections.abc import Iterable, Iterator

from onnxscope.model.graph import AttributeValue, Graph, Model, Weight


def stored_tensors(model: Model) -> Iterator[Weight]:
    """Initializers, attributes, the defaults of functions and the indices of sparse tensors, used or not."""
    for root in (model.graph, *(function.body for function in model.functions), *model.training_graphs):
        yield from _in_graph(root)
    for function in model.functions:
        yield from _in_attributes(function.defaults.values())


def needed_tensors(model: Model) -> set[Weight]:
    """Those of `stored_tensors` that a node reads. ONNX Runtime drops most others without looking at their data."""
    needed: set[Weight] = set()
    roots = (model.graph, *(function.body for function in model.called_functions))
    for graph in (graph for root in roots for graph in root.walk()):
        outputs = {value.name for value in graph.outputs}
        read = (weight for weight in graph.weights() if weight.name in outputs or graph.index.consumers(weight.name))
        needed.update(_in_attributes(read))
        for node in graph.nodes:
            if not node.constant and not node.subgraphs:
                needed.update(_in_attributes(node.attributes.values()))
            if function := model.function_of(node):
                left_out = (value for name, value in function.defaults.items() if name not in node.attributes)
                needed.update(_in_attributes(left_out))
    return needed


def _in_graph(graph: Graph) -> Iterator[Weight]:
    yield from _in_attributes(graph.initializers)
    for node in graph.nodes:
        if node.attributes:
            yield from _in_attributes([node.constant] if node.constant else node.attributes.values())


def _in_attributes(values: Iterable[AttributeValue]) -> Iterator[Weight]:
    for value in values:
        if isinstance(value, Weight):
            yield value
            if value.indices:
                yield value.indices
        elif isinstance(value, Graph):
            yield from _in_graph(value)
        # A list has one type, and a tree ensemble's lists have millions of numbers.
        elif isinstance(value, tuple) and value and isinstance(value[0], Weight | Graph):
            yield from _in_attributes(value)
