import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from onnxscope.base.errors import UserError
from onnxscope.desktop import freedesktop
from tests.support.downloads import unavailable
from tests.support.models import HEALTHY
from tests.support.processes import as_json, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux only")


@pytest.fixture(autouse=True)
def shared(tmp_path, monkeypatch):
    for tool in ("update-mime-database", "desktop-file-validate", "gio"):
        if not shutil.which(tool):
            unavailable(f"needs {tool}")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    return tmp_path / "share"


@pytest.mark.parametrize("suffix", ["onnx", "ort"])
def test_a_double_click_starts_the_program_wherever_it_is(tmp_path, monkeypatch, shared, suffix):
    program = tmp_path / 'my "odd" $HOME \\ 程序' / "onnxscope"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nprintf %s "$1" > {tmp_path}/opened\n')
    program.chmod(0o755)
    monkeypatch.setattr(freedesktop, "window_command", lambda: [str(program)])
    freedesktop.add()
    subprocess.run(["desktop-file-validate", shared / "applications" / "onnxscope.desktop"], check=True)
    model = shutil.copy(HEALTHY, tmp_path / f"我的 model.{suffix}")
    subprocess.run(["gio", "open", model], check=True)
    eventually(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text() == str(model), 20)


def test_the_command_adds_this_installation_and_removes_it(tmp_path):
    added = as_json("desktop", "add", status=0)["added"]
    model = shutil.copy(HEALTHY, tmp_path)
    subprocess.run(["gio", "open", model], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        eventually(lambda: "healthy.onnx" in str(as_json("history")))
    finally:
        for process in psutil.process_iter(["cmdline"]):
            if (process.info["cmdline"] or [])[-2:] == ["onnxscope", model]:
                process.kill()
    assert as_json("desktop", "remove")["removed"] == added
    assert not any(map(os.path.exists, added))
    assert "x-onnx" not in (Path(added[1]).parents[1] / "globs2").read_text()
    assert as_json("desktop", "remove")["removed"] == []


def test_missing_tools_are_named_before_anything_is_written(monkeypatch, shared):
    monkeypatch.setenv("PATH", str(shared))
    with pytest.raises(UserError, match="shared-mime-info and desktop-file-utils"):
        freedesktop.add()
    assert not shared.exists()
