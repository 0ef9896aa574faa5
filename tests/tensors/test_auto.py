"""Inputs with nothing filled in. The names give no hints here: only the graph does."""

import numpy as np
import pytest

from onnxscope.model.read import read_model
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request, Supplied
from onnxscope.trial.outcome import Status
from onnxscope.trial.run import run_trial_in
from onnxscope.trial.session import Session
from tests.support.failures import Case
from tests.support.processes import as_json

TABLE = {"table": np.ones((5, 2), np.float32)}
ML = ', "ai.onnx.ml" : 4'
BRANCHES = (
    "then_branch = t () => (float r) { r = Constant <value_float = 1.0> () }, else_branch = e () => (float r) {%s}"
)


@pytest.fixture
def first(model_file):
    def build(graph, request=None, **options):
        plan = Plan(Planner(read_model(model_file(graph, **options))), request or Request())
        return plan.build(plan.first).values

    return build


@pytest.fixture
def run(model_file):
    def run_graph(graph, request=None, **options):
        model = read_model(model_file(graph, **options))
        with Session(model) as session:
            assert session.load().ok
            return run_trial_in(session, Plan(Planner(model), request or Request()))

    return run_graph


def test_an_index_is_bounded_by_its_table_through_casts_and_subgraphs(first):
    inner = BRANCHES % "r = Gather (table, wide)"
    graph = f"g (int32[200] a, bool c) => (float y) {{ wide = Cast <to = 7> (a) y = If (c) <{inner}> }}"
    assert set(first(graph, weights=TABLE)["a"]) == {0, 1, 2, 3, 4}


def test_a_divisor_is_not_zero_and_a_mask_is_ones(first):
    graph = """g (int64[9] a, int64[9] b, float[1, 99] c, float[99] d) => (float y) {
        q = Div (a, b) one = Constant <value_float = 1.0> () inverse = Sub (one, c)
        low = Constant <value_float = -10000.0> () penalty = Mul (inverse, low) y = Div (penalty, d) }"""
    values = first(graph)
    assert values["b"].all()
    assert (values["c"] == 1).all()
    assert values["d"].min() >= 0.5


def test_a_length_matches_the_tensor_that_it_describes(first):
    graph = """g (float[n, t, 4] a, int64[n] b) => (float y) {
        y = ReverseSequence <batch_axis = 0, time_axis = 1> (a, b) }"""
    values = first(graph, Request(dims={"t": 11, "n": 2}))
    assert values["b"].tolist() == [11, 11]


def test_a_branch_gets_the_value_that_it_compares_with(first):
    inner = BRANCHES % "r = Constant <value_float = 2.0> ()"
    graph = f"g (int64 a) => (float y) {{ k = Constant <value_int = 37> () c = Equal (a, k) y = If (c) <{inner}> }}"
    assert first(graph)["a"] == 37


def test_weights_dictate_sizes_and_names_share_them(first):
    graph = "g (float[n, k] a, float[n, ?] b) => (float y) { y = MatMul (a, table) }"
    values = first(graph, Request(supplied={"b": Supplied(np.ones((7, 3), np.float32), "")}), weights=TABLE)
    assert values["a"].shape == (7, 5)


@pytest.mark.parametrize("dtype", ["int64", "int32", "float"])
def test_an_encoder_gets_a_category_that_it_knows(run, dtype):
    graph = f"""g ({dtype}[n, 1] a) => (float[?, ?, ?] y) {{ column = Gather <axis = 1> (a, zero)
        whole = Cast <to = 7> (column)
        y = ai.onnx.ml.OneHotEncoder <cats_int64s = [2019, 2020], zeros = 0> (whole) }}"""
    found = run(graph, imports=ML, weights={"zero": np.array([0])})
    assert (found.outcome.ok, found.outcome.results.attempts, found.inputs.values["a"].tolist()) == (True, 1, [[2019]])


@pytest.mark.parametrize(
    ("dtype", "attribute", "known", "row"),
    [
        ("int64", "cats_int64s", ("7", "2019", "-3"), [2019, 1, 7, -3]),
        ("string", "cats_strings", ('"red"', '"tall"', '"old"'), ["tall", "1", "red", "old"]),
    ],
)
def test_each_column_gets_a_category_of_its_own(run, dtype, attribute, known, row):
    one, two, three = (f"ai.onnx.ml.OneHotEncoder <{attribute} = [{category}], zeros = 0>" for category in known)
    graph = f"""g ({dtype}[n, 4] a) => (float[?, ?, ?] x, float[?, ?, ?] y, float[?, ?, ?] z) {{
        both = ai.onnx.ml.ArrayFeatureExtractor (a, picked) last = Slice (a, three, four, one)
        left = Gather <axis = 1> (both, zero) right = Gather <axis = 1> (both, one)
        x = {one} (left) y = {two} (right) z = {three} (last) }}"""
    weights = {"picked": [2, 0], "zero": [0], "one": [1], "three": [3], "four": [4]}
    found = run(graph, Request(dims={"n": 2}), imports=ML, weights=weights)
    assert (found.outcome.ok, found.inputs.values["a"].tolist()) == (True, [row, row])


@pytest.mark.parametrize(
    ("dtype", "encoder", "category"),
    [
        ("int64", "LabelEncoder <keys_int64s = [41], values_int64s = [0]>", 41),
        ("float", "LabelEncoder <keys_floats = [2.5], values_int64s = [0]>", 2.5),
        ("int32", "LabelEncoder <keys_tensor = int32[1] {41}, values_int64s = [0]>", 41),
        ("string", 'LabelEncoder <keys_tensor = string[1] {"red"}, values_int64s = [0]>', "red"),
        ("int64", 'CategoryMapper <cats_int64s = [41], cats_strings = ["red"]>', 41),
        ("string", 'CategoryMapper <cats_int64s = [41], cats_strings = ["red"]>', "red"),
    ],
)
def test_other_encoders_name_their_categories_too(first, dtype, encoder, category):
    graph = f"g ({dtype}[1] a) => (int64[1] y) {{ y = ai.onnx.ml.{encoder} (a) }}"
    assert first(graph, imports=ML)["a"].tolist() == [category]


