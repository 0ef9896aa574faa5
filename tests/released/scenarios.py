"""Command lines whose output is held against the release's, and how that output is described."""

import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx.parser

from tests.support import fork_server
from tests.support.processes import ONNXSCOPE

ROOT = Path(__file__).parents[2]
MODELS = {
    "lookup.onnx": "g (int64[n] ids) => (float[n] y) <float[3] table = {1, 2, 3}> { [pick] y = Gather (table, ids) }",
    "endless.onnx": """g (float x) => (float y) <bool yes = {1}> { y = Loop ("", yes, x) <body = b
        (int64 i, bool go, float v) => (bool on, float w) { on = Identity (go) w = Neg (v) }> }""",
    "rounding.onnx": """g (float[99] a, float[99] b) => (float[99] y) <float one = {1}> {
        [invert] r = Div (one, a) [scale] y = Mul (r, b) }""",
    "unknown.onnx": "g (float[2] x) => (float[2] y) { [odd] y = NoSuchOperator (x) }",
}
IDS = [0, 7]  # Out of the range of lookup.onnx.

_CRASH = "run crashing.onnx --report crash.zip"
_ERROR = "run lookup.onnx --inputs ids.npz --report error.zip --include-model --include-inputs"
# The last command of each is the one described. The others prepare for it.
SCENARIOS = {
    "inspect": ["inspect healthy.onnx"],
    "inspect with findings": ["inspect unknown.onnx --check"],
    "run ok": ["run healthy.onnx --repeat 3 --profile --tensor block --dim batch=2"],
    "run load-only": ["run healthy.onnx --load-only"],
    "run crash": [_CRASH],
    "run error": [_ERROR],
    "run timeout": ["run endless.onnx --timeout 3"],
    "run provider_unused": ["run healthy.onnx --provider cuda --provider cpu --provider-option cuda:device_id=0"],
    "run data set": ["run lookup.onnx --inputs test_data_set_0"],
    "compare on a CPU alone": ["compare lookup.onnx --repeat 2 --export table.csv"],
    "compare setups": [
        "compare healthy.onnx --repeat 2 --profile --export table.json --setup runtime=bundled,provider=cpu "
        "--setup opt-level=basic,threads=1,disable-optimizer=ConstantFolding+NchwcTransformer "
        "--setup opt_level=none,provider=cuda+cpu,cuda.device_id=0"
    ],
    "compare with a difference": [
        "compare rounding.onnx --repeat 2 --rtol 0 --atol 0 --setup opt-level=none --setup opt-level=all"
    ],
    "diagnose ok": ["diagnose lookup.onnx"],
    "diagnose crash": ["diagnose crashing.onnx --out found --report found.zip --include-minimal"],
    "explain": ["explain tombstone.txt --model healthy.onnx --out rewrites"],
    "explain an exit code": ["explain 139"],
    "replay": [_ERROR, "replay error.zip"],
    "machines": [_CRASH, "machines crash.zip tombstone.txt"],
    "graph": ["graph healthy.onnx --out graph.svg"],
    "cut": ["cut healthy.onnx --node /block/* --out part.onnx"],
    "providers": ["providers"],
    "runtimes add": ["runtimes add {python}"],
    "runtimes remove": ["runtimes add {python}", "runtimes remove {python}"],
    "history": [_ERROR, "history"],
    "desktop add": ["desktop add"],
    "desktop remove": ["desktop add", "desktop remove"],
}
# Keys whose values scripts compare. Of the others, such as sentences, times and paths, only the type is held.
STABLE = {
    *("exit_status", "format_version", "columns", "files", "status", "stage", "phase", "signal", "exit_code"),
    *("optimizer", "optimizers", "op_type", "dtype", "shape", "step", "effect", "severity", "code", "kind", "same"),
    *("matches", "baseline", "provider", "opt_level", "threads", "disabled_optimizers", "language", "confidence"),
    *("node", "nodes", "layout", "failed", "node_count", "parameter_count", "boxes", "repeats", "fault_meaning"),
}
# What these hold depends on the machine.
UNSTABLE = {"profile", "system", "timeline", "snippets"}
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def prepare(folder):
    """Write every file that the scenarios name."""
    shutil.copy(ROOT / "resources/samples/healthy.onnx", folder)
    shutil.copy(ROOT / "resources/samples/crashes-on-load.onnx", folder / "crashing.onnx")
    shutil.copy(ROOT / "tests/explain/logs/tombstone.txt", folder)
    for name, graph in MODELS.items():
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), folder / name)
    np.savez(folder / "ids.npz", ids=IDS)
    (folder / "test_data_set_0").mkdir()
    for name, values in (("input_0", np.int64([1])), ("output_0", np.float32([5]))):
        onnx.save_tensor(onnx.numpy_helper.from_array(values), folder / "test_data_set_0" / f"{name}.pb")


def run(command, folder):
    """Run onnxscope in `folder`, with `folder`/home as its home folder."""
    own = {"ONNXSCOPE_HOME": "home", "XDG_DATA_HOME": "share", "XDG_CONFIG_HOME": "config"}
    variables = os.environ | {name: str(folder / place) for name, place in own.items()}
    words = shlex.split(command.format(python=shlex.quote(sys.executable)))
    if fork_server.can_run(words):
        return fork_server.run(words, variables, folder)
    return subprocess.run([*ONNXSCOPE, *words], cwd=folder, env=variables, capture_output=True, text=True)


def observe(name, folder):
    """Run a scenario, and return its exit status, what it printed and what it exported."""
    prepare(folder)
    *preparations, command = SCENARIOS[name]
    for preparation in preparations:
        run(preparation, folder)
    done = run(f"{command} --json", folder)
    assert done.stdout, done.stderr
    seen = {"exit_status": done.returncode, "json": json.loads(done.stdout)}
    if name == "compare on a CPU alone":
        del seen["json"]["results"][1:]  # More rows may follow.
        with (folder / "table.csv").open() as file:
            seen["csv"] = {"columns": next(csv.reader(file))}
    if "table.json" in command:
        seen["export"] = json.loads((folder / "table.json").read_text())
    if "--report" in command:
        with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
            seen["zip"] = {"files": sorted(archive.namelist())}
            seen["report"] = json.loads(archive.read("report.json"))
        seen["report"]["system"]["environment"].clear()
    return seen


def walk(value, path=""):
    """Yield every value within `value`, each with a path such as `json.outputs[].name`."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, f"{path}.{key}".removeprefix("."))
    elif isinstance(value, list):
        for item in value:
            yield from walk(item, f"{path}[]")


def describe(seen):
    """For each path, the list of its values if they are stable, or else the name of its JSON type."""
    found = defaultdict(list)
    for path, value in walk(seen):
        found[path].append(value)
    description = {}
    for path, values in found.items():
        keys = path.replace("[]", "").split(".")
        types = sorted({_TYPES[type(value)] for value in values if value is not None})
        if keys[-1] in STABLE and UNSTABLE.isdisjoint(keys) and not {"object", "array"} & set(types):
            description[path] = values
        else:
            description[path] = " or ".join(types) or "null"
    return description
