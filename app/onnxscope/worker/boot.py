"""Starts the worker as a script, under a Python that knows nothing of onnxscope."""

import importlib.util
import os
import sys

SEARCH_PATH_VARIABLE = "ONNXSCOPE_SEARCH_PATH"
"""Folders that replace `sys.path`."""

if __name__ == "__main__":
    if search_path := os.environ.pop(SEARCH_PATH_VARIABLE, None):
        sys.path[:] = search_path.split("\n")
    # Only this folder becomes importable: the packages beside ours must not shadow that Python's own.
    folder = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location("onnxscope_worker", f"{folder}{os.sep}__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    importlib.import_module("onnxscope_worker.serve").serve(sys.argv[1])
