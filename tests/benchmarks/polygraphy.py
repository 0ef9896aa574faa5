"""Beside Polygraphy. Needs `pip install polygraphy`."""

import subprocess
import sysconfig
from pathlib import Path

from tests.benchmarks.measure import Result, side_by_side
from tests.support.downloads import real_model
from tests.support.models import CRASHING
from tests.support.processes import ONNXSCOPE

POLYGRAPHY = Path(sysconfig.get_path("scripts"), "polygraphy")


def results():
    kokoro, minilm = real_model("kokoro"), real_model("minilm")
    ours, theirs = side_by_side([*ONNXSCOPE, "inspect", kokoro], [POLYGRAPHY, "inspect", "model", kokoro])
    yield Result("inspect, Kokoro, against Polygraphy", ours.seconds, theirs.seconds, 1)
    yield Result("inspect, Kokoro, against Polygraphy", ours.megabytes, theirs.megabytes, 1, "MB")
    ours, theirs = side_by_side([*ONNXSCOPE, "run", minilm], [POLYGRAPHY, "run", minilm, "--onnxrt"], rounds=9)
    print(f"run, MiniLM: {ours.seconds:.2f} s, and {theirs.seconds:.2f} s in Polygraphy, which starts no worker.")
    for name, command in (("onnxscope", [*ONNXSCOPE, "run"]), ("Polygraphy", [POLYGRAPHY, "run", "--onnxrt", "--"])):
        done = subprocess.run([*command, CRASHING], capture_output=True)
        print(f"On a model that crashes, {name} ends with the status {done.returncode}.")
