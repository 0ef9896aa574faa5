"""Running onnxscope as its users do."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.support import fork_server

ONNXSCOPE = [sys.executable, "-m", "onnxscope"]


def onnxscope(*arguments, **options):
    """Run a command to its end. With any `options` of `subprocess.run`, it is always started in a new Python."""
    words = list(map(str, arguments))
    if not options and fork_server.can_run(words):
        done = fork_server.run(words, os.environ, Path.cwd())
    else:
        done = subprocess.run([*ONNXSCOPE, *words], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert "error of its own" not in done.stderr
    return done


def as_json(*arguments, status=None):
    done = onnxscope(*arguments, "--json")
    assert done.returncode in ((0, 1) if status is None else (status,)), done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(*arguments):
    done = onnxscope(*arguments)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def workers_of(pid=None):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            if any(word.endswith("boot.py") for word in child.cmdline()):
                found.append(child)
        except (psutil.Error, OSError):
            continue
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
