"""An ONNX Runtime that a worker can load."""

import os
import re
from contextlib import suppress
from enum import StrEnum
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from onnxscope.base.files import PACKAGE
from onnxscope.base.records import Record
from onnxscope.process.python import own_python


class RuntimeKind(StrEnum):
    BUNDLED = "bundled"
    MANAGED = "managed"
    PYTHON = "python"
    LIBRARY = "library"


class Runtime(Record):
    name: str
    """What `--runtime` takes to find it again."""
    kind: RuntimeKind
    path: str
    """A Python, a libonnxruntime, or the folder of packages that a bundle installed."""
    version: str | None = None
    package: str = "onnxruntime"
    plugins: tuple[str, ...] = ()
    size: int | None = None

    @property
    def title(self) -> str:
        if self.kind is RuntimeKind.BUNDLED:
            return f"{self.version} (bundled)"
        if self.kind is RuntimeKind.MANAGED:
            variant = self.package.removeprefix("onnxruntime").lstrip("-")
            plugins = [f"+ {plugin.removeprefix('onnxruntime-ep-')}" for plugin in self.plugins]
            return " ".join(filter(None, [self.version, variant, *plugins]))
        path = Path(self.path)
        place = path.parents[1] if self.kind is RuntimeKind.PYTHON and path.parent.name in ("bin", "Scripts") else path
        name = "library" if self.library and place.name.startswith(("libonnxruntime", "onnxruntime.")) else place.name
        return f"{self.version} ({name})" if self.version else place.name

    @property
    def library(self) -> str | None:
        return self.path if self.kind is RuntimeKind.LIBRARY else None

    def python_command(self) -> list[str]:
        """The Python that has this runtime, ready to be given its arguments."""
        if self.library or self.kind is RuntimeKind.BUNDLED:
            return [own_python()]
        if self.kind is RuntimeKind.MANAGED and os.path.isdir(self.path):  # noqa: PTH112 (never raises)
            return [own_python(), "-X", f"packages={self.path}"]
        return [self.path]

    def worker_command(self) -> list[str]:
        # Unbuffered, so that nothing printed before a crash is lost.
        return [*self.python_command(), "-u", str(PACKAGE / "worker" / "boot.py")]


@cache
def bundled() -> Runtime:
    """The one installed with onnxscope. Its version is read as text, since only a worker may load it."""
    spec, version = find_spec("onnxruntime"), None
    with suppress(OSError):
        source = Path(spec.origin).read_text("utf-8") if spec and spec.origin else ""
        if match := re.search(r'^__version__ = "(.+)"', source, re.MULTILINE):
            version = match[1]
    return Runtime("bundled", RuntimeKind.BUNDLED, own_python(), version)
