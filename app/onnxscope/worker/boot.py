"""Starts the worker as a script, under a Python that knows nothing of onnxscope."""

import importlib.machinery
import importlib.util
import os
import sys

if __name__ == "__main__":
    # Only this folder becomes importable: the packages beside ours must not shadow that Python's own.
    folder = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.machinery.ModuleSpec("onnxscope_worker", None, is_package=True)
    spec.submodule_search_locations = [folder]
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("onnxscope_worker.serve").serve(sys.argv[1])
