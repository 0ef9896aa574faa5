"""Diagnose on every recorded failure and its twin. It takes many minutes, so it is run only by name."""

import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

from tests.benchmarks.measure import Result
from tests.support.failures import CASES
from tests.support.processes import onnxscope
from tests.support.runtimes import python_of

PLAIN = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.enable_profiling = "profile" in sys.argv[3]
session = onnxruntime.InferenceSession(
    sys.argv[1], options, providers=["CPUExecutionProvider"], disabled_optimizers=sys.argv[4:] or None
)
session.run(None, dict(numpy.load(sys.argv[2])))
"""


def diagnose(case, folder, *, twin=False):
    flags = [
        "--runtime",
        python_of(case.recorded["runtime"]),
        *case.flags(twin=twin),
        "--out",
        folder / f"{case.name}-{twin}",
    ]
    return json.loads(onnxscope("diagnose", case.model(folder, twin=twin), *flags, "--json").stdout)


def plain(case, model, inputs, folder):
    """The exit code of plain onnxruntime, and its time."""
    needs, start = case.recorded["needs"], time.perf_counter()
    command = [python_of(case.recorded["runtime"]), "-c", PLAIN, model, inputs, str(needs), *needs.get("disable", ())]
    return subprocess.run(command, capture_output=True, cwd=folder).returncode, time.perf_counter() - start


def mistakes(case, found, folder):
    recorded, wrong = case.recorded, []
    if found["status"] != recorded["status"]:
        wrong.append(f"status {found['status']}")
    if recorded["optimizers"] and not set(found["optimizers"]) & set(recorded["optimizers"]):
        wrong.append(f"optimizers {found['optimizers']}")
    if recorded["nodes"] and not set(found["nodes"]) & set(recorded["nodes"]):
        wrong.append(f"nodes {found['nodes']}")
    if len(set(found["nodes"]) - set(recorded["nodes"])) > 3:
        wrong.append(f"too many nodes {found['nodes']}")
    if recorded["status"] == "crash":
        minimal = found["minimal_model"]
        if not minimal or len(onnx.load(minimal).graph.node) > len(recorded["nodes"]) + 3:
            wrong.append("no small minimal model")
        elif plain(case, minimal, found["minimal_inputs"], folder)[0] >= 0:
            wrong.append("the minimal model does not crash")
    return wrong


def results():
    folder = Path(os.environ["ONNXSCOPE_HOME"])

    def score(case):
        start = time.perf_counter()
        found = diagnose(case, folder)
        seconds, wrong = time.perf_counter() - start, mistakes(case, found, folder)
        wrong += ["the twin is not ok"] * (diagnose(case, folder, twin=True)["status"] != "ok")
        print(f"{case.name} ({seconds:.0f} s) {wrong or ''} {found['summary']}", flush=True)
        return found, wrong, seconds

    with ThreadPoolExecutor(2) as pool:
        scores = dict(zip(CASES, pool.map(score, CASES), strict=True))
    yield Result("cases with a mistake", sum(bool(wrong) for _, wrong, _ in scores.values()), None, 0, "")
    # The other crashes are of a bad value or rank, which must not be repaired.
    invalid = ("batchnorm-rank1", "int-div", "reduce-scalar", "rotary")
    valid = [
        found
        for case, (found, _, _) in scores.items()
        if case.recorded["status"] == "crash" and not case.name.startswith(invalid)
    ]
    yield Result(
        "valid crashes left unrepaired", sum(not found["repaired_model"] for found in valid), len(valid), 1 / 3, ""
    )
    for case in (case for case in CASES if "buried" in case.name):
        start = time.perf_counter()
        found = diagnose(case, folder)
        seconds, inputs = time.perf_counter() - start, case.inputs() or found["minimal_inputs"]
        bare = statistics.median(plain(case, case.model(folder), inputs, folder)[1] for _ in range(7))
        yield Result(f"{case.name}, against a bare process", seconds, bare, 150)
