"""The user's package index. uv does not read pip's settings, so they are handed over."""

import configparser
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from onnxscope.base.files import absolute
from onnxscope.base.text import decode

_FOR_UV = {"index-url": "UV_DEFAULT_INDEX", "extra-index-url": "UV_INDEX", "find-links": "UV_FIND_LINKS"}
_ALSO = {
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "trusted-host": "UV_INSECURE_HOST",
    "proxy": "HTTPS_PROXY",
}
_TRUE = ("1", "true", "t", "yes", "y", "on")
_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE")


def uv_environment() -> dict[str, str]:
    """Variables for uv. An index that the user set for uv itself wins over pip's."""
    pip, follows_pip = _pip_settings(), not _uv_has_an_index()
    names = _ALSO | _FOR_UV if follows_pip else _ALSO
    variables = {}
    for key, variable in names.items():
        # pip's index is checked with pip's certificate, whatever else the system is told to use.
        if pip[key] and (variable not in os.environ or (key == "cert" and follows_pip)):
            variables[variable] = _as_uv_takes_it(key, pip[key])
    if "UV_INDEX" in variables:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # As pip does with several indexes.
    return variables


def uv_install_flags() -> list[str]:
    """The settings of pip for which uv has no variable."""
    if _pip_settings()["no-index"].strip().lower() in _TRUE and not _uv_has_an_index():
        return ["--no-index"]
    return []


def _as_uv_takes_it(key: str, value: str) -> str:
    """uv runs in another folder, so paths are made absolute."""
    if key in ("cert", "client-cert"):
        return str(absolute(value.strip()))
    if key == "find-links":
        return ",".join(place if "://" in place else absolute(place).as_uri() for place in value.split())
    return " ".join(value.split())


def _uv_has_an_index() -> bool:
    configuration = Path(os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    for path in (configuration / "uv" / "uv.toml", Path("/etc/uv/uv.toml")):
        with suppress(OSError):
            if b"index" in path.read_bytes():
                return True
    return any(name in os.environ for name in _UV_INDEX_VARIABLES)


def _pip_settings() -> dict[str, str]:
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    folders = [
        platformdirs.site_config_path("pip", appauthor=False),
        Path("/etc"),
        Path("~/.pip").expanduser(),
        Path("~/.config/pip").expanduser(),
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
        Path(sys.prefix),
    ]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    files = [folder / name for folder in folders]
    if chosen == os.devnull:
        files = []
    elif chosen:
        files.append(Path(chosen))
    parser = configparser.RawConfigParser(strict=False)
    for path in files:
        with suppress(configparser.Error, OSError):
            parser.read_string(decode(path.read_bytes()))
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    for key in (*_FOR_UV, *_ALSO, "no-index"):
        settings[key] = os.environ.get(f"PIP_{key.upper().replace('-', '_')}", settings.get(key, ""))
    if not settings["cert"] and "SSL_CERT_FILE" not in os.environ:
        settings["cert"] = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE", "")
    return settings
