import json
import os
import shutil
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxscope import api
from onnxscope.base.errors import UserError
from onnxscope.report import opening
from tests.support.crashes import SEGV
from tests.support.failures import FOLDER, Case
from tests.support.models import CRASHING, HEALTHY
from tests.support.processes import as_json, onnxscope, refusal
from tests.support.runtimes import compile_library

STORED = FOLDER.parent / "stored"


@pytest.fixture(scope="module")
def crash_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crash")
    with mock.patch.dict(os.environ, ONNXSCOPE_HOME=str(folder)):
        assert api.run(CRASHING, report=folder / "crash.zip", include_model=True).status == "crash"
    return folder / "crash.zip"


@pytest.fixture
def crash(crash_report, tmp_path):
    return Path(shutil.copy(crash_report, tmp_path))


def edited(path, change=lambda record: None, name="edited.zip", folder="", **files):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_name(name), "w", zipfile.ZIP_DEFLATED) as new:
        record = json.loads(old.read("report.json"))
        change(record)
        contents = {entry: old.read(entry) for entry in old.namelist()} | {"report.json": json.dumps(record)} | files
        for entry, content in contents.items():
            new.writestr(folder + entry, content)
    return path.with_name(name)


def test_a_crash_replays_from_its_own_zip_and_a_flag_cures_it(crash):
    found = as_json("replay", edited(crash, folder="packed again/"), status=1)
    assert (found["status"], found["same"], found["differences"]) == ("crash", True, [])
    assert ("same place" if sys.platform == "linux" else "same thing") in found["verdict"]
    cured = as_json("replay", crash, "--disable-optimizer", "SkipLayerNormFusion", status=0)
    assert (cured["same"], cured["verdict"]) == (False, "It does not happen here.")
    if sys.platform == "linux":  # Hints come from ELF files.
        assert "skip_layer_norm_fusion.cc" in zipfile.ZipFile(crash).read("report.md").decode()


def test_the_model_is_asked_for_and_checked(tmp_path):
    onnxscope("run", CRASHING, "--opt-level", "none", "--report", tmp_path / "r.zip")
    assert "--model" in refusal("replay", tmp_path / "r.zip")
    assert "SHA-256" in refusal("replay", tmp_path / "r.zip", "--model", HEALTHY)
    assert as_json("replay", tmp_path / "r.zip", "--model", CRASHING, status=0)["same"]


def test_supplied_inputs_travel_or_their_absence_is_said(tmp_path):
    case = Case("gather-token-out-of-range")
    model = case.model(tmp_path)
    for name, flags in (("with.zip", ["--include-inputs"]), ("without.zip", [])):
        onnxscope("run", model, "--inputs", case.inputs(), "--report", tmp_path / name, *flags)
    assert as_json("replay", tmp_path / "with.zip", "--model", model, status=1)["same"]
    assert (
        "lacks the reporter's values" in as_json("replay", tmp_path / "without.zip", "--model", model)["differences"][0]
    )
    assert as_json("replay", tmp_path / "without.zip", "--model", model, "--inputs", case.inputs(), status=1)["same"]


def test_generated_inputs_are_made_again_exactly(tmp_path, model_file):
    model = model_file("g (float[n] x) => (float[n] y) { y = Neg (x) }")
    first = as_json("run", model, "--dim", "n=7", "--seed", 5, "--report", tmp_path / "r.zip", "--include-model")
    assert as_json("replay", tmp_path / "r.zip", status=0)["statistics"] == first["statistics"]
    assert as_json("replay", tmp_path / "r.zip", "--dim", "n=3", status=0)["outputs"][0]["shape"] == [3]


