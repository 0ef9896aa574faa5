"""A home folder that the release stored opens whole, and reading it changes nothing."""

import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import msgspec
import numpy as np
import pytest

# Only the window reads these two files, and it shows too little of them to check.
from onnxscope.base import settings
from onnxscope.tensors.sources import sets
from tests.released import scenarios

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="recorded on Linux")

HOME = Path(__file__).parent / "home"
HISTORY = dict(zip(("ok", "crash", "error", "diagnosis"), sorted(HOME.glob("history/*"), reverse=True), strict=True))


def read(path):
    return json.loads(path.read_text("utf-8"))


def assert_holds(now, stored, path=""):
    """Every stored value is in `now`, which may have more keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in now, f"{path}.{key}"
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(stored, list):
        assert len(now) == len(stored), path
        for index, value in enumerate(stored):
            assert_holds(now[index], value, f"{path}[{index}]")
    else:
        assert now == stored, path


def as_json(command, folder, status=0):
    done = scenarios.run(f"{command} --json", folder)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Has a copy of the home folder, whose files must be the same bytes after the test."""
    home = shutil.copytree(HOME, tmp_path / "home")
    np.savez(home / "history" / f"{HISTORY['error'].stem}.npz", ids=scenarios.IDS)
    monkeypatch.setenv("ONNXSCOPE_HOME", str(home))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    yield tmp_path
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


def test_the_history_is_listed(folder):
    entries = as_json("history", folder)["entries"]
    for entry, path in zip(entries, HISTORY.values(), strict=True):
        stored = read(path)
        assert (entry["id"], entry["created"], entry["model"]) == (
            path.stem,
            stored["created"],
            stored["model"]["path"],
        )
        assert_holds(entry, {key: stored["outcome"][key] for key in ("status", "headline", "signature")})
    assert [entry["repeats"] for entry in entries] == [1, 2, 1, 2]


@pytest.mark.parametrize(("number", "name"), list(enumerate(HISTORY, 1)))
def test_an_entry_is_shown_and_exported_with_every_stored_value(folder, number, name):
    stored = read(HISTORY[name])
    shown = as_json(f"history {number}", folder)
    assert_holds(shown, stored["outcome"] | {"inputs": stored["feeds"] or [], "dims": stored["sizes"]})

    done = scenarios.run(f"history {number} --report r.zip --include-inputs", folder)
    assert done.returncode == 0, done.stderr
    assert stored["outcome"]["message"] in done.stdout
    with zipfile.ZipFile(folder / "r.zip") as archive:
        assert_holds(json.loads(archive.read("report.json")), stored | {"log": [], "model_location": ""})
        assert archive.read("onnxruntime.log").decode().splitlines() == stored["log"]
        if name == "error":
            assert np.load(io.BytesIO(archive.read("inputs.npz")))["ids"].tolist() == scenarios.IDS


@pytest.mark.parametrize(("number", "model"), [(2, "crashing.onnx"), (3, "lookup.onnx")])
def test_a_failure_is_replayed(folder, number, model):
    scenarios.prepare(folder)
    as_json(f"history {number} --report r.zip --include-inputs", folder)
    replayed = as_json(f"replay r.zip --model {model}", folder, status=1)
    assert (replayed["same"], replayed["status"]) == (True, list(HISTORY)[number - 1])


def test_the_runtimes_are_listed(folder):
    _, managed, own = as_json("runtimes", folder)["runtimes"]
    stored = read(HOME / "runtimes/onnxruntime-1.22.0/runtime.json")
    del stored["format_version"]
    assert_holds(managed, stored | {"path": str(folder / "home/runtimes/onnxruntime-1.22.0/bin/python")})
    assert_holds([own], read(HOME / "runtimes.json")["runtimes"])


def test_the_settings_and_the_remembered_inputs(folder):
    [inputs] = HOME.glob("inputs/*")
    loaded = {HOME / "settings.json": settings.load(), inputs: sets.recall(Path("/srv/models/healthy.onnx"))}
    for path, record in loaded.items():
        assert_holds(json.loads(msgspec.json.encode(record)) | {"format_version": 1}, read(path))
