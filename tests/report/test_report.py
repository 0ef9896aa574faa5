import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnxscope.base.errors import UserError
from onnxscope.report import archive, history
from onnxscope.report.masking import Masker
from tests.support.crashes import DIVISION_CODE, DIVISION_WORDS, SEGV, SEGV_CODE, SEGV_WORDS
from tests.support.failures import Case
from tests.support.models import CRASHING, DOUBLE, HEALTHY, build, save, with_external_data
from tests.support.processes import as_json, onnxscope, refusal

STORED = Path(__file__).parents[1] / "stored"
PUBLIC = {"report.md", "report.html", "report.json", "repro.py", "onnxruntime.log", "memory.csv"}


@pytest.fixture
def report(tmp_path):
    """Runs a model, and returns the folder of its unpacked report."""

    def make(model, *flags):
        assert onnxscope("run", model, *flags, "--report", tmp_path / "r.zip").returncode < 2
        folder = tmp_path / "unpacked"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.unpack_archive(tmp_path / "r.zip", folder)
        return folder

    return make


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def repro(folder, *arguments):
    return subprocess.run([sys.executable, "-I", "repro.py", *arguments], cwd=folder, capture_output=True, text=True)


def test_what_a_report_holds(report):
    folder = report(CRASHING)
    assert files(folder) == PUBLIC
    record = json.loads((folder / "report.json").read_text())
    assert (record["format_version"], record["outcome"]["signal"]) == (1, SEGV)
    assert record["model_sha256"] == hashlib.sha256(CRASHING.read_bytes()).hexdigest()
    assert record["system"]["cpu_features"]
    for heading in ("Describe the issue", "To reproduce", "OS Version", "Execution Provider"):
        assert f"### {heading}\n" in (folder / "report.md").read_text()
    page = (folder / "report.html").read_text()
    assert "<polyline" in page
    assert "src=" not in page
    assert "href=" not in page
    assert "SkipLayerNormFusion" in (folder / "onnxruntime.log").read_text()[-500:]
    assert repro(folder, CRASHING).returncode == SEGV_CODE


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("split-unnamed-outputs", SEGV_CODE, SEGV_WORDS),
        ("int-div-overflow", DIVISION_CODE, DIVISION_WORDS),
        ("gather-token-out-of-range", 1, "out of data bounds"),
        ("loop-never-ends", 1, "Timeout"),
        ("long-input-square-mask", 1, "Out of memory"),
    ],
)
def test_the_script_fails_the_same_way(report, tmp_path, name, status, words):
    case = Case(name)
    model = case.model(tmp_path)
    done = repro(report(model, *case.flags()), model, *filter(None, [case.inputs()]))
    assert done.returncode == status
    assert words in done.stderr


def test_the_script_keeps_the_setup(report):
    assert repro(report(CRASHING, "--disable-optimizer", "SkipLayerNormFusion"), CRASHING).stdout.endswith("Ran.\n")


def test_private_files_go_in_only_when_asked_for(report, tmp_path):
    model = with_external_data(tmp_path / "source")
    np.savez(tmp_path / "in.npz", x=np.full(1024, 31337.5))
    folder = report(model, "--inputs", tmp_path / "in.npz")
    assert files(folder) == PUBLIC
    assert not any("31337.5" in (folder / name).read_text() for name in PUBLIC)
    assert "give INPUTS.npz" in repro(folder, model).stderr
    folder = report(model, "--inputs", tmp_path / "in.npz", "--include-model", "--include-inputs")
    assert files(folder) - PUBLIC == {"model/model.onnx", "model/weights.bin", "inputs.npz"}
    assert repro(folder, "model/model.onnx", "inputs.npz").returncode == 0


