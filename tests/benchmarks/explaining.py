"""Explaining a log of 100 MB: its memory, and its time against a quarter of it."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.measure import Result, python, run
from tests.support.processes import ONNXSCOPE

CRASH = (Path(__file__).parents[1] / "explain" / "logs" / "tombstone.txt").read_text("utf-8")
NOISE = "03-04 10:15:02.118  4101  4177 I onnxruntime: session 139 served a request; no worker was killed\n"
# What fills the log, and how the whole is written.
LOGS = {
    "a logcat": (NOISE, "utf-8"),
    "a logcat in UTF-16": (NOISE, "utf-16"),
    "one single line": (NOISE.replace("\n", " "), "utf-8"),
    "nothing but crashes": (CRASH, "utf-8"),
}
THROUGH_A_PIPE = """
import os, runpy, shutil, sys, threading
def feed(log, pipe):
    with open(log, "rb") as source, open(pipe, "wb") as target:
        shutil.copyfileobj(source, target)
out, into = os.pipe()
os.dup2(out, 0)
threading.Thread(target=feed, args=(sys.argv[1], into)).start()
sys.argv[1:] = ["explain", "-", "--json"]
runpy.run_module("onnxscope", run_name="__main__")
"""


def write(path, filler, encoding, megabytes):
    crash = CRASH if "\n" in filler else CRASH.replace("\n", " ")
    megabyte = filler * (2**20 // (len(filler) * (2 if encoding == "utf-16" else 1)))
    with path.open("w", encoding=encoding) as file:
        for count in range(megabytes):
            file.write(megabyte + crash * (count == megabytes // 2))


def cost(command):
    measured, output = min((run(command) for _ in range(3)), key=lambda result: result[0].seconds)
    assert json.loads(output)["frames"][0]["offset"] == 0x5E1A22
    return measured


def results():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.txt")
        for name, (filler, encoding) in LOGS.items():
            costs = []
            for megabytes in (25, 100):
                write(path, filler, encoding, megabytes)
                costs.append(cost([*ONNXSCOPE, "explain", path, "--json"]))
            quarter, whole = costs
            yield Result(f"explain {name}, 100 MB against 25 MB", whole.seconds, quarter.seconds, 4.4)
            yield Result(f"explain {name}, 100 MB, peak", whole.megabytes, None, 150, "MB")
        write(path, NOISE, "utf-8", 100)
        piped = cost(python(THROUGH_A_PIPE, path))
        yield Result("explain 100 MB from standard input, peak", piped.megabytes, None, 150, "MB")
