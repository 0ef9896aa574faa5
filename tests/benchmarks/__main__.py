"""Measures the speed and memory targets: python -m tests.benchmarks [NAME...]"""

import importlib
import os
import sys
import tempfile

NAMES = ["opening", "running", "comparing", "drawing", "diagnosing", "explaining"]

if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    missed = False
    with tempfile.TemporaryDirectory() as home:
        os.environ["ONNXSCOPE_HOME"] = home
        for name in sys.argv[1:] or NAMES:
            for result in importlib.import_module(f"tests.benchmarks.{name}").results():
                print(result, flush=True)
                missed |= not result.met
    sys.exit(missed)
