import inspect
import subprocess
import sys
import typing
import zipfile

import numpy as np
import pytest

from onnxscope import api
from onnxscope.base.units import format_size
from onnxscope.cli import arguments
from onnxscope.trial.timing import memory_trend
from tests.support.crashes import SEGV
from tests.support.models import CRASHING, DOUBLE, HEALTHY
from tests.support.processes import as_json


def test_arrays_go_in_and_come_out(model_file):
    result = api.run(model_file(DOUBLE), inputs={"x": np.arange(3, dtype=np.float32)}, opt_level="basic", timeout=60)
    assert (result.status, result.signal, result.cause, result.target.name) == ("ok", None, None, "local")
    result.tensors["y"] += 1
    assert type(result.tensors["y"]) is np.ndarray
    assert result.tensors["y"].tolist() == [1, 3, 5]


def test_lists_generators_and_dimensions(model_file):
    model = model_file("g (int64[n] ids, float[n] x) => (float[n] y) { c = Cast <to = 1> (ids) y = Add (c, x) }")
    assert api.run(model, input={"ids": [1, 2], "x": "constant(1)"}).tensors["y"].tolist() == [2, 3]
    assert api.run(model, dim={"n": 7}).tensors["y"].shape == (7,)


def test_a_crash_is_a_result_with_a_report_and_a_place_in_the_history(tmp_path):
    result = api.run(CRASHING, report=tmp_path / "r.zip", include_model=True)
    assert (result.ok, result.signal, result.tensors) == (False, SEGV, {})
    assert (result.cause.kind, result.cause.optimizer) == ("optimizer_crash", "SkipLayerNormFusion")
    assert "report.md" in zipfile.ZipFile(tmp_path / "r.zip").namelist()
    assert [entry.status for entry in api.history().entries] == ["crash"]
    assert api.history(1).cause == result.cause
    assert api.replay(tmp_path / "r.zip").same
    assert [row.failed for row in api.machines([tmp_path / "r.zip"]).machines] == [True]
    assert all(hasattr(result, key) for key in as_json("history", "1"))


def test_one_provider_is_compared_with_itself_unoptimized():
    result = api.compare(HEALTHY, repeat=2)
    assert [(row.setup["opt_level"], row.matches) for row in result.results] == [("all", True), ("none", True)]
    assert result.ok


def test_the_row_that_nobody_asked_for_does_not_decide_the_verdict():
    result = api.compare(HEALTHY, repeat=2, rtol=0, atol=0, no_divergence=True)
    assert ([row.matches for row in result.results], result.ok) == ([True, False], True)
    setups = [{"opt_level": "all"}, "opt-level=none"]
    assert not api.compare(HEALTHY, setup=setups, repeat=2, rtol=0, atol=0, no_divergence=True).ok


def test_compare_tells_what_it_assumed_about_a_table(model_file, tmp_path):
    (tmp_path / "ids.csv").write_text("0,1,2\n5,6,7\n")
    model, lines = model_file("g (int64[n, 3] x) => (int64[n, 3] y) { y = Neg (x) }"), []
    api.compare(model, setup="threads=1", repeat=2, input={"x": tmp_path / "ids.csv"}, progress=lines.append)
    assert "--header" in lines[0]


def test_a_set_is_several_values():
    assert api.run(CRASHING, disable_optimizer={"SkipLayerNormFusion"}, load_only=True).ok


def test_a_file_that_cannot_be_written_does_not_cost_the_verdict(tmp_path):
    lines = []
    with pytest.raises(api.UserError):
        api.run(HEALTHY, dim={"batch": 20}, save_outputs=tmp_path / "o.wav", progress=lines.append)
    assert "ran it in" in lines[-1]


def test_the_jobs_that_need_no_worker(tmp_path):
    assert api.inspect(HEALTHY).inputs[0].name == "image"
    assert api.explain("exit code 139").signal == "SIGSEGV"
    assert api.graph(HEALTHY, out=tmp_path / "g.svg").boxes > 3
    assert api.runtimes().runtimes[0].name == "bundled"


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"opt_levl": "none"}, "Did you mean opt_level"),
        ({"timeout": 0}, "above 0"),
        ({"repeat": 1.5}, "whole number"),
        ({"memory_limit": "lots"}, "not a size"),
        ({"image_fit": "squash"}, "squash"),
        ({"inputs": np.ones(3)}, "neither a mapping nor a file"),
        ({"inputs": {"z": np.ones(3)}}, "does not exist"),
        ({"inputs": {"x": [[1], [2, 3]]}}, "not an array"),
        ({"inputs": {"x": np.ones((2, 2))}}, "'x'"),
        ({"include_model": True}, "go with --report"),
    ],
)
def test_wrong_usage_raises(model_file, keywords, words):
    with pytest.raises(api.UserError, match=words):
        api.run(model_file(DOUBLE), **keywords)


@pytest.mark.parametrize("name", sorted(set(arguments.SUBCOMMANDS) - {"desktop"}))
def test_each_flag_is_a_keyword_of_the_function_of_the_same_name(name):
    parameters = dict(inspect.signature(getattr(api, name)).parameters)
    if group := parameters.pop("keywords", None):
        parameters |= typing.get_args(group.annotation)[0].__annotations__
    flags = {action.dest for action in arguments.subcommand_parser(name)._actions}
    assert flags - {"help", "json", "language"} <= set(parameters)


def test_neither_qt_nor_onnxruntime_is_imported():
    code = (
        "import sys; from onnxscope import api; [getattr(api, name) for name in api.__all__]; "
        "assert api.run(sys.argv[1]).ok; print({'PySide6', 'pyqtgraph', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, HEALTHY], text=True).strip() == "set()"


def test_a_row_and_its_verdict_give_one_peak():
    [row] = api.compare(HEALTHY, setup="threads=1", repeat=20).results
    assert f"peaked at {format_size(row.outcome.peak_memory_bytes)}." in row.outcome.message


def test_a_series_on_one_input_makes_no_claim_about_leaks():
    assert memory_trend([50 << 20] * 30, 2000) == "Memory levelled off with these inputs, at 50 MB."
