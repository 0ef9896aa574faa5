"""ONNX Runtime through its Python binding, from 1.15 on."""

from __future__ import annotations

import ctypes
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from . import protocol
from .bundle import Packed

_VERBOSE, _INFO, _WARNING = 0, 1, 2
_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_NOT_IN_NUMPY = re.compile(r"tensor\((bfloat16|float[468]e|u?int[24]\))", re.IGNORECASE)


class PythonBackend:
    def __init__(self) -> None:
        self.version: str = ort.__version__
        self._profiling = False
        ort.set_default_logger_severity(_VERBOSE)

    def load(self, request: protocol.Load) -> protocol.Loaded:
        start = time.perf_counter()
        self._session = ort.InferenceSession(
            Path(request.path).read_bytes() if request.from_bytes else request.path,
            _options(request),
            providers=["CPUExecutionProvider"],
            disabled_optimizers=request.disabled_optimizers or None,
        )
        seconds = time.perf_counter() - start
        self._profiling = request.profile_prefix is not None
        ort.set_default_logger_severity(_INFO)
        return protocol.Loaded(
            _signatures(self._session.get_inputs()), _signatures(self._session.get_outputs()), seconds
        )

    def prepare(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        """A function that runs the model once and does nothing else, so that it can be timed."""
        session, options = self._session, ort.RunOptions()
        # The session logs verbosely. In a run that would cost time, and a Loop would fill the disk.
        options.log_severity_level = _WARNING
        feeds = {name: _to_runtime(value) for name, value in inputs.items()}
        packed = [output.name for output in session.get_outputs() if _NOT_IN_NUMPY.match(output.type)]
        plain = [output.name for output in session.get_outputs() if output.name not in packed]
        if not packed:
            self._names = plain
            return lambda: session.run(plain, feeds, options)
        # Only `run_with_ort_values` returns packed types, and only `run` returns sequences and maps.
        tensors = [o.name for o in session.get_outputs() if o.type.startswith("tensor") and "string" not in o.type]
        others = [name for name in plain if name not in tensors]
        self._names = tensors + others
        values = {name: _as_ort_value(value) for name, value in feeds.items()}
        return lambda: [
            *session.run_with_ort_values(tensors, values, options),
            *(session.run(others, feeds, options) if others else ()),
        ]

    def collect(self, results: Any) -> dict[str, Any]:
        by_name = dict(zip(self._names, results))
        return {output.name: _from_runtime(by_name[output.name]) for output in self._session.get_outputs()}

    def quieten(self) -> None:
        ort.set_default_logger_severity(_WARNING)

    def end_profile(self) -> str | None:
        profiling, self._profiling = self._profiling, False
        return self._session.end_profiling() if profiling else None


def _options(request: protocol.Load) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = _VERBOSE
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVELS[request.opt_level])
    options.intra_op_num_threads = request.threads
    options.enable_cpu_mem_arena = request.arena
    if request.profile_prefix is not None:
        options.enable_profiling = True
        options.profile_file_prefix = request.profile_prefix
    if request.is_ort_format != request.path.lower().endswith(".ort"):
        options.add_session_config_entry("session.load_model_format", "ORT" if request.is_ort_format else "ONNX")
    if request.from_bytes:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", request.data_folder)
    return options


def _signatures(arguments: Any) -> list[protocol.Signature]:
    return [protocol.Signature(argument.name, argument.type, argument.shape) for argument in arguments]


def _to_runtime(value: Any) -> Any:
    if not isinstance(value, Packed):
        return value
    if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 20):
        raise TypeError("Before 1.20, the Python binding cannot be fed bfloat16, float8 or int4 tensors.")
    tensor = ort.OrtValue.ortvalue_from_shape_and_type(list(value.shape), value.element_type)
    if value.data.size:
        ctypes.memmove(tensor.data_ptr(), value.data.ctypes.data, value.data.size)
    return tensor


def _as_ort_value(value: Any) -> Any:
    return ort.OrtValue.ortvalue_from_numpy(value) if isinstance(value, np.ndarray) else value


def _from_runtime(value: Any) -> Any:
    if not isinstance(value, ort.OrtValue):
        return value
    match = _NOT_IN_NUMPY.match(value.data_type())
    if not match:
        return value.numpy()
    bits = int(re.findall(r"\d+", match[1])[0])
    size = (int(np.prod(value.shape())) * bits + 7) // 8
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), size) if size else b"", np.uint8)
    return Packed(value.element_type(), tuple(value.shape()), data)
