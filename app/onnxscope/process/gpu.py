"""A process's GPU memory, where NVIDIA's management library is present."""

from functools import cache
from typing import Any


def gpu_memory(pid: int) -> int | None:
    """None without NVML, and where it does not tell processes apart, as in many containers."""
    if not (devices := _devices()):
        return None
    import pynvml  # Late: it is slow to import.

    try:
        sizes = [
            process.usedGpuMemory
            for device in devices
            for process in pynvml.nvmlDeviceGetComputeRunningProcesses(device)
            if process.pid == pid and process.usedGpuMemory is not None
        ]
    except pynvml.NVMLError:
        return None
    return sum(sizes) if sizes else None


@cache
def _devices() -> list[Any]:
    import pynvml  # Late: it is slow to import.

    try:
        pynvml.nvmlInit()
        return [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
    except pynvml.NVMLError:
        return []
