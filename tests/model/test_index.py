from onnxscope.base.records import replace
from onnxscope.model.graph import Graph, Node


def node(name, inputs, outputs, *subgraphs):
    return Node(name, "Op", "", tuple(inputs), tuple(outputs), {}, subgraphs)


def names(nodes):
    return "".join(node.name for node in nodes)


DIAMOND = Graph("", nodes=(node("A", "x", "a"), node("B", "aa", "b"), node("C", "a", "c"), node("D", "bc", "y")))


def test_a_tensor_has_one_producer_and_each_consumer_once():
    index = DIAMOND.index
    assert index.producer("a") is DIAMOND.nodes[0]
    assert index.producer("x") is None
    assert names(index.consumers("a")) == "BC"
    assert names(index.consumers("y")) == ""


def test_the_index_is_kept_but_not_passed_to_a_changed_graph():
    assert DIAMOND.index is DIAMOND.index
    assert DIAMOND.index.producer("y")
    assert replace(DIAMOND, nodes=DIAMOND.nodes[:1]).index.producer("y") is None


def test_nodes_that_look_the_same_are_told_apart():
    twins = Graph("", nodes=(node("A", "x", "y"), node("A", "x", "y")))
    assert [twins.index.position(found) for found in twins.index.labelled("A")] == [0, 1]
    assert twins.index.producer("y") is twins.nodes[0]


def test_upstream_is_nearest_first_and_stops_at_given_tensors():
    assert names(DIAMOND.index.upstream(["y"])) == "DBCA"
    assert names(DIAMOND.index.upstream(["y"], stop_at={"a", "b"})) == "DC"


def test_a_node_reads_what_its_subgraphs_capture():
    graph = Graph("", nodes=(node("I", "x", "y", Graph("", captures=("a",))), node("A", "x", "a")))
    assert names(graph.index.consumers("a")) == "I"
    assert names(graph.index.topological_order()) == "AI"


def test_sorting_keeps_the_files_order_where_it_can():
    assert DIAMOND.index.is_sorted
    backwards = Graph("", nodes=DIAMOND.nodes[::-1]).index
    assert not backwards.is_sorted
    assert names(backwards.topological_order()) == "ACBD"
    assert backwards.in_cycles() == []


def test_a_cycle_is_told_from_what_lies_before_and_behind_it():
    graph = Graph("", nodes=(node("Z", "c", "y"), node("B", "ac", "b"), node("C", "b", "c"), node("A", "x", "a")))
    assert names(graph.index.in_cycles()) == "BC"
    assert names(graph.index.topological_order()) == "AZBC"
