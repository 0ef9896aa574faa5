"""Our place on the user's desktop: an entry in the menu, and models that open by double click."""

import sys
from pathlib import Path

from onnxscope.base.records import Record
from onnxscope.process.python import IS_BUNDLE

SUMMARY = "Inspect ONNX models, and learn why they crash"


class FileKind(Record):
    """A kind of file that opens in onnxscope."""

    suffix: str
    title: str
    media_type: str


FILE_KINDS = (
    FileKind("onnx", "ONNX model", "application/x-onnx"),
    FileKind("ort", "ONNX Runtime model", "application/x-onnxruntime"),
)


def window_command() -> list[str]:
    """What opens the window of this very installation, with no console and whatever is on the PATH."""
    program = Path(sys.executable)
    if sys.platform == "win32":
        program = program.with_name("onnxscope-gui.exe" if IS_BUNDLE else "pythonw.exe")
    # -P, because a double click may start us in the model's folder, whose files must not be imported.
    return [str(program)] if IS_BUNDLE else [str(program), "-P", "-m", "onnxscope"]
