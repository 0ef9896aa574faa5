"""Which Python runs our children, and how a Python is started."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

IS_BUNDLE: bool = getattr(sys, "frozen", False)


def own_python() -> str:
    """What takes Python's arguments and has our packages. In a bundle, that is its console program."""
    running = Path(sys.executable)
    if IS_BUNDLE:
        return str(running.with_stem("onnxscope"))
    # The window may have been started by pythonw.exe. Both ways in must name the same runtime.
    console = running.with_name("python.exe")
    return str(console) if running.name.lower() == "pythonw.exe" and console.exists() else sys.executable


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
