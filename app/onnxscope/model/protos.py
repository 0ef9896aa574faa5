"""ONNX's protobuf classes, without the second that importing the `onnx` package costs."""

import importlib
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["pb"]

_NAME = "onnx.onnx_ml_pb2"


def _import_alone() -> ModuleType:
    package = None if "onnx" in sys.modules else find_spec("onnx")
    spec = PathFinder.find_spec(_NAME, package.submodule_search_locations) if package else None
    if not spec or not spec.loader:
        return importlib.import_module(_NAME)
    # Registered under its real name, so that a later `import onnx` shares these classes.
    module = sys.modules[_NAME] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as pb
else:
    pb = _import_alone()
