import numpy as np
import onnx

from tests.support.crashes import SEGV
from tests.support.failures import Case
from tests.support.models import HEALTHY
from tests.support.processes import as_json, refusal


def test_an_svg_with_inferred_shapes_and_one_as_optimized(tmp_path):
    assert as_json("graph", HEALTHY, "--out", tmp_path / "g.svg")["boxes"] == 11
    assert "f32 batch×16×32×32" in (tmp_path / "g.svg").read_text("utf-8")
    as_json("graph", HEALTHY, "--optimized", "--opt-level", "extended", "--out", tmp_path / "g.svg")
    assert "FusedConv" in (tmp_path / "g.svg").read_text("utf-8")


def test_a_cut_gives_the_values_that_the_whole_model_has_there(tmp_path):
    as_json("cut", HEALTHY, "--node", "/block/*", "--out", tmp_path / "part.onnx", status=0)
    onnx.checker.check_model(tmp_path / "part.onnx")
    as_json(
        "run", tmp_path / "part.onnx", "--inputs", tmp_path / "part.inputs.npz", "--save-outputs", tmp_path / "a.npz"
    )
    as_json("run", HEALTHY, "--tensor", "block", "--save-outputs", tmp_path / "b.npz")
    np.testing.assert_allclose(np.load(tmp_path / "a.npz")["block"], np.load(tmp_path / "b.npz")["block"], atol=1e-5)
    assert "No node" in refusal("cut", HEALTHY, "--node", "absent", "--out", tmp_path / "part.onnx")


def test_a_node_that_crashes_is_cut_out_with_its_inputs(tmp_path):
    as_json(
        "cut", Case("split-unnamed-outputs-buried").model(tmp_path), "--node", "node_141", "--out", tmp_path / "p.onnx"
    )
    assert as_json("run", tmp_path / "p.onnx", "--inputs", tmp_path / "p.inputs.npz")["signal"] == SEGV
