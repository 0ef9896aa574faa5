"""Providers that are installed as packages of their own, such as onnxruntime-ep-webgpu."""

from __future__ import annotations

import importlib
import pkgutil
import sys

_PREFIXES = ("onnxruntime_ep_", "onnxruntime_qnn")


def installed_plugins() -> dict[str, str]:
    """The library of each plugin provider. Importing such a package loads no native code."""
    found = {}
    for module in pkgutil.iter_modules():
        if module.name.startswith(_PREFIXES):
            try:
                package = importlib.import_module(module.name)
                names = package.get_ep_names() if hasattr(package, "get_ep_names") else [package.get_ep_name()]
                found.update(dict.fromkeys(names, str(package.get_library_path())))
            except Exception as error:  # One broken package must not hide the others.
                print(f"The plugin {module.name} cannot be used: {error}", file=sys.stderr)
    return found
