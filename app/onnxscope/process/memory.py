"""How much memory a process holds, and how much the machine can spare."""

import re
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from onnxscope.base.units import MB

_STATUS = re.compile(rb"VmHWM:\s*(\d+) kB\nVmRSS:\s*(\d+) kB")
_CGROUP = Path("/sys/fs/cgroup")


class MemoryGauge:
    """Resident memory, and its peak as the system counts it: sampling alone misses short spikes."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.peak = 0

    def read(self) -> int | None:
        """The bytes resident now, or None once the process is gone."""
        try:
            resident, peak = self._measure()
        except (OSError, psutil.Error):
            return None
        self.peak = max(self.peak, peak, resident)
        return resident

    def _measure(self) -> tuple[int, int]:
        if sys.platform == "linux" and (match := _STATUS.search(Path(f"/proc/{self.pid}/status").read_bytes())):
            return int(match[2]) * 1024, int(match[1]) * 1024
        info = psutil.Process(self.pid).memory_info()
        if not info.rss:
            raise ProcessLookupError
        return info.rss, getattr(info, "peak_wset", 0)


def spare_memory() -> int:
    """What a child may take without pushing the machine, or our container, into swap."""
    available = min([psutil.virtual_memory().available, *_container_headroom()])
    return max(int(available * 0.9) // MB * MB, 256 * MB)


def out_of_memory_kills() -> int:
    """How often Linux has killed any process for memory. Its kill looks like every other SIGKILL."""
    with suppress(OSError):
        if match := re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(match[1])
    return 0


def _container_headroom() -> list[int]:
    groups = [_CGROUP]
    with suppress(OSError, ValueError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        groups += [_CGROUP / part for part in (own, *own.parents)]
    places = [(group / "memory.max", group / "memory.stat") for group in groups]
    places.append((_CGROUP / "memory/memory.limit_in_bytes", _CGROUP / "memory/memory.stat"))
    headroom = []
    for limit, statistics in places:
        with suppress(OSError, ValueError):
            # Cached files are given back on demand, so only anonymous memory counts as taken.
            taken = re.search(r"^(?:anon|total_rss) (\d+)", statistics.read_text(), re.MULTILINE)
            headroom.append(int(limit.read_text()) - (int(taken[1]) if taken else 0))
    return headroom
