"""Which Python runs our children, and how a Python is started."""

import os
import re
import site
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from onnxscope.base.files import PACKAGE
from onnxscope.worker.release import pythonpath, release_on

IS_BUNDLE: bool = getattr(sys, "frozen", False)


def own_python() -> str:
    """What takes Python's arguments and has our packages. In a bundle, that is its console program."""
    running = Path(sys.executable)
    if IS_BUNDLE:
        return str(running.with_stem("onnxscope"))
    # The window may have been started by pythonw.exe. Both ways in must name the same runtime.
    console = running.with_name("python.exe")
    return str(console) if running.name.lower() == "pythonw.exe" and console.exists() else sys.executable


@cache
def own_search_path() -> tuple[str, ...]:
    """Our `sys.path`, in an order that finds the ONNX Runtime which was installed with onnxscope.

    The current folder and that of the running script are left out. PYTHONPATH comes last, unless only it has one.
    """
    entries = [os.path.realpath(entry) for entry in sys.path]
    started_in = (os.path.realpath(os.curdir), os.path.realpath(Path(sys.argv[0] if sys.argv else "").parent))
    if not sys.flags.safe_path and (first := next((entry for entry in entries if entry in started_in), None)):
        entries.remove(first)
    added = pythonpath() - {os.path.realpath(folder) for folder in [str(PACKAGE.parent), *site.getsitepackages()]}
    own = [entry for entry in entries if entry not in added]
    if not added or release_on(own) is None:
        return tuple(entries)
    return (*own, *(entry for entry in entries if entry in added))


def without_launcher(command: Sequence[str], variables: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """On Windows an environment's python.exe only starts the real one, which is the one to measure and watch."""
    real = _behind_launcher(Path(command[0])) if os.name == "nt" else None
    if real is None:
        return list(command), dict(variables)
    # What the launcher itself sets, so that Python finds the environment.
    return [str(real), *command[1:]], {**variables, "__PYVENV_LAUNCHER__": command[0]}


def _behind_launcher(program: Path) -> Path | None:
    if program.name.lower() not in ("python.exe", "pythonw.exe"):
        return None
    try:
        settings = (program.parent.parent / "pyvenv.cfg").read_text("utf-8")
    except (OSError, UnicodeDecodeError):
        return None
    home = re.search(r"^home\s*=\s*(.+?)\s*$", settings, re.MULTILINE)
    return real if home and os.path.isfile(real := Path(home[1], "python.exe")) else None  # noqa: PTH113 (never raises)
