"""Nothing in the environment makes a worker run another ONNX Runtime than the one that was asked for."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from onnxscope import api
from onnxscope.base.files import PACKAGE
from onnxscope.runtimes.runtime import bundled
from onnxscope.worker.release import Release, release_in
from tests.support.downloads import CACHE
from tests.support.models import HEALTHY
from tests.support.processes import as_json, onnxscope, refusal
from tests.support.runtimes import library_of, python_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="links Linux environments")

OLD = "1.24.4"


def packages_of(release):
    return next(python_of(release).parents[1].glob("lib/*/site-packages"))


@pytest.fixture
def managed(home):
    """The cached release, as one that was installed under this test's home."""
    python_of(OLD)
    (home / "runtimes").mkdir()
    (home / "runtimes" / f"onnxruntime-{OLD}").symlink_to(CACHE / "runtimes" / f"onnxruntime-{OLD}")


@pytest.fixture
def impostor(tmp_path):
    """A folder whose onnxruntime, numpy and start-up hooks all end the Python that imports them."""
    folder = tmp_path / "impostor"
    for name in ("onnxruntime/__init__.py", "numpy.py", "sitecustomize.py", "usercustomize.py", "startup.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('__version__ = "9.9.9"\nimport os\nos._exit(9)\n')
    return folder


def test_two_setups_stay_two_releases_whatever_pythonpath_holds(managed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(packages_of("1.22.0")))
    result = as_json("compare", HEALTHY, "--setup", f"runtime={OLD}", "--setup", "provider=cpu", "--repeat", "2")
    assert [row["outcome"]["runtime_version"] for row in result["results"]] == [OLD, bundled().version]


def test_a_managed_runtime_ignores_every_variable_of_python(managed, impostor, monkeypatch):
    user_site = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": impostor / "user"}))
    shutil.copytree(impostor, user_site, ignore=shutil.ignore_patterns("user"))
    variables = {
        "PYTHONPATH": f"{impostor}{os.pathsep}",
        "PYTHONHOME": impostor,
        "PYTHONPLATLIBDIR": "nowhere",
        "PYTHONUSERBASE": impostor / "user",
        "PYTHONSTARTUP": impostor / "startup.py",
        "PYTHONINSPECT": "1",
        "PYTHONSAFEPATH": "",
        "PYTHONEXECUTABLE": python_of("1.22.0"),
        "__PYVENV_LAUNCHER__": python_of("1.22.0"),
        "ONNXSCOPE_SEARCH_PATH": impostor,
    }
    # Set only now, since they would keep onnxscope itself from starting.
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(impostor)
    result = api.run(HEALTHY, runtime=OLD, load_only=True)
    assert (result.status, result.runtime_version) == ("ok", OLD)


@pytest.mark.parametrize("kind", ["bundled", "python", "library"])
def test_the_current_folder_is_never_imported_from(tmp_path, kind):
    (tmp_path / "onnxruntime").mkdir()  # As in ONNX Runtime's own source tree.
    (tmp_path / "onnxruntime" / "__init__.py").write_text('__version__ = "9.9.9"\n')
    runtime = {"bundled": "bundled", "python": python_of(OLD), "library": library_of(OLD)}[kind]
    done = onnxscope("run", HEALTHY, "--runtime", runtime, "--json", cwd=tmp_path)
    outcome = json.loads(done.stdout)
    assert (outcome["status"], outcome["runtime_version"]) == ("ok", bundled().version if kind == "bundled" else OLD)


def test_the_user_s_python_keeps_its_pythonpath_unless_that_hides_its_own_release(tmp_path, monkeypatch):
    own, hiding = python_of(OLD), python_of("1.22.0")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(packages_of("1.22.0")))
    assert as_json("run", HEALTHY, "--runtime", tmp_path / "bare", status=0)["runtime_version"] == "1.22.0"
    for command in (
        ["run", HEALTHY],
        ["providers"],
        ["diagnose", HEALTHY],
        ["compare", HEALTHY, "--setup", "provider=cpu"],
    ):
        said = refusal(*command, "--runtime", own)
        assert f"should be onnxruntime {OLD}, but onnxruntime 1.22.0 was imported. PYTHONPATH leads" in said
    assert as_json("run", HEALTHY, "--runtime", hiding, status=0)["runtime_version"] == "1.22.0"


def test_onnxscope_may_itself_be_installed_through_pythonpath(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    folders = [packages_of(OLD), PACKAGE.parent, Path(find_spec("msgspec").origin).parents[1]]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [tmp_path / "bare" / "bin" / "python", "-m", "onnxscope", "run", HEALTHY, "--json"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["runtime_version"] == OLD


@pytest.mark.parametrize(("package", "version"), [("onnxruntime", "1.28.0"), ("onnxruntime-gpu", OLD)])
def test_a_managed_runtime_that_holds_another_release_is_refused(home, package, version):
    environment = home / "runtimes" / f"{package}-{version}"
    environment.mkdir(parents=True)
    for name in ("bin", "lib", "pyvenv.cfg"):
        (environment / name).symlink_to(python_of(OLD).parents[1] / name)
    marker = {"name": f"{package}=={version}", "kind": "managed", "path": "", "version": version, "package": package}
    (environment / "runtime.json").write_text(json.dumps({"format_version": 1, **marker}))
    said = refusal("run", HEALTHY, "--runtime", marker["name"])
    assert f"should be {package} {version}, but onnxruntime {OLD} was imported" in said


@pytest.mark.parametrize("written", ["onnxruntime==1.15.1", "onnxruntime==1.22.0", "onnxruntime-openvino==1.24.1"])
def test_a_release_is_read_from_its_folder(written):
    assert release_in(packages_of(written) / "onnxruntime") == Release(*written.split("=="))


def test_a_wheel_s_own_suffix_is_no_other_release():
    assert Release("onnxruntime-rocm", "1.22.2.post3").matches(Release("onnxruntime-rocm", "1.22.2"))
    assert not Release("onnxruntime", "1.22.1").matches(Release("onnxruntime", "1.22.0"))
