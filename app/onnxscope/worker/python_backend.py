"""ONNX Runtime through its Python binding, from 1.15 on."""

from __future__ import annotations

import contextlib
import ctypes
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from . import CPU, protocol
from .bundle import Packed
from .loading import INFO, VERBOSE, WARNING, config_entries, model_bytes

_LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_NOT_IN_NUMPY = re.compile(r"tensor\((bfloat16|float[468]e|u?int[24]\))", re.IGNORECASE)


class BindingTypeError(TypeError):
    """The Python binding cannot pass a value that the C API can."""


class PythonBackend:
    def __init__(self, plugins: dict[str, str]) -> None:
        self.version: str = ort.__version__
        self.package: str = getattr(ort, "package_name", "") or "onnxruntime"
        self.library_folder = str(Path(ort.__file__).parent / "capi")
        self._built_in: list[str] = ort.get_available_providers()
        self._plugins = {name: path for name, path in plugins.items() if name not in self._built_in}
        self._profiling = False
        ort.set_default_logger_severity(VERBOSE)

    def providers(self) -> list[str]:
        return self._built_in

    def load(self, request: protocol.Load) -> protocol.Loaded:
        start, options = time.perf_counter(), _options(request)
        # A name that the build lacks is left out: some releases warn of it and others raise.
        wanted = {name: settings for name, settings in request.providers if name in (*self._built_in, *self._plugins)}
        by_device = any(name in self._plugins for name in wanted)
        refused = self._add_devices(options, wanted) if by_device else {}
        listed = [(name, settings) for name, settings in wanted.items() if name in self._built_in] or [(CPU, {})]
        self._session = ort.InferenceSession(
            model_bytes(request) or request.path,
            options,
            providers=None if by_device and len(refused) < len(wanted.keys() - {CPU}) else listed,
            disabled_optimizers=request.disabled_optimizers or None,
        )
        seconds = time.perf_counter() - start
        # Or a run that fails on the provider would be repeated on the CPU, without a word.
        self._session.disable_fallback()
        self._profiling = request.profile_prefix is not None
        ort.set_default_logger_severity(INFO)
        refused = {name: refused.get(name, "") for name in wanted if name not in self._session.get_providers()}
        inputs, outputs = _signatures(self._session.get_inputs()), _signatures(self._session.get_outputs())
        return protocol.Loaded(inputs, outputs, seconds, refused, self._assigned() if wanted.keys() - {CPU} else {})

    def _add_devices(self, options: Any, wanted: dict[str, dict[str, str]]) -> dict[str, str]:
        """A plugin is asked for by its device, and then so must the providers beside it be."""
        refused = {}
        for name, settings in wanted.items():
            if name == CPU:
                break
            try:
                if name in self._plugins:
                    ort.register_execution_provider_library(name, self._plugins[name])
                if devices := [device for device in ort.get_ep_devices() if device.ep_name == name]:
                    options.add_provider_for_devices(devices[:1], settings)
                else:
                    refused[name] = protocol.NO_DEVICE
            except AttributeError:
                refused[name] = protocol.PLUGINS_UNSUPPORTED
            except Exception as error:
                refused[name] = str(error)
        return refused

    def _assigned(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        # It is there from 1.24, and raises unless recording was asked for.
        with contextlib.suppress(Exception):
            for subgraph in self._session.get_provider_graph_assignment_info():
                counts[subgraph.ep_name] = counts.get(subgraph.ep_name, 0) + len(subgraph.get_nodes())
        return counts

    def prepare(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        """A function that runs the model once and does nothing else, so that it can be timed."""
        session, options = self._session, ort.RunOptions()
        # The session logs verbosely. In a run that would cost time, and a Loop would fill the disk.
        options.log_severity_level = WARNING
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

    def lower_log_level(self) -> None:
        ort.set_default_logger_severity(WARNING)

    def end_profile(self) -> str | None:
        profiling, self._profiling = self._profiling, False
        return self._session.end_profiling() if profiling else None


def _options(request: protocol.Load) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = VERBOSE
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _LEVELS[request.opt_level])
    options.intra_op_num_threads = request.threads
    options.enable_cpu_mem_arena = request.arena
    options.enable_mem_pattern = request.memory_pattern
    if request.profile_prefix is not None:
        options.enable_profiling = True
        options.profile_file_prefix = request.profile_prefix
    if request.optimized_path is not None:
        options.optimized_model_filepath = request.optimized_path
    for key, value in config_entries(request).items():
        options.add_session_config_entry(key, value)
    for library in request.custom_op_libraries:
        options.register_custom_ops_library(library)
    return options


def _signatures(arguments: Any) -> list[protocol.Signature]:
    return [protocol.Signature(argument.name, argument.type, argument.shape) for argument in arguments]


def _to_runtime(value: Any) -> Any:
    if not isinstance(value, Packed):
        return value
    if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 20):
        raise BindingTypeError("Before 1.20, the Python binding cannot be fed bfloat16, float8 or int4 tensors.")
    tensor = ort.OrtValue.ortvalue_from_shape_and_type(list(value.shape), value.element_type)
    if value.data.size:
        ctypes.memmove(tensor.data_ptr(), value.data.ctypes.data, value.data.size)
    return tensor


def _as_ort_value(value: Any) -> Any:
    if isinstance(value, (list, dict)) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
        raise BindingTypeError(
            "The Python binding cannot combine this kind of input with bfloat16, float8 or int4 outputs."
        )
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