def test_nothing_that_a_report_names_is_run_loaded_or_installed(crash, tmp_path):
    marker, python = tmp_path / "ran", tmp_path / "python"
    python.write_text(f"#!/bin/sh\ntouch {marker}\n")
    python.chmod(0o755)
    source = f'#include <stdio.h>\n__attribute__((constructor)) void mark(void) {{ fopen("{marker}", "w"); }}'
    library = str(compile_library(tmp_path / "libonnxruntime.so", source))
    for kind, path in (("python", str(python)), ("library", library), ("bundled", str(python))):

        def change(record, kind=kind, path=path):
            record["setup"]["runtime"] |= {"kind": kind, "path": path, "name": path}
            record["setup"]["custom_op_libraries"] = [library]
            record["setup"]["providers"] = [{"name": "CPUExecutionProvider", "options": {"backend_path": library}}]
            record["outcome"] |= {"runtime_package": "onnxruntime-lookalike", "runtime_version": "1.0.0"}

        hostile = edited(crash, change, **{"repro.py": f"open({str(marker)!r}, 'w')"})
        assert len(as_json("replay", hostile, status=1)["differences"]) == 3
    assert "no official package" in refusal("replay", hostile, "--install")
    assert not marker.exists()
    assert len(as_json("runtimes", "list")["runtimes"]) == 1


def test_a_name_that_leads_out_of_the_zip_is_refused(crash, tmp_path):
    assert "outside its own folder" in refusal("replay", edited(crash, **{"model/../../../escaped": "x"}))
    assert not list(tmp_path.parent.rglob("escaped"))


def test_damaged_newer_and_swelling_reports_are_refused(crash, monkeypatch):
    crash.with_name("cut.zip").write_bytes(crash.read_bytes()[:2000])
    assert "damaged" in refusal("replay", crash.with_name("cut.zip"))
    assert "Upgrade" in refusal("replay", edited(crash, lambda record: record.update(format_version=2)))
    assert "the limit is" in refusal("replay", edited(crash, **{"report.json": " " * (opening.LARGEST_RECORD + 1)}))
    np.savez(crash.with_name("tensors"), x=0)
    assert "no report.json" in refusal("replay", shutil.move(crash.with_name("tensors.npz"), crash.with_name("t.zip")))
    monkeypatch.setattr(opening, "MOST_GROWTH", 10**6)
    with pytest.raises(UserError, match="unpacks to"):
        opening.open_report(edited(crash, padding=bytes(10**7)))


def test_a_report_of_the_first_format_opens():
    assert opening.open_report(STORED / "report-1.json").report.outcome.status == "crash"
    report = opening.open_report(STORED / "report-1-diagnosed.json").report
    assert (report.outcome.failure.signature, len(report.outcome.failure.backtrace)) == ("SIGSEGV-20423c", 3)
    assert report.diagnosis.workarounds[0].setup.disabled_optimizers == ("SkipLayerNormFusion",)


def test_damage_anywhere_in_a_zip_gives_a_report_or_a_refusal(crash):
    whole, damaged = crash.read_bytes(), crash.with_name("damaged.zip")

    @given(st.integers(0, 900), st.binary(min_size=1, max_size=4))
    @settings(max_examples=200, derandomize=True, deadline=None, database=None)
    def check(back, noise):
        at = len(whole) - back - len(noise)
        damaged.write_bytes(whole[:at] + noise + whole[at + len(noise) :])
        try:
            assert opening.open_report(damaged).report.outcome.failure.signal == SEGV
        except UserError as error:
            assert error.advice

    check()


def test_the_table_of_machines_points_out_what_the_failing_ones_share(crash):
    def machine(name, status, cpu, features):
        def change(record):
            record["outcome"] |= {"status": status, "signal": "SIGILL" if status == "crash" else None}
            record["system"] |= {"cpu": cpu, "cpu_features": features.split()}

        return edited(crash, change, f"{name}.zip")

    reports = [
        machine("a", "crash", "Old", "sse4_1 avx"),
        machine("b", "crash", "Older", "sse4_1"),
        machine("c", "ok", "New", "sse4_1 avx avx2"),
    ]
    assert as_json("machines", *reports, status=0)["shared"] == [
        "All 2 failing ones have a CPU without avx2, which every working one has."
    ]
    crash.with_name("phone.txt").write_text("F/libc (812): Fatal signal 4 (SIGILL), code 1, fault addr 0x7f in tid 812")
    assert [row["result"] for row in as_json("machines", reports[2], crash.with_name("phone.txt"))["machines"]] == [
        "loads",
        "SIGILL",
    ]
