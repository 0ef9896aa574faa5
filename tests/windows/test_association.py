"""These change the user's registry, so they run only where that is thrown away."""

import ctypes
import os
import shutil
import winreg
from pathlib import Path

import psutil
import pytest

from tests.support.models import CRASHING
from tests.support.processes import as_json, eventually

is_wine = hasattr(ctypes.windll.ntdll, "wine_get_version")
pytestmark = pytest.mark.skipif(not (is_wine or os.environ.get("CI")), reason="would change your associations")

SUFFIX = r"Software\Classes\.onnx"


@pytest.fixture(autouse=True)
def earlier_owner():
    winreg.SetValue(winreg.HKEY_CURRENT_USER, SUFFIX, winreg.REG_SZ, "Another.Viewer")
    yield
    as_json("desktop", "remove")


def test_the_registered_command_opens_a_model_without_a_console(tmp_path):
    as_json("desktop", "add", status=0)
    model = shutil.copy(CRASHING, tmp_path / "我的 model.onnx")
    # Wine's shell reads only the machine's classes, so the look-up that Windows does is done here.
    kind = winreg.QueryValue(winreg.HKEY_CURRENT_USER, SUFFIX)
    command = winreg.QueryValue(winreg.HKEY_CURRENT_USER, rf"Software\Classes\{kind}\shell\open\command")
    assert "pythonw.exe" in command
    window = psutil.Popen(command.replace("%1", str(model)))
    try:
        eventually(lambda: "STATUS_ACCESS_VIOLATION" in str(as_json("history")))
    finally:
        window.kill()
        window.wait()


def test_removal_gives_the_files_back():
    added = as_json("desktop", "add", status=0)["added"]
    assert as_json("desktop", "add", status=0)["added"] == added
    assert "-P -m onnxscope".encode("utf-16-le") in Path(added[-1]).read_bytes()
    assert as_json("desktop", "remove")["removed"] == added
    assert winreg.QueryValue(winreg.HKEY_CURRENT_USER, SUFFIX) == "Another.Viewer"
    assert as_json("desktop", "remove")["removed"] == []
