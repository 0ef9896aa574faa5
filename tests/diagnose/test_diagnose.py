"""A few faults of each kind. The scorecard in `tests/benchmarks` has all of the recorded ones."""

import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import onnx

from onnxscope.diagnose import draft
from onnxscope.diagnose.detective import Brief, Detective
from onnxscope.diagnose.releases import boundary
from onnxscope.model.read import read_model
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request
from onnxscope.trial.session import Session
from onnxscope.trial.setup import Limits, Setup
from tests.support.failures import Case
from tests.support.models import CRASHING, HEALTHY
from tests.support.processes import as_json
from tests.support.runtimes import compile_library, python_of

# Kills every second process that registers it.
EVERY_OTHER_TIME = """
#include <stdio.h>
#include <stdlib.h>
void *RegisterCustomOps(void *options, void *api) {
    if (remove(getenv("MARKER")) == 0) return 0;
    fclose(fopen(getenv("MARKER"), "w"));
    abort();
}
"""


def diagnose(name, folder, status=1):
    case = Case(name)
    flags = ("--runtime", python_of(case.recorded["runtime"]), *case.flags(), "--out", folder / "out")
    return as_json("diagnose", case.model(folder), *flags, status=status)


def test_a_crash_is_pinned_shrunk_anonymized_repaired_and_reported(tmp_path):
    """On ONNX Runtime 1.32."""
    before, report = CRASHING.read_bytes(), ("--report", tmp_path / "r.zip", "--include-minimal")
    found = as_json("diagnose", CRASHING, "--out", tmp_path, *report, status=1)
    assert (found["status"], found["optimizers"]) == ("crash", ["SkipLayerNormFusion"])
    assert "/norm/LayerNormalization" in found["nodes"]
    assert len(onnx.load(found["minimal_model"]).graph.node) <= 2
    load = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
    for key in ("minimal_model", "anonymized_model"):
        onnx.checker.check_model(found[key])
        assert subprocess.run([sys.executable, "-c", load, found[key]]).returncode < 0
    assert b"norm_scale" not in Path(found["anonymized_model"]).read_bytes()
    assert as_json("run", found["repaired_model"])["status"] == "ok"
    with zipfile.ZipFile(tmp_path / "r.zip") as zipped:
        assert "anonymized.onnx" in zipped.namelist()
        assert b"Every trial" in zipped.read("report.md")
    assert CRASHING.read_bytes() == before


def test_a_wrong_result_names_the_rule_inside_a_pass_and_every_cure(tmp_path):
    found = diagnose("gemm-identity-transpose", tmp_path)
    assert (found["status"], set(found["optimizers"])) == ("wrong_result", {"GemmTransposeFusion", "MatMulAddFusion"})


def test_a_bad_value_is_named_and_never_repaired(tmp_path):
    found = diagnose("int-div-overflow", tmp_path)
    assert ("holding -2147483648" in found["summary"], found["nodes"], found["repaired_model"]) == (
        True,
        ["divide"],
        None,
    )


def test_healthy_and_random_models_get_no_invented_cause(tmp_path, model_file):
    noisy = model_file("g (float[9] x) => (float[9] y) { noise = RandomNormalLike (x) y = Add (x, noise) }")
    for model in (HEALTHY, noisy):
        found = as_json("diagnose", model, "--out", tmp_path / "out", status=0)
        assert (found["status"], found["optimizers"], found["nodes"], found["minimal_model"]) == ("ok", [], [], None)
    assert not (tmp_path / "out").exists()


def test_a_fault_that_comes_and_goes_gets_its_rate_and_no_culprit(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKER", str(tmp_path / "marker"))
    library = compile_library(tmp_path / "libops.so", EVERY_OTHER_TIME)
    found = as_json("diagnose", HEALTHY, "--custom-ops", library, "--out", tmp_path, status=1)
    assert (found["failure_rate"], found["nodes"]) == ([4, 8], [])


def test_stop_gives_the_best_answer_so_far(tmp_path):
    stop = threading.Event()
    plan = Plan(Planner(read_model(CRASHING)), Request())
    found = Detective(
        plan, Brief(Setup(), Limits(), tmp_path), stop, lambda so_far: so_far.optimizers and stop.set()
    ).diagnose()
    assert "crashes (SIGSEGV) in SkipLayerNormFusion" in found.summary
    assert "cut short" in found.unknowns[0]


def test_a_large_draft_reads_its_weights_from_the_user_s_file(monkeypatch):
    monkeypatch.setattr(draft, "_COPY_UP_TO", 0)
    drafts, results = draft.Drafts(read_model(HEALTHY)), []
    loadable = drafts.loadable(drafts.original())
    assert loadable.binary.stat().st_size < HEALTHY.stat().st_size / 4
    for model in (drafts.model, loadable):
        with Session(model) as session:
            session.load()
            session.run({"image": np.ones((1, 3, 64, 64), np.float32)})
            results.append(session.outputs["probabilities"])
    np.testing.assert_allclose(*results)


def test_the_release_where_a_fault_ends_is_found_in_few_steps():
    tried = []
    assert boundary(list("abcdefghi"), lambda name: tried.append(name) or name >= "f") == "f"
    assert len(tried) <= 4
    assert boundary(list("abc"), lambda _: False) is None
