"""Providers that are installed as packages of their own, such as onnxruntime-ep-webgpu."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from typing import NamedTuple

MODULE_PREFIXES = ("onnxruntime_ep_", "onnxruntime_qnn")


class Plugin(NamedTuple):
    module: str
    library: str


def installed_plugins() -> dict[str, Plugin]:
    """By the name of each provider. Importing such a package may load the libraries that it brings."""
    found = {}
    for module in pkgutil.iter_modules():
        if module.name.startswith(MODULE_PREFIXES):
            try:
                package = importlib.import_module(module.name)
                names = package.get_ep_names() if hasattr(package, "get_ep_names") else [package.get_ep_name()]
                found.update(dict.fromkeys(names, Plugin(module.name, str(package.get_library_path()))))
            except Exception as error:  # One broken package must not hide the others.
                print(f"The plugin {module.name} cannot be used: {error}", file=sys.stderr)
    return found
