"""Runs `python -m onnxscope` in a fork of a process that has already imported it, which halves a short command.

Each command still has its own process, environment, folder, streams and exit status, and starts real workers.
"""

import atexit
import multiprocessing
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import onnxscope.cli

_IMPORTED_LATE = ["elftools.elf.elffile", "filelock", "jinja2", "numpy.random", "onnx"]


def _read_at_launch(variables):
    return {name: value for name, value in variables.items() if name.startswith(("LD_", "PYTHON", "LC_", "LANG"))}


_LAUNCHED_WITH = _read_at_launch(os.environ)


def can_run(arguments):
    """Whether a fork may stand in for a new Python. It never does for the window, or in a benchmark."""
    if sys.platform != "linux" or "PYTEST_CURRENT_TEST" not in os.environ or "--screenshot" in arguments:
        return False
    return _read_at_launch(os.environ) == _LAUNCHED_WITH


def run(arguments, variables, cwd):
    """Run onnxscope to its end, and return what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, "stdout"), Path(scratch, "stderr")]
        process = _context().Process(target=_main, args=(arguments, dict(variables), cwd, files))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *(file.read_text() for file in files))


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    commands = [module.name for module in pkgutil.walk_packages(onnxscope.cli.__path__, "onnxscope.cli.")]
    context.set_forkserver_preload([__name__, *commands, *_IMPORTED_LATE])
    return context


def _main(arguments, variables, cwd, files):
    for descriptor, file in enumerate(files, 1):
        with file.open("w") as stream:
            os.dup2(stream.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(cwd)
    sys.argv[1:] = arguments
    try:
        runpy.run_module("onnxscope", run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without them.
