"""Other ONNX Runtimes, installed once into a cache by onnxscope itself, and small native stand-ins."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from onnxscope.runtimes.runtime import bundled
from tests.support.downloads import CACHE, unavailable
from tests.support.processes import onnxscope

LAVAPIPE = CACHE / "lavapipe"


@cache
def python_of(requirement, *flags):
    """The Python of a release, which `--runtime` takes under any home folder."""
    if requirement == bundled().version and not flags:
        return Path(sys.executable)
    done = onnxscope("runtimes", "add", requirement, *flags, "--json", env={**os.environ, "ONNXSCOPE_HOME": str(CACHE)})
    if "no wheel" in done.stderr:
        pytest.skip(done.stderr)
    if done.returncode:
        unavailable(done.stderr)
    return Path(json.loads(done.stdout)["added"]["path"])


def library_of(requirement):
    return next(python_of(requirement).parents[1].glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so*"))


def use_software_vulkan(monkeypatch):
    driver = next(LAVAPIPE.glob("share/vulkan/icd.d/lvp_icd*.json"), None)
    if not driver:
        unavailable(f"needs conda-forge's mesa-lavapipe in {LAVAPIPE}, which .ci/run installs")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(driver))
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")


def compile_library(path, source="", *flags):
    if not shutil.which("cc"):
        unavailable("needs a C compiler")
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path, f"-L{path.parent}", "-Wl,--no-as-needed", *flags]
    subprocess.run(command, input=source, text=True, check=True, capture_output=True)
    return path
