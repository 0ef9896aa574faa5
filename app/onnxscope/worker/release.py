"""Which release of ONNX Runtime a folder holds, read as text, and whether it is the one that was asked for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple


class Release(NamedTuple):
    """The version is None if it cannot be read."""

    package: str
    version: str | None

    def __str__(self) -> str:
        return f"{self.package} {self.version or ''}".strip()

    def matches(self, other: Release) -> bool:
        """A wheel's version may go on where the runtime's own ends, as in 1.22.2.post3."""
        if self.package != other.package:
            return False
        if not (self.version and other.version):
            return True
        return re.findall(r"\d+", self.version)[:3] == re.findall(r"\d+", other.version)[:3]


class WrongRuntimeError(Exception):
    """Python imported another ONNX Runtime than the one that was asked for. `details` are the fields of the cause."""

    def __init__(self, asked_for: Release, found: Release, folder: Path) -> None:
        super().__init__(f"{found} was imported in place of {asked_for}")
        self.details = {"asked_for": str(asked_for), "found": str(found), "folder": str(folder)}
        if os.path.realpath(folder.parent) in pythonpath():
            self.details["variable"] = "PYTHONPATH"


def pythonpath() -> set[str]:
    """The folders of PYTHONPATH. An empty entry is the current folder."""
    written = os.environ.get("PYTHONPATH")
    return {os.path.realpath(entry) for entry in written.split(os.pathsep)} if written else set()


def release_on(search_path: Sequence[str]) -> Release | None:
    """What `import onnxruntime` would find in these folders."""
    spec = PathFinder.find_spec("onnxruntime", list(search_path))
    return release_in(Path(spec.origin).parent) if spec and spec.origin else None


def release_in(folder: Path) -> Release:
    """`folder` is that of the `onnxruntime` package."""
    build = _text(folder / "capi" / "build_and_package_info.py")
    version = _assigned("__version__", build) or _assigned("__version__", _text(folder / "__init__.py"))
    # Old wheels do not name themselves, and the variants overwrite each other's files.
    wheels = folder.parent.glob("onnxruntime*.dist-info")
    owners = [wheel.name.partition("-")[0] for wheel in wheels if "onnxruntime/__init__.py," in _text(wheel / "RECORD")]
    package = owners[0] if len(owners) == 1 else _assigned("package_name", build) or "onnxruntime"
    return Release(package.lower().replace("_", "-"), version)


def check_release(asked_for: Release | None, found: Release, folder: Path) -> None:
    """Raises `WrongRuntimeError`. Without `asked_for`, it is the release that is installed in this Python, if any."""
    if asked_for is None and (added := pythonpath()):
        asked_for = release_on([entry for entry in sys.path if os.path.realpath(entry) not in added])
        if os.path.realpath(folder.parent) not in added:
            return
    if asked_for and not asked_for.matches(found):
        raise WrongRuntimeError(asked_for, found, folder)


def _assigned(name: str, source: str) -> str | None:
    match = re.search(rf"""^{name} = ["'](.+)["']""", source, re.MULTILINE)
    return match[1] if match else None


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", errors="replace")
    except OSError:
        return ""
