"""Naming the function of the C API that a crash happened in, also where the library has no symbols."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from onnxscope.base import scratch
from onnxscope.base.files import PACKAGE, resource
from onnxscope.process.child import Child
from onnxscope.process.frames import Frame
from onnxscope.process.python import own_python
from onnxscope.watch.result import Library, LibraryKind

_SYMBOL = re.compile(r"OrtApis::(\w+)")
_PATIENCE_SECONDS = 30


def c_call_in(frames: Sequence[Frame], library: Library) -> str | None:
    """The outermost one, since it may call others. None if it has left no frame, as after a tail call."""
    own = [frame for frame in reversed(frames) if frame.module == Path(library.path).name]
    for frame in own:
        if frame.symbol and (found := _SYMBOL.match(frame.hint or "")):
            return found[1]
    if not own or library.kind is not LibraryKind.SHARED:
        return None
    starts = _function_starts(library.path)
    for frame in own:
        # A linker folds functions that are the same, and then no name is sure.
        if frame.function in starts and starts.count(frame.function) == 1:
            return _function_names()[starts.index(frame.function)]
    return None


@cache
def _function_names() -> list[str]:
    return resource("c_api_functions.txt").read_text("utf-8").partition("\n")[2].split()


def _function_starts(path: str) -> list[int | None]:
    """By slot. A child loads the same file and reads its table of functions."""
    folder = scratch.new_folder()
    script = PACKAGE / "worker" / "api_table.py"
    child = Child([own_python(), "-I", str(script), path, str(len(_function_names()))], folder / "output")
    try:
        if child.wait(_PATIENCE_SECONDS) and child.exit_status and not child.exit_status.exit_code:
            return list(json.loads((folder / "output").read_bytes().splitlines()[-1]))
        return []
    finally:
        child.kill()
        scratch.remove(folder)
