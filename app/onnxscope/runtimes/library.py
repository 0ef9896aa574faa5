"""Why a libonnxruntime will not load."""

import platform
import re
import sys
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import reading
from onnxscope.base.units import listed
from onnxscope.process.libraries import missing_libraries

_SYSTEMS = {"linux": "Linux", "win32": "Windows", "darwin": "macOS"}
_X86, _X64, _ARM, _ARM64 = "32-bit x86", "x86-64", "32-bit Arm", "64-bit Arm"
_MACHINES = {
    "Linux": {3: _X86, 62: _X64, 40: _ARM, 183: _ARM64, 243: "RISC-V", 21: "PowerPC"},
    "Windows": {0x14C: _X86, 0x8664: _X64, 0x1C4: _ARM, 0xAA64: _ARM64},
    "macOS": {0x01000007: _X64, 0x0100000C: _ARM64},
}
_OURS = {"x86_64": _X64, "amd64": _X64, "aarch64": _ARM64, "arm64": _ARM64}
_CHOOSE = "Choose libonnxruntime.so, libonnxruntime.dylib or onnxruntime.dll."


def is_named_like_one(path: Path) -> bool:
    return bool(re.search(r"\.(so(\.[\d.]+)?|dll|dylib)$", path.name, re.IGNORECASE))


def is_program(path: Path) -> bool:
    head = _head(path)
    return (
        head.startswith(b"#!") or path.suffix.lower() == ".exe" or (head[:4] == b"\x7fELF" and b"/ld-" in head[:1024])
    )


def check_header(path: Path) -> None:
    """The system's loader says only "no such file" or "invalid header" for most of these."""
    system, machine = _target(_head(path))
    here, ours = _SYSTEMS.get(sys.platform, "Linux"), _OURS.get(platform.machine().lower())
    if system is None:
        raise UserError(f"{path.name} is not ONNX Runtime: it is not a shared library at all.", _CHOOSE)
    if system != here or (machine and ours and machine != ours):
        raise UserError(
            f"{path.name} has the wrong architecture: it is for {system} on {machine or 'several CPUs'}, "
            f"and this is {here} on {ours or platform.machine()}.",
            "Use the build for this machine.",
        )


def explain(path: Path, error: str) -> tuple[str, str]:
    """The cause and the next step, for a library that the worker could not use."""
    if "OrtGetApiBase" in error:
        return f"{path.name} is not ONNX Runtime: {error}.", _CHOOSE
    if "too old" in error:
        return f"{path.name} cannot be used: {error}.", "Use 1.8 or later."
    if missing := missing_libraries(path):
        problem = f"{path.name} needs libraries that are missing: {listed(missing, 20)}."
        return problem, "Install them, or add their folder to LD_LIBRARY_PATH."
    if re.search(r"Permission denied|not permitted|failed to map segment|Access is denied|WinError 5\]", error):
        advice = "Give it that permission, or move it off a drive that is mounted noexec."
        return f"There is no permission to execute {path.name}.", advice
    if match := re.search(r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found", error):
        return f"{path.name} needs {match[1]}, which this system lacks.", "Use a build for an older system."
    if "or one of its dependencies" in error or "Library not loaded" in error:
        advice = "Put them beside it. On Windows, also install the Visual C++ runtime."
        return f"{path.name} needs a library that is missing: {error}", advice
    return f"{path.name} cannot be loaded: {error.rstrip('.')}.", "Check that the file is complete."


def _head(path: Path) -> bytes:
    with reading(path) as file:
        return file.read(4096)


def _target(head: bytes) -> tuple[str | None, str | None]:
    if head.startswith(b"\x7fELF"):
        system, code = "Linux", head[18:20]
    elif head.startswith(b"MZ"):
        system, code = "Windows", head[int.from_bytes(head[60:64], "little") + 4 :][:2]
    elif head.startswith(b"\xcf\xfa\xed\xfe"):
        system, code = "macOS", head[4:8]
    else:
        return "macOS" if head.startswith(b"\xca\xfe\xba\xbe") else None, None
    return system, _MACHINES[system].get(int.from_bytes(code, "little"), "another CPU")