def test_the_user_and_the_environment_stay_private(report, tmp_path, monkeypatch):
    home = tmp_path / "people" / "mirela"
    for name, value in {
        "HOME": home,
        "USERPROFILE": home,
        "LOGNAME": "mirela",
        "ORT_X": home / "x",
        "ORT_TOKEN": "s3cret",
        "A": "s3cret",
    }.items():
        monkeypatch.setenv(name, str(value))
    model = with_external_data(home / "mirela_models", "absent.bin")
    folder = report(model)
    everything = "".join((folder / name).read_text() for name in PUBLIC)
    everything = everything.replace("\\\\", "/")  # Windows's separator, as JSON writes it.
    assert "~/<user>_models/model.onnx" in everything
    assert '"ORT_X": "~/x"' in everything
    assert "mirela" not in everything
    assert "s3cret" not in everything


def test_masking_takes_whole_words_and_any_separator():
    masker = Masker("C:\\Users\\Ann", "Ann", "desk.example.org")
    masked = masker.text("c:/users/ann/a C:\\\\Users\\\\Ann\\\\b planning DESK desk.example.org Ann's")
    assert masked == "~/a ~\\\\b planning <host> <host> <user>'s"


def test_names_stay_text_in_every_file(report, tmp_path):
    name = '<script>"""\n\'); import os; os._exit(7) # | [a](http://b) ```'
    model = onnx.compose.add_prefix(build(DOUBLE), name)
    folder = report(path := save(model, tmp_path / "m.onnx"))
    assert "<script>" not in (folder / "report.html").read_text()
    assert "\\<script\\>" in (folder / "report.md").read_text()
    assert repro(folder, path).returncode == 0


def test_a_report_can_be_exported_later_with_the_hash_of_its_time(tmp_path):
    path = Path(shutil.copy(CRASHING, tmp_path))
    onnxscope("run", path)
    onnxscope("run", HEALTHY)
    path.write_bytes(b"edited")
    assert [entry["status"] for entry in as_json("history")["entries"]] == ["ok", "crash"]
    assert onnxscope("history", "2", "--report", tmp_path / "r.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "r.zip") as zipped:
        assert hashlib.sha256(CRASHING.read_bytes()).hexdigest().encode() in zipped.read("report.md")
    with pytest.raises(UserError, match="has changed"):
        archive.parts(history.recall(history.entries()[1])[0], with_model=True)


def test_the_history_is_bounded_and_successes_do_not_push_out_a_crash(home, monkeypatch):
    onnxscope("run", CRASHING)
    onnxscope("run", HEALTHY)
    monkeypatch.setattr(history, "KEPT_OF_EACH_KIND", 3)
    fine, _ = history.recall(history.entries()[0])
    (home / "history" / "0-junk.json").write_text("{")
    for _ in range(5):
        history.remember(fine, {})
    assert [entry.status for entry in history.entries()] == ["ok", "ok", "ok", "crash"]


def test_a_report_of_format_1_opens_and_exports(home):
    (home / "history").mkdir()
    shutil.copy(STORED / "report-1.json", home / "history")
    report, _ = history.recall(*history.entries())
    assert (report.outcome.failure.signal, report.feeds[0].recipe.shape) == ("SIGSEGV", report.model.inputs[0].shape)
    assert {part.name for part in archive.parts(report)} == PUBLIC


def test_a_report_never_replaces_the_model_or_its_data(tmp_path):
    model = with_external_data(tmp_path)
    assert "being read" in refusal("run", model, "--report", tmp_path / "weights.bin")
    onnxscope("run", model)
    assert "being read" in refusal("history", "1", "--report", tmp_path / "weights.bin")


@pytest.mark.skipif(sys.platform != "linux", reason="others have no such names")
def test_a_file_name_that_is_not_unicode(report, tmp_path):
    folder = report(shutil.copy(HEALTHY, tmp_path / "caf\udce9.onnx"), "--include-model")
    assert json.loads((folder / "report.json").read_text())["model_sha256"]
    assert "model/caf?.onnx" in files(folder)


def test_a_home_that_cannot_be_written_costs_only_the_history(monkeypatch):
    monkeypatch.setenv("ONNXSCOPE_HOME", str(HEALTHY / "home"))
    done = onnxscope("run", HEALTHY)
    assert done.returncode == 0
    assert "not added to the history" in done.stderr
