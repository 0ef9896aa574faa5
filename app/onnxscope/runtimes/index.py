"""The user's package index. uv does not read pip's settings, so they are handed over."""

import configparser
import os
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from onnxscope.base.text import decode

_FOR_UV = {"index-url": "UV_DEFAULT_INDEX", "extra-index-url": "UV_INDEX", "find-links": "UV_FIND_LINKS"}
_ALSO = {"cert": "SSL_CERT_FILE", "trusted-host": "UV_INSECURE_HOST", "proxy": "HTTPS_PROXY"}
_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE")


def uv_environment() -> dict[str, str]:
    """Variables for uv. An index that the user set for uv itself wins over pip's."""
    pip = _pip_settings()
    names = _ALSO if _uv_has_an_index() else _ALSO | _FOR_UV
    variables = {
        variable: ("," if key == "find-links" else " ").join(pip[key].split())
        for key, variable in names.items()
        if pip.get(key) and variable not in os.environ
    }
    if "UV_INDEX" in variables:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # As pip does with several indexes.
    return variables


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
    for key in _FOR_UV | _ALSO:
        settings[key] = os.environ.get(f"PIP_{key.upper().replace('-', '_')}", settings.get(key, ""))
    return settings
