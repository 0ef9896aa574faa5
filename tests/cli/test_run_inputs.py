import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnx import numpy_helper

from tests.support.models import DOUBLE
from tests.support.processes import as_json, refusal

TWO = "g (float[n] a, float[n] b) => (float[n] total, float[n] file) { total = Add (a, b) file = Div (a, b) }"


@pytest.fixture
def outputs(tmp_path):
    def run(model, *flags):
        as_json("run", model, *flags, "--save-outputs", tmp_path / "out.npz", status=0)
        return {name: array.tolist() for name, array in np.load(tmp_path / "out.npz").items()}

    return run


def test_literals_generators_and_dimensions(model_file, outputs):
    path = model_file(TWO)
    assert outputs(path, "--input", "a=[2, 4]", "--input", "b=constant(2)") == {"total": [4, 6], "file": [1, 2]}
    assert outputs(path, "--input", "a=range", "b=ones", "--dim", "n=3")["total"] == [1, 2, 3]
    assert outputs(path, "--dim", "n=0") == {"total": [], "file": []}
    assert outputs(path, "--seed", "5") == outputs(path, "--seed", "5") != outputs(path)


def test_the_output_of_one_model_feeds_another(model_file, outputs, tmp_path):
    outputs(model_file(TWO), "--input", "a=1 2", "b=3 4")
    first = shutil.copy(tmp_path / "out.npz", tmp_path / "first.npz")
    assert outputs(model_file(DOUBLE), "--input", f"x={first}:total") == {"y": [8, 12]}


def test_nan_and_infinity_are_flagged(model_file):
    outcome = as_json("run", model_file(TWO), "--input", "a=[0, 1]", "b=zeros", "--repeat", "20", status=0)
    assert "'file' (1 NaN, 1 infinite)" in outcome["message"]
    assert len(outcome["run_seconds"]) == outcome["latency_ms"]["runs"] == 20


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input", "c=1"], "Its inputs are 'a' and 'b'"),
        (["--input", "a"], "NAME=FILE"),
        (["--input", "a=absent.npy"], "no such file"),
        (["--input", "a=[[1]]"], "rank 1, not 2"),
        (["--input", "a=[1]", "--dim", "n=2"], "set to 2"),
        (["--dim", "m=2"], "dynamic dimensions are 'n'"),
        (["--dim", "n=999999999999"], "too large to generate"),
        (["--save-outputs", "o.npy"], "Pick one with --output"),
    ],
)
def test_what_does_not_fit_is_status_2(model_file, flags, words):
    assert words in refusal("run", model_file(TWO), *flags)


def test_what_fits_and_is_rejected_is_status_1(model_file):
    outcome = as_json("run", model_file(TWO), "--input", "a=[1, 2]", "b=[1, 2, 3]", status=1)
    assert "Input 'a' has n = 2, and 'b' has 3" in outcome["message"]


def test_a_data_set_s_expected_outputs_are_checked(model_file, tmp_path):
    folder = tmp_path / "test_data_set_0"
    folder.mkdir()
    for expected, status in ((2, 0), (3, 1)):
        for name, value in (("input_0", 1), ("output_0", expected)):
            (folder / f"{name}.pb").write_bytes(numpy_helper.from_array(np.float32([value])).SerializeToString())
        [check] = as_json("run", model_file(DOUBLE), "--inputs", folder, status=status)["expected"]
        assert (check["matches"], check["max_abs_diff"]) == (not status, status)


@pytest.mark.parametrize(
    ("kind", "literal", "expected"),
    [
        ("string[2]", '["é", "a b"]', {"y": ["é", "a b"]}),
        ("bool[2]", "[true, false]", {"y": [True, False]}),
        ("float16", "0.5", {"y": 0.5}),
        ("bfloat16[2]", "[1.5, -256]", {"y": [1.5, -256]}),
        ("float8e4m3fn[2]", "[0.5, 448]", {"y": [0.5, 448]}),
        ("seq(int64[?])", "[[1], [2, 3]]", {"y/0": [1], "y/1": [2, 3]}),
        ("optional(float[1])", "[7]", {"y": [7]}),
        ("optional(float[1])", "none", {}),
    ],
)
def test_every_kind_of_value_goes_in_and_comes_back(model_file, outputs, tmp_path, kind, literal, expected):
    path = model_file(f"g ({kind} x) => ({kind} y) {{ y = Identity (x) }}", opset=21, ir=10)
    assert outputs(path, "--input", f"x={literal}") == expected
    assert_runs_by_itself_and_in_its_script(path, tmp_path)


def test_int4(model_file, outputs, tmp_path):
    graph = "g (int4[3] x) => (int4[3] y) { f = DequantizeLinear (x, s) y = QuantizeLinear <output_dtype = 22> (f, s) }"
    path = model_file(graph, opset=21, ir=10, weights={"s": np.float32(1)})
    assert outputs(path, "--input", "x=[-8, 0, 7]") == {"y": [-8, 0, 7]}
    assert_runs_by_itself_and_in_its_script(path, tmp_path)


def test_maps(model_file, outputs, tmp_path):
    graph = """g (map(string, float) x) => (seq(map(int64, float)) y) {
        v = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [5, 6]> (v) }"""
    path = model_file(graph, imports=', "ai.onnx.ml" : 1')
    assert outputs(path, "--input", 'x={"b": 2}') == {"y/0/keys": [5, 6], "y/0/values": [0, 2]}
    assert_runs_by_itself_and_in_its_script(path, tmp_path)


def assert_runs_by_itself_and_in_its_script(path, folder):
    as_json("run", path, "--report", folder / "r.zip", status=0)
    shutil.unpack_archive(folder / "r.zip", folder)
    done = subprocess.run([sys.executable, folder / "repro.py", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_report_s_script_makes_the_same_inputs(model_file, outputs, tmp_path):
    path = model_file(TWO)
    total = outputs(path, "--seed", "3", "--input", "b=normal(5, 2)", "--report", tmp_path / "r.zip")["total"]
    shutil.unpack_archive(tmp_path / "r.zip", tmp_path)
    code = "import runpy; i = runpy.run_path('repro.py')['make_inputs'](None, None); print((i['a'] + i['b']).tolist())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == str(total)
