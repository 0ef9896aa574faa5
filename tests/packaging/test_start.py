"""`packaging/start.py` with the real pip, on a tiny project that stands in for onnxscope."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

START = Path(__file__).resolve().parents[2] / "packaging" / "start.py"
# It "builds" the project by handing over a wheel that is already there.
BACKEND = """import shutil
def build_editable(folder, *_, **__):
    shutil.copy("onnxscope-1-py3-none-any.whl", folder)
    return "onnxscope-1-py3-none-any.whl"
"""
SHOW = "from importlib.metadata import version; print(version('engine'))"


def wheel(folder, name, version, files=None, *, metadata="", tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as archive:
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", f"{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")
        for path, content in (files or {}).items():
            archive.writestr(path, content)


@pytest.fixture
def start(tmp_path):
    """Runs it with a pin. Of the dependency `engine`, 1 and 2 fit this machine, and 3 has only its source for it."""
    (tmp_path / "packaging").mkdir()
    shutil.copy(START, tmp_path / "packaging")
    (tmp_path / "backend.py").write_text(BACKEND)
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="backend"\nbackend-path=["."]')
    needs = "Requires-Dist: engine\nProvides-Extra: test\n"
    wheel(tmp_path, "onnxscope", 1, {"onnxscope.py": SHOW, "pytest.py": SHOW}, metadata=needs)
    for name, version in (("pip", 1), ("engine", 1), ("engine", 2)):
        wheel(tmp_path, name, version)
    wheel(tmp_path, "engine", 3, tag="py3-none-another_system")
    (tmp_path / "engine-3.tar.gz").write_bytes(b"")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHONPATH"))}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path.as_uri()}

    def run(pin, *arguments):
        (tmp_path / "packaging" / "constraints.txt").write_text(f"engine=={pin}")
        command = [sys.executable, tmp_path / "packaging" / "start.py", *arguments]
        return subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_a_user_gets_what_fits_and_the_tests_get_the_pins(start):
    user = start(3)
    assert (user.returncode, user.stdout.split()) == (0, ["2"]), user.stderr
    assert "docs/install.md" in start(3, "--test").stderr
    assert set(start(1, "--test").stdout.split()) == {"1"}
    again = start(1)
    assert (again.stdout.split(), again.stderr) == (["1"], "")
