"""CUDA and cuDNN from pip's packages, which are not on the loader's path."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Any

NEED_CUDA = ("CUDAExecutionProvider", "TensorrtExecutionProvider")
# Where `preload_dlls` looks. On Windows it also takes PyTorch's copies.
_LIBRARIES = ("nvidia/*/lib/libcu*.so*", "nvidia/*/bin/**/cu*.dll", "torch/lib/cu*.dll")


def preload_cuda(ort: Any) -> bool:
    """Call `preload_dlls`, which is there from 1.21, if it has anything to find. Returns whether it loaded any."""
    packages = Path(ort.__file__).parents[1]
    libraries = [path for pattern in _LIBRARIES for path in packages.glob(pattern)]
    if not (libraries and hasattr(ort, "preload_dlls")):
        return False
    ort.preload_dlls()
    return any(map(_is_loaded, libraries))


def loaded_libraries() -> list[str]:
    """The names of the libraries in this process, on Linux. The loader does not look for these again."""
    try:
        lines = Path("/proc/self/maps").read_text("utf-8", errors="replace").splitlines()
    except OSError:
        return []
    names = {line.rpartition("/")[2] for line in lines if "/" in line}
    return sorted(name for name in names if name.startswith("lib") and ".so" in name)


def _is_loaded(library: Path) -> bool:
    if sys.platform == "win32":
        return bool(ctypes.windll.kernel32.GetModuleHandleW(str(library)))
    try:
        ctypes.CDLL(str(library), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
