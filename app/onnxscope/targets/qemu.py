"""Workers on this computer, as another CPU would run them."""

from onnxscope.process.emulator import emulated
from onnxscope.runtimes.runtime import Runtime
from onnxscope.targets.local import LocalTarget, LocalWorker
from onnxscope.targets.target import Worker


class QemuTarget(LocalTarget):
    """This computer's system and libraries, under qemu-user with another `cpu`."""

    is_emulated = True

    def __init__(self, cpu: str) -> None:
        super().__init__()
        self._cpu = cpu

    def start(self, runtime: Runtime) -> Worker:
        command = emulated(runtime.worker_command(), self._cpu)
        why_no_frames = "The worker ran under qemu, whose own frames would say nothing."
        return LocalWorker(command, runtime.worker_environment(), why_no_frames)
