"""Whole processes, timed turn by turn beside their baseline, since machines are noisy."""

import importlib
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from onnxscope.process.child import Child


@dataclass
class Cost:
    seconds: float
    megabytes: float


@dataclass
class Result:
    """`ours` may be `most` times the baseline or, without a baseline, `most` itself."""

    name: str
    ours: float
    baseline: float | None
    most: float
    unit: str = "s"

    @property
    def met(self):
        return self.ours <= self.most * (self.baseline or 1)

    def __str__(self):
        against = f" / {self.baseline:.4g} = {self.ours / self.baseline:.3f}" if self.baseline else ""
        verdict = "met" if self.met else "MISSED"
        return f"{verdict:7}{self.name}: {self.ours:.4g} {self.unit}{against} (at most {self.most:.3g})"


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def run(command):
    """The cost of a command and what it printed. Its peak is its own: `ru_maxrss` would include ours."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        child = Child([str(word) for word in command], Path(folder, "output"))
        while not child.wait(0.05):
            child.memory.read()
        seconds = time.perf_counter() - start
        output = Path(folder, "output").read_text()
    assert child.exit_status.exit_code == 0, output
    return Cost(seconds, child.memory.peak / 2**20), output


def side_by_side(*commands, rounds=5):
    """The median cost of each command, after a round that warms the caches."""
    costs = [[run(command)[0] for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(statistics.median(cost.seconds for cost in column), statistics.median(cost.megabytes for cost in column))
        for column in zip(*costs, strict=True)
    ]


def median_round(ours, theirs):
    """The pair with the median ratio. The machine's speed drifts, but little between two neighbours."""
    return sorted(zip(ours, theirs, strict=True), key=lambda pair: pair[0] / pair[1])[len(ours) // 2]


def main(package, names):
    """Prints the results of the modules that the command line names, or of all. Exits 1 if a target is missed."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    missed = False
    for name in sys.argv[1:] or names:
        with tempfile.TemporaryDirectory() as home:
            os.environ["ONNXSCOPE_HOME"] = home
            for result in importlib.import_module(f"{package}.{name}").results():
                print(result, flush=True)
                missed |= not result.met
    sys.exit(missed)
