"""Temporary files. Each process has one folder, which goes away also after a kill."""

import atexit
import os
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from onnxscope.base.errors import file_error

_PREFIX = "onnxscope-scratch-"
_lock = threading.Lock()


def new_folder() -> Path:
    try:
        with _lock:
            root = _root()
        # A system's cleaner may have taken the folder of a window that stood open for days.
        root.mkdir(mode=0o700, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=root))
    except OSError as error:
        raise file_error(error, "a temporary folder", "write") from error


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


@cache
def _root() -> Path:
    import psutil

    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(ValueError):
            if not psutil.pid_exists(int(folder.name.removeprefix(_PREFIX).partition("-")[0])):
                remove(folder)
    root = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{psutil.Process().pid}-"))
    atexit.register(remove, root)
    if os.name == "posix":  # Elsewhere, and after a power cut, the next process sweeps it.
        with suppress(OSError):
            _hire_a_sweeper(root)
    return root


def _hire_a_sweeper(root: Path) -> None:
    """A shell that waits on a pipe from us. If that closes without a word, we were killed."""
    import subprocess

    # Twice, since a worker may still be writing as it dies.
    script = 'exec 3<&0; { read _ <&3 || { rm -rf -- "$1"; sleep 1; rm -rf -- "$1"; }; } &'
    theirs, ours = os.pipe()
    try:
        subprocess.call(
            ["/bin/sh", "-c", script, "sweeper", root],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    finally:
        os.close(theirs)
    atexit.register(_dismiss, ours)


def _dismiss(pipe: int) -> None:
    with suppress(OSError):
        os.write(pipe, b"\n")
