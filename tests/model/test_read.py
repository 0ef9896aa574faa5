import contextlib
import math
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from onnxscope.base.errors import UserError
from onnxscope.model.discover import find_models
from onnxscope.model.graph import Span
from onnxscope.model.inspection import inspect
from onnxscope.model.read import read_model
from onnxscope.model.summary import summarize
from onnxscope.model.weights import read_tensor
from tests.support import downloads
from tests.support.models import DOUBLE, HEALTHY, build, save, with_external_data


def all_graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for subgraph in [*attribute.graphs, *[attribute.g] * attribute.HasField("g")]:
                yield from all_graphs(subgraph)


def assert_agrees_with_onnx(path):
    proto, summary = onnx.load(path, load_external_data=False), summarize(read_model(path))
    nodes = [node for graph in all_graphs(proto.graph) for node in graph.node]
    tensors = [tensor for graph in all_graphs(proto.graph) for tensor in graph.initializer]
    constants = [helper.get_attribute_value(node.attribute[0]) for node in nodes if node.op_type == "Constant"]
    counts = [math.prod(item.dims) if isinstance(item, TensorProto) else np.size(item) for item in tensors + constants]
    initialized = {tensor.name for tensor in proto.graph.initializer}
    inputs = [info for info in proto.graph.input if info.name not in initialized]
    assert summary.operators == Counter(node.op_type for node in nodes)
    assert (summary.node_count, summary.parameter_count) == (len(nodes), sum(counts))
    for ours, theirs in zip(summary.inputs + summary.outputs, [*inputs, *proto.graph.output], strict=True):
        assert ours.name == theirs.name
        if (tensor := theirs.type.tensor_type).elem_type:
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
            assert ours.dtype == dtype.replace("object", "string")
            sizes = [size.dim_value if size.HasField("dim_value") else size.dim_param for size in tensor.shape.dim]
            assert list(ours.shape or ()) == [None if size in ("", "?", -1) else size for size in sizes]


def test_agrees_with_onnx_on_every_model_that_it_ships():
    shipped = list(Path(onnx.__file__).parent.rglob("*.onnx"))
    assert len(shipped) > 20
    for path in shipped:
        assert_agrees_with_onnx(path)


@pytest.mark.parametrize("name", downloads.NAMES)
@pytest.mark.slow
def test_agrees_with_onnx_on_real_models(name):
    assert_agrees_with_onnx(downloads.real_model(name))


def test_containers_and_the_four_ways_to_write_a_dynamic_size(tmp_path):
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n", None, -1, "?", 3])
    kinds = {
        "tensor": tensor,
        "sequence": helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.STRING, tensor)),
        "optional": helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.INT64, [])),
    }
    graph = helper.make_graph([], "g", [helper.make_value_info(*item) for item in kinds.items()], [])
    inputs = read_model(save(helper.make_model(graph), tmp_path / "m")).graph.inputs
    assert inputs[0].shape == ("n", None, None, None, 3)
    assert [value.dtype for value in inputs] == ["float32", "sequence<map<string, float32>>", "optional<int64>"]


@given(
    size=st.integers(0, 900),
    dtype=st.sampled_from(["float32", "int64", "uint8", "float64", "float16"]),
    raw=st.booleans(),
    place=st.sampled_from(["initializer", "constant", "subgraph", "function"]),
)
def test_a_weight_is_found_again_wherever_and_however_it_is_stored(tmp_path, size, dtype, raw, place):
    values = (np.arange(size) % 200).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", code, [size], values)
    model, constant = build(DOUBLE), helper.make_node("Constant", [], ["w"], value=tensor)
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "constant":
        model.graph.node.append(constant)
    elif place == "subgraph":
        model.graph.node.append(helper.make_node("Loop", [], [], body=helper.make_graph([constant], "b", [], [])))
    else:
        model.functions.append(helper.make_function("local", "f", [], ["w"], [constant], []))
    read = read_model(save(model, tmp_path / "m.onnx"))
    [weight] = read.all_weights()
    assert (weight.count, weight.size) == (size, values.nbytes)
    assert len(read.skeleton) < 1500
    np.testing.assert_array_equal(numpy_helper.to_array(read_tensor(read, weight)), values)


@given(st.lists(st.tuples(st.integers(0, 1400), st.integers(0, 255)), max_size=4), st.integers(0, 20_000))
def test_a_damaged_model_gives_a_result_or_a_message(tmp_path, changes, length):
    data = bytearray(HEALTHY.read_bytes())
    for position, byte in changes:
        data[position] = byte
    (tmp_path / "m").write_bytes(data[:length])
    with contextlib.suppress(UserError):
        assert inspect(tmp_path / "m", "1.32.0").summary.file_size == min(length, len(data))


def test_a_weight_is_not_read_from_a_file_that_has_changed(tmp_path):
    path = tmp_path / "m.onnx"
    path.write_bytes(HEALTHY.read_bytes())
    model = read_model(path)
    path.write_bytes(b"another model")
    with pytest.raises(UserError, match="has changed"):
        read_tensor(model, next(weight for weight in model.all_weights() if isinstance(weight.data, Span)))


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize("form", ["json", "textproto", "onnxtxt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_text_forms_read_like_the_binary_one_under_any_name(tmp_path, form, encoding):
    path = tmp_path / "model.dat"
    onnx.save(onnx.load(HEALTHY), path, format=form)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    ours, theirs = summarize(read_model(path)), summarize(read_model(HEALTHY))
    assert (ours.inputs, ours.operators, ours.parameter_count) == (
        theirs.inputs,
        theirs.operators,
        theirs.parameter_count,
    )


def test_a_text_form_is_read_in_the_encoding_that_is_named(tmp_path):
    path = tmp_path / "model.txt"
    path.write_text('ir_version: 8 graph { name: "gęś" }', "cp1250")
    assert read_model(path, "cp1250").graph.name == "gęś"
    with pytest.raises(UserError, match="is not utf-8 text"):
        read_model(path, "utf-8")


def test_a_folder_is_searched_by_extension_and_by_content(tmp_path):
    wanted = [save(build(DOUBLE), tmp_path / name) for name in ("a.ONNX", "deep/er/no-extension")]
    with_external_data(tmp_path / "external")
    (tmp_path / "config.json").write_text('{"graph": 1}')
    (tmp_path / "input_0.pb").write_bytes(numpy_helper.from_array(np.ones(3), "x").SerializeToString())
    (tmp_path / "loop").symlink_to(tmp_path)
    assert find_models(tmp_path) == [*wanted, tmp_path / "external/model.onnx"]


def test_a_folder_without_models_says_so(tmp_path):
    with pytest.raises(UserError, match="no ONNX model"):
        find_models(tmp_path)
