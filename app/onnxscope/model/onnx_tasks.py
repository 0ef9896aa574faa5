"""The child side of `onnx_subprocess.ask`."""

import os
import sys
from pathlib import Path

from onnxscope.worker.parent_death import prepare_child


def serve(arguments: list[str]) -> int:
    """Answer the request that `arguments`, a task and a folder, name. Returns the exit status."""
    prepare_child()
    if sys.platform != "win32":
        os.nice(10)  # A load that is being timed comes first.
    from onnxscope.model import onnx_calls  # Late, so that importing onnx also runs at the lower priority.

    task, folder = arguments[0], Path(arguments[1])
    try:
        (folder / "answer").write_bytes(onnx_calls.perform(task, (folder / "request").read_bytes()))
    except Exception as error:
        (folder / "refusal").write_text(onnx_calls.message_of(error), "utf-8")
    return 0
