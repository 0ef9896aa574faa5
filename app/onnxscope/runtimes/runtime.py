"""An ONNX Runtime that a worker can load."""

import re
import sys
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from onnxscope.base.files import PACKAGE
from onnxscope.base.records import Record


class Runtime(Record):
    python: str
    version: str | None = None

    def worker_command(self) -> list[str]:
        # Unbuffered, so that nothing printed before a crash is lost.
        return [self.python, "-u", str(PACKAGE / "worker" / "boot.py")]


@cache
def bundled() -> Runtime:
    """The one installed with onnxscope. Its version is read as text, since only a worker may load it."""
    spec = find_spec("onnxruntime")
    with suppress(OSError):
        source = Path(spec.origin).read_text("utf-8") if spec and spec.origin else ""
        if match := re.search(r'^__version__ = "(.+)"', source, re.MULTILINE):
            return Runtime(sys.executable, match[1])
    return Runtime(sys.executable)
