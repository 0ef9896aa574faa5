import sys

import pytest

from onnxscope.base.errors import UserError
from onnxscope.model.findings import find
from onnxscope.model.findings.checker import check
from onnxscope.model.read import read_model
from onnxscope.model.summary import summarize
from onnxscope.model.weights import read_tensor
from tests.support.models import DOUBLE, HEALTHY, with_external_data
from tests.support.processes import as_json

HEAD = "g (float[2] x) => (float[2] y)"
BRANCH = "b () => (float[2] z) {{ z = Relu ({}) }}"
CHOOSE = "g (float[2] x, bool c) => (float[2] y) {{ y = If (c) <then_branch = {0}, else_branch = {0}> }}"


def findings(path, runtime="1.32.0"):
    return [f"{finding.severity}: {finding.message} {finding.advice}" for finding in find(read_model(path), runtime)]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (f"{HEAD} {{ y = Add (x, ghost) }}", "error: Dangling input: nothing produces 'ghost'"),
        (f"{HEAD} {{ z = Relu (x) }}", "error: Dangling output: nothing produces 'y'"),
        (f"{HEAD} {{ [a] t = Add (x, y) [b] y = Relu (t) }}", "error: The graph has a cycle through"),
        (f"{HEAD} {{ [a] t = Relu (x) [a] y = Relu (t) }}", "error: Duplicate node name: 'a'"),
        (f"{HEAD} {{ y = Relu (x) y = Abs (x) }}", "error: Duplicate tensor name: 'y'"),
        (f"{HEAD} {{ y = Relu (t) t = Abs (x) }}", "warning: The nodes of 'g' are not in topological order"),
        (f"{HEAD} {{ y = acme.Warp (x) }}", "warning: The model uses operators from the custom domain 'acme': Warp"),
        (CHOOSE.format(BRANCH.format("ghost")), "error: Dangling input: nothing produces 'ghost'"),
        (CHOOSE.format(BRANCH.format("y")), "error: The graph has a cycle"),
    ],
)
def test_faults_of_structure(model_file, graph, expected):
    assert findings(model_file(graph))[0].startswith(expected)


def test_sound_models_have_no_findings(model_file):
    assert findings(HEALTHY) == findings(model_file(CHOOSE.format(BRANCH.format("x")))) == []
    assert check(read_model(HEALTHY)) == []


def test_versions_are_judged_against_the_runtime(model_file):
    path = model_file(DOUBLE, opset=22, ir=10)
    assert summarize(read_model(path)).oldest_runtime == "1.21"
    assert findings(path, "1.21.0") == []
    ir, opset = findings(path, "1.17.3")
    assert ir.startswith("error: IR version 10 is too new for ONNX Runtime 1.17.3")
    assert "Opset 22" in opset
    assert "Use ONNX Runtime 1.21 or later" in opset


def test_external_data_that_is_short_or_missing(tmp_path):
    path = with_external_data(tmp_path)
    assert findings(path) == []
    (tmp_path / "weights.bin").write_bytes(b"x" * 100)
    assert "too short: it has 100 bytes, and the model needs 4,096" in findings(path)[0]
    (tmp_path / "weights.bin").unlink()
    result = as_json("inspect", path, status=1)
    assert "is missing" in result["findings"][0]["message"]
    assert result["parameter_count"] == 1024


@pytest.mark.parametrize("location", ["../inner/weights.bin", "/etc/hostname", "..\\weights.bin", "C:\\weights.bin"])
def test_external_data_may_not_leave_the_folder(tmp_path, location):
    path = with_external_data(tmp_path / "inner", location)
    assert "outside the model's folder" in findings(path)[0]
    model = read_model(path)
    with pytest.raises(UserError, match="outside"):
        read_tensor(model, model.graph.initializers[0])


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
def test_external_data_through_the_links_of_a_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    with_external_data(blobs)
    snapshot.mkdir(parents=True)
    for name, digest in (("model.onnx", "0a1b"), ("weights.bin", "2c3d")):
        (snapshot / name).symlink_to((blobs / name).rename(blobs / digest))
    assert as_json("inspect", snapshot / "model.onnx", "--check", status=0)["findings"] == []
    assert as_json("run", snapshot / "model.onnx")["status"] == "ok"


def test_the_checker_and_shape_inference_are_heard(model_file):
    [inference] = check(read_model(model_file("g (float[2] x, float[3] w) => (float[2] y) { [sum] y = Add (x, w) }")))
    assert "shape inference" in inference.message
    assert inference.nodes == ("sum",)
    path = model_file(f"{HEAD} {{ y = Relu <wrong = 1> (x) }}")
    assert as_json("inspect", path, status=0)["findings"] == []
    assert "wrong" in as_json("inspect", path, "--check", status=1)["findings"][0]["message"]
