"""An error is what ONNX Runtime refuses. Each faulty model here is also given to the real one."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnxscope.model import onnx_calls, onnx_subprocess
from onnxscope.model.external import external_files
from onnxscope.model.findings import Severity, find
from onnxscope.model.findings.checker import check
from onnxscope.model.findings.ort_leniency import is_own_operator
from onnxscope.model.read import read_model
from onnxscope.model.summary import summarize
from onnxscope.runtimes.runtime import bundled
from tests.support.models import build, save
from tests.support.processes import as_json

ONE = "Constant <value_floats = [1.0, 1.0]> ()"
W = {"w": np.ones(2, np.float32)}
DATA = "data.bin"
LOAD_EACH = """import sys, onnxruntime
for path in sys.argv[1:]:
    try:
        onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"], enable_fallback=False)
        print("yes")
    except Exception:
        print("no")"""


def plain(nodes, edit=None, *, functions="", signature="(float[2] x) => (float[2] y)", **options):
    model = build(f"g {signature} {{ {nodes} }} {functions}", **options)
    if edit:
        edit(model)
    return model


def branch(nodes, edit=None):
    branches = f"then_branch = t () => (float[2] z) {{ {nodes} }}, else_branch = e () => (float[2] u) {{ u = Abs (x) }}"
    return plain(f"y = If (c) <{branches}>", edit, signature="(float[2] x, bool c) => (float[2] y)")


def function(nodes, call="loc.F (x)", edit=None):
    defined = f'<domain: "loc", opset_import: ["" : 17]> F (a) => (b) {{ {nodes} }}'
    return plain(f"y = {call}", edit, functions=defined, imports=', "loc" : 1')


def uncalled(nodes):
    return function(nodes, "Relu (x)")


def weight(edit, nodes="y = Add (x, w)"):
    return plain(nodes, lambda model: edit(model.graph.initializer[0]), weights=W)


def unread(edit):
    return weight(edit, "y = Relu (x)")


def stored_in(location, **entries):
    def edit(tensor):
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in {"location": location, **entries}.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    return edit


def cut_short(tensor):
    tensor.raw_data = tensor.raw_data[:4]


def few_floats(tensor):
    tensor.ClearField("raw_data")
    tensor.float_data.append(1)


def without_shapes(model):
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")


def missing(values):
    return stored_in("missing.bin")(numpy_helper.from_array(np.asarray(values), "w"))


def sparse(*, missing_part):
    values, indices = np.ones(1, np.float32), np.zeros(1, np.int64)
    if missing_part == "values":
        return helper.make_sparse_tensor(missing(values), numpy_helper.from_array(indices), [2])
    return helper.make_sparse_tensor(numpy_helper.from_array(values, "w"), missing(indices), [2])


def sparse_initializer(part):
    return plain("y = Add (x, w)", lambda model: model.graph.sparse_initializer.append(sparse(missing_part=part)))


def holding(name, value):
    """An edit that gives the first node this one attribute."""
    return lambda model: model.graph.node[0].attribute[0].CopyFrom(helper.make_attribute(name, value))


def with_default(model):
    model.functions[0].attribute_proto.append(helper.make_attribute("k", missing(W["w"])))


def with_training(model):
    model.training_info.add().initialization.initializer.append(missing(W["w"]))


def in_branch(model):
    model.graph.node[0].attribute[0].g.initializer.append(missing(W["w"]))


FROM_DEFAULT = "k = Constant <value: tensor = @k> () b = Add (a, k)"
MISSING_AND_REFUSED = {
    "missing initializer": weight(stored_in("missing.bin")),
    "missing in a branch": branch("z = Add (x, w)", in_branch),
    "missing constant": plain(f"w = {ONE} y = Add (x, w)", holding("value", missing(W["w"]))),
    "missing sparse values": sparse_initializer("values"),
    "missing sparse indices": sparse_initializer("indices"),
    "missing indices of a constant": plain(
        f"w = {ONE} y = Add (x, w)", holding("sparse_value", sparse(missing_part="indices"))
    ),
    "missing default of a function": function(FROM_DEFAULT, edit=with_default),
}
MISSING_AND_LOADED = {
    "missing and unread": unread(stored_in("missing.bin")),
    "missing default that is overridden": function(FROM_DEFAULT, "loc.F <k = float[2] {1, 1}> (x)", with_default),
    "missing training weight": plain("y = Relu (x)", with_training),
}
REFUSED = MISSING_AND_REFUSED | {
    "dangling input": plain("y = Relu (x) z = Relu (ghost)"),
    "dangling output": plain("z = Relu (x)"),
    "cycle": plain("y = Relu (x) t = Add (x, u) u = Relu (t)"),
    "two nodes of one name": plain("[n] t = Relu (x) [n] y = Relu (t)"),
    "two nodes of one name in a branch": branch("[n] t = Relu (x) [n] z = Relu (t)"),
    "two nodes of one name in a function": function("[n] t = Relu (a) [n] b = Relu (t)"),
    "a constant and a node make one tensor": plain(f"t = {ONE} t = Relu (x) y = Add (x, t)"),
    "two constants make one tensor in a branch": branch(f"t = {ONE} t = {ONE} z = Add (x, t)"),
    "two inputs of one name": plain("y = Relu (x)", signature="(float[2] x, float[2] x) => (float[2] y)"),
    "unsorted branch": branch("z = Relu (t) t = Abs (x)"),
    "late constant in a branch": branch(f"z = Add (x, t) t = {ONE}"),
    "dangling input in a function": function("b = Add (a, ghost)"),
    "dangling output of an uncalled function": uncalled("c = Relu (a)"),
    "no opset": plain("y = Relu (x)", lambda model: model.ClearField("opset_import")),
    "short data": weight(cut_short),
    "too few floats": weight(few_floats),
    "wrong length": weight(stored_in(DATA, length=12)),
    "past the end": weight(stored_in(DATA, offset=60)),
    "unknown attribute": plain("y = Relu <wrong = 1> (x)"),
    "unknown attribute in a function": function("b = Relu <wrong = 1> (a)"),
    "unknown attribute behind disorder": plain("y = Relu <wrong = 1> (t) t = Abs (x)"),
    "unknown attribute behind its own operator": plain("t = SimplifiedLayerNormalization (x, x) y = Relu <no = 1> (t)"),
    "unknown attribute behind missing shapes": plain("y = Relu <wrong = 1> (x)", without_shapes),
    "attribute of another type": plain("y = Elu <alpha = 1.0> (x)", holding("alpha", 1)),
    "attribute without a type": plain(
        "y = Elu <alpha = 1.0> (x)", lambda model: model.graph.node[0].attribute[0].ClearField("type")
    ),
    "attribute twice": plain("y = Elu <alpha = 1.0, alpha = 2.0> (x)"),
    "attribute left out": plain("y = Cast (x)"),
    "input left out": plain('y = Add (x, "")'),
    "too many inputs": plain("y = Relu (x, x)"),
    "deprecated operator": plain("y = Upsample (x, x)"),
    "branch without a name": branch("z = Abs (x)", lambda model: model.graph.node[0].attribute[0].g.ClearField("name")),
}
LOADED = MISSING_AND_LOADED | {
    "two constants of one name": plain(f"[n] t = {ONE} [n] u = {ONE} y = Sum (x, t, u)"),
    "two constants of one name in a branch": branch(f"[n] t = {ONE} [n] v = {ONE} z = Sum (x, t, v)"),
    "two constants of one name in a function": function(f"[n] t = {ONE} [n] u = {ONE} b = Sum (a, t, u)"),
    "a constant and a node of one name": plain(f"[n] t = {ONE} [n] y = Add (x, t)"),
    "two constants make one tensor": plain(f"t = {ONE} t = {ONE} y = Add (x, t)"),
    "a constant and an initializer": plain(f"w = {ONE} y = Add (x, w)", weights=W),
    "two initializers": plain(
        "y = Add (x, w)", lambda m: m.graph.initializer.append(m.graph.initializer[0]), weights=W
    ),
    "unsorted": plain("y = Relu (t) t = Abs (x)"),
    "cycle in an uncalled function": uncalled("t = Add (a, b) b = Relu (t)"),
    "dangling input in an uncalled function": uncalled("b = Add (a, ghost)"),
    "unknown attribute in an uncalled function": uncalled("b = Relu <wrong = 1> (a)"),
    "short and unread": unread(cut_short),
    "too few floats and unread": unread(few_floats),
    "data in two fields": weight(lambda tensor: tensor.float_data.extend([1, 1])),
    "a path that comes back": weight(stored_in(f"folder/../{DATA}")),
    "no shapes": plain("y = Relu (x)", without_shapes),
    "graph without a name": plain("y = Relu (x)", lambda model: model.graph.ClearField("name")),
    "domain that is not imported": plain("y = ai.onnx.ml.Binarizer (x)"),
    "initializer that is no input in IR 3": plain("y = Add (x, w)", weights=W, ir=3, opset=8),
    "constant newer than its opset": plain(f"t = {ONE} y = Add (x, t)", opset=9),
    "operator newer than its opset": plain("y = LayerNormalization (x, x)", opset=12),
    "withdrawn operator": plain(
        "y = GroupNormalization <num_groups = 2> (x, w, w)",
        signature="(float[1, 2, 2] x) => (float[1, 2, 2] y)",
        weights=W,
        opset=18,
    ),
}


def opened(proto, folder):
    (folder / "folder").mkdir()
    (folder / DATA).write_bytes(bytes(64))
    return read_model(save(proto, folder / "model.onnx"))


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    """Each model by its name, and whether ONNX Runtime loads it. One process tries them all."""
    models = {name: opened(proto, tmp_path_factory.mktemp("model")) for name, proto in (REFUSED | LOADED).items()}
    answers = subprocess.check_output([sys.executable, "-c", LOAD_EACH, *(model.path for model in models.values())])
    return {name: (models[name], answer == b"yes") for name, answer in zip(models, answers.split(), strict=True)}


@pytest.fixture
def severities(monkeypatch):
    # None of these models crashes the checker, and a child for each would take minutes in all.
    monkeypatch.setattr(onnx_subprocess, "ask", lambda task, payload, _stop: onnx_calls.perform(task, payload))
    return lambda model: {finding.severity for finding in [*find(model, bundled().version), *check(model)]}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused_is_an_error(tried, severities, name):
    model, loads = tried[name]
    assert not loads
    assert Severity.ERROR in severities(model)


@pytest.mark.parametrize("name", LOADED)
def test_what_loads_is_a_finding_and_no_error(tried, severities, name):
    model, loads = tried[name]
    assert loads
    assert severities(model)
    assert Severity.ERROR not in severities(model)


def test_warnings_leave_the_exit_status_alone(tmp_path):
    path = save(plain(f"y = Sum (x, t, u) [n] t = {ONE} [n] u = {ONE}"), tmp_path / "model.onnx")
    findings = as_json("inspect", path, "--check", status=0)["findings"]
    assert [finding["severity"] for finding in findings] == ["warning"] * 3


def test_a_graph_without_outputs_cannot_run(tmp_path):
    path = save(plain("y = Relu (x)", signature="(float[2] x) => ()"), tmp_path / "model.onnx")
    assert as_json("inspect", path, status=1)["findings"][0]["message"] == "The graph has no outputs."
    assert as_json("run", path, status=1)["status"] == "error"


@pytest.mark.parametrize("name", [*MISSING_AND_REFUSED, *MISSING_AND_LOADED])
def test_external_data_is_found_wherever_it_lies(tmp_path, name):
    model = opened((REFUSED | LOADED)[name], tmp_path)
    [finding] = find(model, bundled().version)
    assert "'missing.bin' is missing" in finding.message
    assert (finding.severity is Severity.ERROR) == (name in REFUSED)
    (tmp_path / "missing.bin").write_bytes(bytes(8))
    assert find(model, bundled().version) == []
    assert external_files(model) == {"missing.bin": tmp_path / "missing.bin"}
    assert summarize(model).external_bytes == (4 if "values" in name else 8)


def test_tied_weights_count_once_in_the_size(tmp_path):
    proto = plain("y = Sum (x, w, v)", weights={"w": W["w"], "v": W["w"]})
    for tensor in proto.graph.initializer:
        stored_in(DATA)(tensor)
    model = opened(proto, tmp_path)
    assert summarize(model).total_size == model.path.stat().st_size + 8


def test_an_operator_of_onnx_runtimes_own_is_a_note(model_file):
    path = model_file("g (float[1, 2] x) => (float[1, 2] y) { y = SimplifiedLayerNormalization (x, w) }", weights=W)
    [finding] = as_json("inspect", path, "--check", status=0)["findings"]
    assert finding["severity"] == "note"
    assert "ONNX Runtime's own operators" in finding["message"]
    assert "SimplifiedLayerNormalization" in finding["message"]


def test_the_checker_knows_every_other_operator_that_onnx_runtime_has():
    program = """import json, onnxruntime.capi._pybind_state as ort
