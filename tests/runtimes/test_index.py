"""Installs from small wheels, in a folder or on a server of our own."""

import os
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.runtimes import registry
from onnxscope.runtimes.choose import obtain
from onnxscope.runtimes.requirement import is_plugin, parse_plugin, parse_requirement
from tests.support.downloads import unavailable

ROOT = Path(__file__).parents[2]
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def wheel(folder, name, version, module, *metadata):
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        f"{module}/__init__.py": f'__version__ = "{version}"\n',
        f"{stem}.dist-info/METADATA": "\n".join(
            ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata, ""]
        ),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{stem}.dist-info/RECORD"])
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """A folder of wheels. pip's settings name it by a relative path, and allow no index."""
    folder = tmp_path / "wheels"
    folder.mkdir()
    extras = []
    for extra in ("cuda", "cudnn"):
        wheel(folder, f"stand-in-{extra}", "1.0", extra)
        extras += [f"Provides-Extra: {extra}", f'Requires-Dist: stand-in-{extra}; extra == "{extra}"']
    wheel(folder, "numpy", "2.0.0", "numpy")
    wheel(folder, "onnxruntime", "1.77.0", "onnxruntime")
    wheel(folder, "onnxruntime-gpu", "1.77.0", "onnxruntime", *extras)
    wheel(folder, "onnxruntime-ep-webgpu", "0.4.0", "onnxruntime_ep_webgpu")
    wheel(folder, "onnxruntime-qnn", "1.23.0", "onnxruntime")
    wheel(folder, "onnxruntime-qnn", "2.7.0", "onnxruntime_qnn", "Requires-Dist: onnxruntime")
    wheel(folder, "onnxruntime-genai", "1.50.0", "onnxruntime_genai", "Requires-Dist: onnxruntime")
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_")) or name in _CERTIFICATE_VARIABLES:
            monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text("[global]\nno-index = true\nfind-links = wheels\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.chdir(tmp_path)
    return folder


def add(written, *plugins):
    return obtain(written, lambda _: None, StopToken(), plugins, own_copy=True)


def modules_of(runtime):
    return {path.parent.name for path in registry.environment_of(runtime).glob("**/site-packages/*/__init__.py")}


def test_no_index_with_find_links(wheels):
    assert add("1.77.0").name == "onnxruntime==1.77.0"
    with pytest.raises(UserError, match="no-index, and find-links lacks it"):
        add("onnxruntime-openvino")


def test_extras_are_added_to_a_runtime_that_is_installed(wheels):
    assert "cuda" not in modules_of(add("onnxruntime-gpu", "webgpu"))
    assert {"cuda", "onnxruntime_ep_webgpu"} <= modules_of(add("onnxruntime-gpu[CUDA]"))
    runtime = add("onnxruntime-gpu[cudnn]")
    assert {"cuda", "cudnn", "onnxruntime_ep_webgpu"} <= modules_of(runtime)
    assert (runtime.extras, registry.known()[1:]) == (("cuda", "cudnn"), [runtime])
    with pytest.raises(UserError, match="has no extra cuba"):
        add("onnxruntime-gpu[cuba]")
    shutil.rmtree(wheels)
    assert add("onnxruntime-gpu[cuda,cudnn]") == add("onnxruntime-gpu") == runtime


def test_qnn_is_a_build_before_2_and_a_plugin_from_then_on(wheels):
    plugin, build = add("onnxruntime-qnn"), add("onnxruntime-qnn==1.23.0")
    assert (plugin.name, plugin.title) == ("onnxruntime==1.77.0", "1.77.0 + qnn")
    assert (build.name, build.plugins) == ("onnxruntime-qnn==1.23.0", ())
    assert parse_plugin("qnn").name == "onnxruntime-qnn"
    clauses = ["<2", "~=1.22", "==1.*", "==2.7.0", ">=1.22", "<2.5"]
    assert [is_plugin(parse_requirement(f"onnxruntime-qnn{clause}")) for clause in clauses] == [False] * 3 + [True] * 3


def test_a_package_that_only_depends_on_onnx_runtime_is_no_runtime(wheels):
    with pytest.raises(UserError, match="is not a build of ONNX Runtime"):
        add("onnxruntime-genai")


def test_an_override_of_uv_cannot_swap_the_version(wheels, tmp_path, monkeypatch):
    (tmp_path / "overrides.txt").write_text("onnxruntime==1.77.0")
    monkeypatch.setenv("UV_OVERRIDE", str(tmp_path / "overrides.txt"))
    with pytest.raises(UserError, match=r"installed version 1\.77\.0 in place of"):
        add("1.28.0")


@pytest.fixture
def company_root(wheels, tmp_path):
    """Serves the wheels over HTTPS, as pip's settings now say. Gives the root certificate, which nobody trusts."""
    if not shutil.which("openssl"):
        unavailable("needs openssl")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    signed = ["-CA", "root.pem", "-CAkey", "root.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    for name, flags in (("root", []), ("server", signed)):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*request, *files, *flags], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=wheels)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}/"
        (tmp_path / "pip.conf").write_text(f"[global]\nno-index = true\nfind-links = {address}\ncert =\n")
        yield tmp_path / "root.pem"
        server.shutdown()


def test_an_untrusted_certificate_is_named(company_root):
    with pytest.raises(UserError, match="certificate is not trusted"):
        add("1.77.0")


@pytest.mark.parametrize("variable", ["PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_root_certificate_that_pip_would_use_is_used(company_root, monkeypatch, variable):
    monkeypatch.setenv(variable, str(company_root) if variable == "SSL_CERT_FILE" else company_root.name)
    assert add("1.77.0").version == "1.77.0"


def test_the_system_s_certificates_are_used(company_root, tmp_path):
    """The system's store is replaced for one process only, in a mount namespace of its own."""
    store = tmp_path / "store"
    store.mkdir()
    shutil.copy(company_root, store / "ca-certificates.crt")
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /etc/ssl/certs && "$@"', store]
    if not shutil.which("unshare") or subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    code = "from tests.runtimes.test_index import add; print(add('1.77.0').name)"
    done = subprocess.run([*inside, sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "onnxruntime==1.77.0\n", done.stderr
