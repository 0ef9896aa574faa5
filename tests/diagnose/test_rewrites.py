"""The edits that Diagnose makes, checked with onnx's own evaluator instead of a worker."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnxscope.base.stop import StopToken
from onnxscope.model.read import read_model
from onnxscope.model.releases import release_of
from onnxscope.model.rewrite import anonymize, cut, declare, repairs, unnest
from onnxscope.model.rewrite.writer import ModelWriter
from onnxscope.model.shapes import declared_types
from onnxscope.model.values import Value
from tests.support.models import DOUBLE, build, save

X = np.array([[1, -2], [3, 4]])


def writer_of(proto, folder):
    return ModelWriter(read_model(save(proto, folder / "model.onnx")), folder)


def candidates(proto, folder, *, kinds, release=None):
    """By description, of the repairs of those kinds. The node named `suspect` is blamed."""
    writer = writer_of(proto, folder)
    types = declared_types(writer.model)
    failing = repairs.FailingModel(writer, writer.original(), types, ["suspect"], release, StopToken())
    chosen = [repair for repair in repairs.REPAIRS if isinstance(repair, kinds)]
    return {found.description: found for repair in chosen for found in repair.candidates(failing)}


def results(proto, **inputs):
    return ReferenceEvaluator(proto).run(None, inputs)


def operators(proto):
    return " ".join(node.op_type for node in proto.graph.node)


@pytest.mark.parametrize(
    ("graph", "dtype", "description", "expected"),
    [
        (
            "g (float[2, 2] x) => (float[2, 2] y) <float[2] w = {2, 3}> { [suspect] y = LayerNormalization (x, w) }",
            "float32",
            "supplying omitted optional inputs",
            "LayerNormalization",
        ),
        (
            "g (float[2, 2] x) => (float[1, 2] y) { [suspect] y, , z = Split (x) }",
            None,
            "naming omitted outputs",
            "Split",
        ),
        (
            "g (int16[2, 2] x) => (int16[2, 2] y) <int16[2, 2] a> { [suspect] a = Neg (x)  y = Neg (a) }",
            "int16",
            "computing in a wider type",
            "Cast Neg Cast Cast Neg Cast",
        ),
        (
            "g (int8[2, 2] x) => (int32[2, 2] y) { [suspect] y = MatMulInteger (x, x) }",
            "int8",
            "shifting signed bytes to unsigned ones",
            "Cast Add Cast Cast Add Cast MatMulInteger",
        ),
        (
            "g (double[2, 2] x) => (double[2, 2] y) { [suspect] y = Neg (x) }",
            "float64",
            "computing in a type of less range or precision",
            "Cast Neg Cast",
        ),
    ],
)
def test_only_the_node_repair_that_applies_is_offered_and_it_keeps_the_results(
    tmp_path, graph, dtype, description, expected
):
    original = build(graph)
    found = candidates(original, tmp_path, kinds=repairs.NodeRepair)
    assert list(found) == [description]
    repaired = found[description].proto
    assert operators(repaired) == expected
    assert all(name for node in repaired.graph.node for name in (*node.input, *node.output))
    if dtype:
        np.testing.assert_equal(results(repaired, x=X.astype(dtype)), results(original, x=X.astype(dtype)))


def test_a_barrier_is_known_by_its_type_in_an_inlined_function_too(tmp_path):
    graph = """g (float[2] x) => (float[2] y) { y = own.F (x) }
        <domain: "own", opset_import: ["" : 17]> F (p) => (q) { [suspect] q = Neg (p) }"""
    found = candidates(build(graph, imports=', "own" : 1'), tmp_path, kinds=repairs.Inlining)
    assert operators(found["inlining its functions"].proto) == "Neg"
    barrier = found["inlining its functions and keeping 'y' out of fusions"]
    assert (type(barrier.repair), operators(barrier.proto)) == (repairs.FusionBarrier, "Neg Max")


def test_each_repair_of_the_whole_model_has_an_ir_version_that_the_runtime_takes(tmp_path):
    graph = "g (float[2] x) => (float[2] y) <float[2] a> { [same] a = Neg (x)  [same] b = Abs (a)  y = Neg (b) }"
    found = candidates(build(graph, opset=20, ir=10), tmp_path, kinds=repairs.ModelRepair, release=release_of("1.16.3"))
    stamped, stripped, renamed, converted, annotated = (candidate.proto for candidate in found.values())
    assert {candidate.proto.ir_version for candidate in found.values()} == {9}
    assert [len(proto.graph.value_info) for proto in (stamped, stripped, annotated)] == [1, 0, 2]
    assert [node.name for node in renamed.graph.node] == ["same", "same_2_repaired", ""]
    assert (converted.opset_import[0].version, "converting it to opset 19" in found) == (19, True)


def test_a_branch_takes_the_place_of_its_if():
    original = build("""g (float[2] x, bool c) => (float[2] y) { y = If (c) <
        then_branch = a () => (float[2] p) { p = Neg (x) }, else_branch = b () => (float[2] q) { q = Abs (x) }> }""")
    flat = unnest.with_branch(original, 0, original.graph.node[0].attribute[0].g)
    inputs = {"x": np.ones(2, np.float32), "c": np.array(True)}
    assert (operators(flat), operators(original)) == ("Neg Identity", "If")
    np.testing.assert_equal(results(flat, **inputs), results(original, **inputs))


def test_one_step_of_a_loop_takes_the_inputs_of_its_body():
    original = build("""g (float[3] x, float s) => (float y) {
        y = Scan (s, x) <num_scan_inputs = 1, body = b (float sum, float one) => (float more) {
            more = Add (sum, one) }> }""")
    types = {name: Value(name, "float32", ()) for name in ("sum", "one")}
    step = unnest.with_loop_body(original, 0, original.graph.node[0].attribute[1].g, types)
    assert results(step, sum=np.float32(2), one=np.float32(3)) == [5]


def test_an_anonymized_model_keeps_no_name_and_only_the_weights_it_is_told_to():
    graph = "secret (float[secret_size] secret_x) => (float[2] y) { [secret_node] y = Sum (secret_x, secret_w, kept) }"
    proto = build(graph, weights={"secret_w": np.full(2, 7, np.float32), "kept": np.float32(1)})
    proto.graph.node[0].doc_string = "secret"
    names = anonymize.anonymize(proto, lambda weight: bytes(weight.size) if weight.count > 1 else None)
    assert b"secret" not in proto.SerializeToString()
    np.testing.assert_equal(results(proto, **{names["secret_x"]: np.ones(2, np.float32)}), [[2, 2]])


def test_what_is_fed_and_inferred_is_declared_without_a_guess(tmp_path):
    proto = build(DOUBLE)
    for value in (*proto.graph.input, *proto.graph.output):
        value.ClearField("type")
    fed = {"x": Value("x", "int32", (4, 5, 6))}
    (declared,) = declare.declarations(writer_of(proto, tmp_path), proto, fed, StopToken())
    onnx.checker.check_model(declared, full_check=True)
    assert (len(declare.undeclared(proto)), declare.undeclared(declared)) == (2, [])


def test_a_harmless_graph_keeps_the_header():
    harmless = cut.with_a_harmless_graph(build(DOUBLE, opset=99, ir=7))
    assert (operators(harmless), harmless.opset_import[0].version, harmless.ir_version) == ("Identity", 99, 7)
