"""Every element type, through the Python binding and through the C API."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from onnxscope.model import dtypes
from onnxscope.model.read import read_model
from onnxscope.runtimes.runtime import Runtime, RuntimeKind, bundled
from onnxscope.tensors.data import numpy_dtype
from onnxscope.trial.run import run_trial
from onnxscope.trial.setup import Limits, Setup
from onnxscope.worker import element_types
from onnxscope.worker.element_types import ElementTypeError
from tests.support.models import save
from tests.support.runtimes import library_of, python_of

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses the libraries in Linux wheels")

# Odd, so that the last byte is part empty; and enough that a wrong size would overrun the heap.
COUNT = 100_001
NAMES = [name for name in dtypes.BY_NAME if name != "unknown"]
NO_RELEASE_HAS = {"complex64", "complex128", "float6_e2m3fn", "float6_e3m2fn"}


def runtime_of(backend, release):
    if backend == "python":
        return Runtime(release, RuntimeKind.PYTHON, str(python_of(release)))
    if release == bundled().version:  # The bundled one, which may lie outside this environment's own folder.
        library = next(Path(find_spec("onnxruntime").origin).parent.glob("capi/libonnxruntime.so*"))
    else:
        library = library_of(release)
    return Runtime(release, RuntimeKind.LIBRARY, str(library))


def values_of(name):
    if name == "string":
        return np.array(["é", "", "text"], object)
    choices = {"int2": [-2, 1, 0, -1], "float8_e8m0fnu": [1, 2, 0.25], "bool": [1, 0, 0]}.get(name, [3, 1, 0, 2])
    return np.resize(np.array(choices, np.float32), COUNT).astype(numpy_dtype(name))


def run(tmp_path, runtime, inputs, nodes=(), outputs=None):
    """Without `outputs`, the graph gives its inputs back."""

    def declared(types):
        return [helper.make_tensor_value_info(name, dtypes.BY_NAME[kind].code, ["n" + name]) for name, kind in types]

    given = [(name, name) for name in inputs]
    graph = helper.make_graph(nodes, "g", declared(given), declared(outputs or given))
    model = helper.make_model(graph, ir_version=13, opset_imports=[helper.make_opsetid("", 25)])
    return run_trial(read_model(save(model, tmp_path / "model.onnx")), Setup(runtime=runtime), Limits(), inputs)


@linux
@pytest.mark.parametrize("backend", ["python", "library"])
@pytest.mark.parametrize("release", ["1.24.4", "1.28.0", "1.32.0"])
def test_every_type_comes_back_as_it_went_in(tmp_path, backend, release):
    lacking = NO_RELEASE_HAS | ({"float8_e8m0fnu"} if release == "1.24.4" else set())
    # The Python binding cannot mix strings with the types that numpy lacks.
    for names in ([name for name in NAMES if name not in (*lacking, "string")], ["string"]):
        inputs = {name: values_of(name) for name in names}
        trial = run(tmp_path, runtime_of(backend, release), inputs)
        assert trial.outcome.ok, trial.outcome.message
        for name, sent in inputs.items():
            assert (trial.outputs[name].dtype, trial.outputs[name].tolist()) == (sent.dtype, sent.tolist()), name


@linux
@pytest.mark.parametrize("backend", ["python", "library"])
@pytest.mark.parametrize("release", ["1.28.0", "1.32.0"])
def test_the_runtime_reads_the_three_renumbered_types_as_we_do(tmp_path, backend, release):
    inputs = {name: values_of(name) for name in ("float8_e8m0fnu", "uint2", "int2")}
    nodes = [helper.make_node("Cast", [name], [f"{name}_wide"], to=onnx.TensorProto.FLOAT) for name in inputs]
    nodes.append(helper.make_node("Cast", ["int2_wide"], ["narrow"], to=onnx.TensorProto.INT2))
    outputs = [*((f"{name}_wide", "float32") for name in inputs), ("narrow", "int2")]
    trial = run(tmp_path, runtime_of(backend, release), inputs, nodes, outputs)
    assert trial.outcome.ok, trial.outcome.message
    for name, sent in inputs.items():
        assert np.array_equal(trial.outputs[f"{name}_wide"], sent.astype(np.float32))
    assert trial.outputs["narrow"].tolist() == inputs["int2"].tolist()


@linux
@pytest.mark.parametrize("backend", ["python", "library"])
@pytest.mark.parametrize("name", sorted(NO_RELEASE_HAS))
def test_a_type_that_the_runtime_lacks_is_an_error(tmp_path, backend, name):
    assert run(tmp_path, runtime_of(backend, "1.32.0"), {name: values_of(name)}).outcome.status == "error"


def test_the_worker_s_table_is_the_model_s():
    for code, element in element_types.TYPES.items():
        theirs = dtypes.BY_ONNX_NAME[element.name]
        assert (theirs.code, theirs.bits) == (code, element.bits)
        assert element_types.from_c(element_types.to_c(code)) == code


def test_an_unknown_type_or_another_size_than_the_runtime_s_is_refused():
    assert element_types.byte_size(onnx.TensorProto.INT2, (3, 3), reported=3) == 3
    with pytest.raises(ElementTypeError, match="takes 3 bytes, not 9"):
        element_types.byte_size(onnx.TensorProto.INT2, (3, 3), reported=9)
    with pytest.raises(ElementTypeError, match="element type 99"):
        element_types.byte_size(99, (8,))