schemas = [schema for schema in ort.get_all_operator_schema() if not schema.domain and not schema.deprecated]
print(json.dumps([(schema.name, schema.since_version) for schema in schemas]))"""
    operators = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert ["SimplifiedLayerNormalization", 1] in operators
    for name, opset in operators:
        context = onnx.checker.C.CheckerContext()
        context.ir_version, context.opset_imports = 8, {"": opset}
        try:
            onnx.checker.check_node(helper.make_node(name, ["x"], ["y"]), context)
        except onnx.checker.ValidationError as error:
            if "No Op registered" in str(error) or "is deprecated" in str(error):
                assert is_own_operator(name, "", opset), name


def test_overloads_are_told_apart(model_file):
    defined = '<domain: "loc", overload: "{}", opset_import: ["" : 17]> F (a) => (b) {{ b = Relu (a) }}'
    graph = f"g (float[2] x) => (float[2] y) {{ y = loc.F:two (x) }} {defined.format('one')}"
    options = {"ir": 10, "imports": ', "loc" : 1'}
    assert "custom domain 'loc'" in find(read_model(model_file(graph, **options)), None)[0].message
    model = read_model(model_file(graph + defined.format("two"), **options))
    assert find(model, None) == []
    assert summarize(model).functions == ("loc.F:one", "loc.F:two")
