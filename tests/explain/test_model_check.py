from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from onnxscope.base.errors import UserError
from onnxscope.explain.model_check import check_model, save_rewrite
from onnxscope.explain.reading import explain_file, explain_text
from onnxscope.model.read import read_model
from onnxscope.model.rewrite import writer
from tests.support.models import HEALTHY, build, with_external_data
from tests.support.processes import as_json

MISALIGNED = explain_file(Path(__file__).with_name("logs") / "tombstone.txt")
GRAPH = """
g (float[1024] x, bool c) => (float[1024] y, int64[1024] z, float16[1024] h) {
    size = Shape (x)
    one = Constant <value = float[1] {1.0}> ()
    top = ConstantOfShape <value = float[1] {0.5}> (size)
    small = ConstantOfShape <value = int32[1] {3}> (size)
    sum = Sum (x, w, top, one)
    y = Relu (sum)
    z = If (c) <
        then_branch = a () => (int64[1024] inner) { inner = ConstantOfShape <value = int64[1] {-7}> (size) },
        else_branch = b () => (int64[1024] other) { other = Cast <to = 7> (small) }>
    h = local.Fill (size)
}
<domain: "local", opset_import: ["" : 17]>
Fill (size) => (half) {
    whole = ConstantOfShape <value = float[1] {1.5}> (size)
    harmless = ConstantOfShape <value = float16[1] {15872}> (size)
    half = CastLike (whole, harmless) }
"""


@pytest.fixture(params=["inside", "external"])
def model(request, tmp_path):
    """With its attributes in raw_data, as PyTorch exports them."""
    proto = build(GRAPH, imports=', "local" : 1', weights={"w": np.arange(1024, dtype=np.float32)})
    branch = proto.graph.node[6].attribute[0].g
    for node in (*proto.graph.node, *branch.node, *proto.functions[0].node):
        for tensor in (attribute.t for attribute in node.attribute if attribute.HasField("t")):
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)))
    (tmp_path / "mine").mkdir()
    onnx.save(proto, tmp_path / "mine" / "voice.onnx", save_as_external_data=request.param == "external")
    return read_model(tmp_path / "mine" / "voice.onnx")


def outputs(path):
    return ReferenceEvaluator(onnx.load(path)).run(None, {"x": np.ones(1024, np.float32), "c": np.array(True)})


def test_the_trigger_is_found_in_subgraphs_and_functions(model):
    rewrite, shapes = check_model(MISALIGNED, model)
    assert rewrite.nodes == tuple(f"ConstantOfShape -> {name}" for name in ("top", "inner", "whole"))
    assert "untested on that device" in rewrite.finding and "untested on that device" in shapes.finding


@pytest.mark.parametrize("fits_one_file", [True, False])
def test_each_rewrite_computes_the_same_in_another_folder(model, fits_one_file, tmp_path, monkeypatch):
    if not fits_one_file:
        monkeypatch.setattr(writer, "MOST_IN_ONE_FILE", 0)
    before = {path: path.read_bytes() for path in model.path.parent.iterdir()}
    for offer in check_model(MISALIGNED, model):
        save_rewrite(offer, model, tmp_path / offer.file_name)
        np.testing.assert_equal(outputs(tmp_path / offer.file_name), outputs(model.path))
    assert [offer.nodes for offer in check_model(MISALIGNED, read_model(tmp_path / "voice.aligned.onnx"))] == [()]
    assert "sum" in [info.name for info in onnx.load(tmp_path / "voice.shapes.onnx").graph.value_info]
    assert before == {path: path.read_bytes() for path in model.path.parent.iterdir()}


def test_onnxruntime_loads_the_rewrite(model, tmp_path):
    save_rewrite(check_model(MISALIGNED, model)[0], model, tmp_path / "new.onnx")
    assert as_json("run", tmp_path / "new.onnx", "--load-only")["status"] == "ok"


def test_the_users_files_are_never_the_destination(tmp_path):
    model = read_model(with_external_data(tmp_path))
    for destination in (model.path, tmp_path / "weights.bin"):
        with pytest.raises(UserError, match="one of the files being read"):
            save_rewrite(check_model(MISALIGNED, model)[0], model, destination)


def test_missing_weights_are_named(tmp_path):
    model = read_model(with_external_data(tmp_path, "absent.bin"))
    with pytest.raises(UserError, match=r"absent\.bin"):
        save_rewrite(check_model(MISALIGNED, model)[0], model, tmp_path / "new.onnx")
    assert not (tmp_path / "new.onnx").exists()


def test_nothing_is_offered_for_another_crash(model):
    assert check_model(explain_text("139"), model) == ()
    assert "none of the tensor attributes" in check_model(MISALIGNED, read_model(HEALTHY))[0].finding
