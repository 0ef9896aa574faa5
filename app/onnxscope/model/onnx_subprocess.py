"""Asking onnx's native code for something. It can crash or hang on a bad model, so it runs in a child."""

import time

from onnxscope.base import scratch
from onnxscope.base.files import PACKAGE, writing
from onnxscope.base.stop import StopToken
from onnxscope.base.units import format_size
from onnxscope.process.child import Child
from onnxscope.process.memory import spare_memory
from onnxscope.process.python import own_python

TIMEOUT_SECONDS = 60


class OnnxSubprocessError(Exception):
    """The child refused the request, or did not survive it."""


def ask(task: str, payload: bytes, stop: StopToken | None = None) -> bytes:
    """Run a task of `onnx_calls.perform` on `payload`. Raises `OnnxSubprocessError`, or `CancelledError`."""
    folder = scratch.new_folder()
    try:
        with writing(folder / "request") as file:
            file.write(payload)
        # Isolated from the current folder, where a model's download may have left an `onnx.py`.
        command = [own_python(), "-P", str(PACKAGE / "__main__.py"), "--onnx-child", task, str(folder)]
        child = Child(command, folder / "output")
        try:
            _watch(child, stop)
        finally:
            child.kill()
        scratch.require_space(folder)
        if (folder / "refusal").exists():
            raise OnnxSubprocessError((folder / "refusal").read_text("utf-8"))
        if child.exit_status and child.exit_status.exit_code:
            raise OnnxSubprocessError(f"onnx crashed ({child.exit_status})")
        return (folder / "answer").read_bytes()
    finally:
        scratch.remove(folder)


def _watch(child: Child, stop: StopToken | None) -> None:
    deadline, limit = time.monotonic() + TIMEOUT_SECONDS, spare_memory()
    while not child.wait(0.02):
        if stop:
            stop.check()
        if time.monotonic() > deadline:
            raise OnnxSubprocessError(f"onnx took more than {TIMEOUT_SECONDS} s")
        if (child.memory.read() or 0) > limit:
            raise OnnxSubprocessError(f"onnx took more than {format_size(limit)}")