@pytest.mark.parametrize(
    ("graph", "sizes"),
    [
        ("g (float[6] x, int64[2] s) => (float[2] a, float[4] b) { a, b = Split (x, s) }", [2, 4]),
        ("g (float[7] x, int64[k] s) => (float[?] a, float[?] b, float[?] c) { a, b, c = Split (x, s) }", [3, 2, 2]),
        ("g (float[3, n] x, int64[2] s) => (float[?, ?] a) { r = Relu (x) a, b = Split <axis = 1> (r, s) }", [8, 8]),
        (
            "g (float[3, 5] x, int64[2] s) => (float[?, ?] a) { r = MatMul (x, w) a, b = Split <axis = 1> (r, s) }",
            [5, 4],
        ),
        ("g (float[6] x, int64[2] s) => (seq(float[?]) a) { a = SplitToSequence (x, s) }", [3, 3]),
    ],
)
def test_the_sizes_of_a_split_add_up(run, graph, sizes):
    found = run(graph, weights={"w": np.ones((5, 9), np.float32)})
    assert (found.outcome.ok, found.inputs.values["s"].tolist()) == (True, sizes)


def test_an_input_is_followed_into_the_overload_that_it_is_given_to(first):
    function = '<domain: "loc", overload: "{0}", opset_import: ["" : 17]> F (a, t) => (b) {{ b = {0} (t, a) }}'
    graph = f"""g (int64[99] i, int64[99] d) => (int64[?] y, int64[?] z) {{
        y = loc.F:Gather (i, rows) z = loc.F:Div (d, i) }} {function.format("Gather")} {function.format("Div")}"""
    values = first(graph, ir=10, imports=', "loc" : 1', weights={"rows": np.arange(5)})
    assert (set(values["i"]), set(values["d"])) == ({0, 1, 2, 3, 4}, {1})


def test_a_seed_repeats_exactly(first):
    one, again, other = (first("g (float[9] a) => (float y) { y = Abs (a) }", Request(seed=s))["a"] for s in (1, 1, 2))
    assert one.tobytes() == again.tobytes() != other.tobytes()


def test_the_search_finds_two_baked_sizes_in_one_worker(run):
    graph = """g (float[1, a] x, float[1, b] z) => (float[?, ?] y, float[?, ?] w) {
        [one] y = Reshape (x, first) [two] w = Add (z, second) }"""
    found = run(graph, weights={"first": np.array([7, 11]), "second": np.ones((2, 23), np.float32)})
    assert found.outcome.ok
    assert {size.name: size.size for size in found.inputs.sizes} == {"a": 77, "b": 23}


def test_the_search_finds_a_multiple_of_what_the_strides_need(run):
    graph = """g (float[1, 1, h, w] x) => (float[?, ?, ?, ?] y) {
        small = MaxPool <kernel_shape = [64, 64], strides = [64, 64]> (x)
        big = Resize (small, "", up) y = Add (x, big) }"""
    found = run(graph, weights={"up": np.array([1, 1, 64, 64], np.float32)})
    assert found.outcome.ok
    assert found.outcome.results.attempts > 1


def test_the_search_finds_the_image_size_that_a_dense_layer_needs(run):
    graph = "g (float[1, 3, h, w] x) => (float[?, ?] y) { flat = Flatten (x) y = MatMul (flat, dense) }"
    found = run(graph, weights={"dense": np.ones((3 * 75 * 75, 2), np.float32)})
    assert (found.outcome.ok, found.inputs.values["x"].shape) == (True, (1, 3, 75, 75))


def test_what_the_user_fixed_is_never_searched(run):
    graph = "g (float[1, a] x) => (float[?, ?] y) { y = Reshape (x, target) }"
    outcome = run(graph, Request(dims={"a": 5}), weights={"target": np.array([7, 11])}).outcome
    assert outcome.status is Status.ERROR
    assert "Input 'x' has a = 5" in outcome.message
    assert "Try a = 77" in outcome.message


def test_when_nothing_works_the_inputs_may_be_at_fault(run):
    graph = "g (float[n] x) => (float[?] y) { s = Concat <axis = 0> (x, x) y = Reshape (s, odd) }"
    outcome = run(graph, weights={"odd": np.array([7])}).outcome
    assert outcome.status is Status.ERROR
    assert "may be at fault rather than the model" in outcome.message


def test_a_crash_during_the_search_is_the_outcome(run):
    """On ONNX Runtime 1.32, which dies on a Split with unnamed outputs."""
    graph = """g (float[n] x) => (float[?] y) {
        fixed = Reshape (x, target) y, "", "" = Split <axis = 0> (fixed) }"""
    outcome = run(graph, weights={"target": np.array([21])}).outcome
    assert (outcome.status, outcome.results.attempts > 1) == (Status.CRASH, True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gather-token-out-of-range", "holds 25, and Gather 'embed' takes indices up to 19"),
        ("reshape-baked-length", "= 7, which Reshape 'split_heads' cannot take"),
        ("int-div-zero", "Input 'b' holds a zero"),
    ],
)
def test_an_error_names_the_input_and_the_fix(tmp_path, name, words):
    case = Case(name)
    assert words in as_json("run", case.model(tmp_path), *case.flags(), status=1)["message"]
    assert as_json("run", case.model(tmp_path))["status"] == "ok"
