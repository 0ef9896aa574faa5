"""A setup as code for each binding, from the templates in `resources/snippets`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import takewhile
from typing import TYPE_CHECKING

from onnxscope.base.files import resource
from onnxscope.base.records import Record
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.setup import Provider, Setup
from onnxscope.worker import CPU
from onnxscope.worker.devices import DEVICE_OPTION
from onnxscope.worker.preloading import NEED_CUDA

if TYPE_CHECKING:
    import jinja2

LANGUAGES = ("Python", "C", "C#", "Rust", "JavaScript", "Elixir", "Julia")

_SUFFIX = "ExecutionProvider"
# Some bindings take these as typed numbers, so that they stand in the code unquoted.
_NUMERIC_OPTIONS = ("device_id", "gpu_mem_limit", "do_copy_in_default_stream")


class Snippet(Record):
    language: str
    code: str
    lacks: tuple[str, ...] = ()
    """What the binding cannot set, as noun phrases. With any, the code does not give the setup that was tried."""


class _Route(Record):
    """How a binding asks for a provider."""

    name: str
    options: Mapping[str, str] | None = None
    """The options that it takes, each with its spelling there. None if it passes on any."""


class _Call(Record):
    """A provider as a binding spells it."""

    name: str
    options: dict[str, str | int]
    device: int | str = 0
    """Of a plugin: its place in the list, or its type."""


class _Plugin(Record):
    package: str
    module: str
    provider: str


class _Binding(Record, kw_only=True):
    template: str
    escape: Callable[[int], str]
    """Writes a code point inside a string literal."""
    special: str = ""
    """The characters that need a backslash, beside the quote and the backslash."""
    ascii_only: bool = False
    routes: Mapping[str, _Route] = {}
    other_providers: bool = False
    """Whether a provider without a route can be asked for by its full name."""
    lacks: tuple[str, ...] = ()
    """The fields of `Setup` that it cannot set."""
    oldest: int = 0
    """The oldest minor release that it loads."""
    optimizers_from: int = 0
    """The minor release from which it can disable an optimizer."""


def snippets_for(setup: Setup, model_file: str, release: str | None = None) -> tuple[Snippet, ...]:
    """Code that opens `model_file` under `setup`, in each of `LANGUAGES`. `release` is a version to move to."""
    return tuple(_snippet(language, setup, model_file, release) for language in LANGUAGES)


def _snippet(language: str, setup: Setup, model_file: str, release: str | None) -> Snippet:
    binding, runtime = _BINDINGS[language], setup.runtime_in_use
    found = re.match(r"1\.(\d+)", release or runtime.version or "")
    minor = int(found[1]) if found else None
    # The CPU takes every node that is left, so that a provider after it gets none.
    providers = list(takewhile(lambda provider: provider.name != CPU, setup.providers))
    calls, lacking = _calls(binding, providers)
    lacks = (*_lacking_options(binding, setup, minor), *lacking)
    if release and minor is not None and minor < binding.oldest:
        lacks, release = (f"loading an ONNX Runtime older than 1.{binding.oldest}", *lacks), None
    code = _environment().get_template(f"{binding.template}.jinja")
    return Snippet(
        language,
        code.render(
            setup=setup,
            model=model_file,
            providers=calls,
            config=_config_entries(setup, model_file),
            libraries=[os.path.expanduser(path) for path in setup.custom_op_libraries],  # noqa: PTH111
            release=release and _word(release),
            minor=minor,
            package=_word(runtime.package),
            plugins=_plugins(setup, providers),
            needs_cuda=any(provider.name in NEED_CUDA for provider in providers),
            lacks=[_plain(phrase) for phrase in lacks],
            text=partial(_literal, binding),
        ),
        lacks,
    )


def _lacking_options(binding: _Binding, setup: Setup, minor: int | None) -> Iterator[str]:
    for option, _ in setup.changed_options():
        if option.field in binding.lacks or (option.config_key and "config" in binding.lacks):
            yield option.action
    if setup.disabled_optimizers and minor is not None and minor < binding.optimizers_from:
        yield f"disabling an optimizer before ONNX Runtime 1.{binding.optimizers_from}"


def _calls(binding: _Binding, providers: list[Provider]) -> tuple[list[_Call], list[str]]:
    """The providers that a binding can ask for, and what it cannot."""
    calls, lacks = [], []
    for provider in providers:
        title = title_of(provider.name)
        by_full_name = _Route(provider.name) if binding.other_providers else None
        if not (route := binding.routes.get(provider.name.removesuffix(_SUFFIX), by_full_name)):
            lacks.append(f"choosing the {title} provider")
            continue
        options: dict[str, str | int] = {}
        for key, value in provider.options.items():
            if key == DEVICE_OPTION:
                continue
            if route.options is None:
                options[key] = value
            elif key in route.options and key not in _NUMERIC_OPTIONS:
                options[route.options[key]] = value
            elif key in route.options and re.fullmatch(r"[0-9]{1,19}", value):
                options[route.options[key]] = int(value)
            else:
                lacks.append(f"setting {key}={value} for {title}")
        device = provider.options.get(DEVICE_OPTION, "0")
        calls.append(_Call(route.name, options, int(device) if re.fullmatch(r"[0-9]{1,4}", device) else device.upper()))
    return calls, lacks


def _config_entries(setup: Setup, model_file: str) -> dict[str, str]:
    entries = {}
    if setup.disabled_optimizers:
        # ONNX Runtime's header says commas, but it splits at semicolons and ignores what it then does not know.
        entries["optimization.disable_specified_optimizers"] = ";".join(setup.disabled_optimizers)
    if setup.from_bytes:
        # Bytes have no folder in which to look for external data.
        folder = os.path.dirname(model_file) or "."  # noqa: PTH120 (the name stays as it was written)
        entries["session.model_external_initializers_file_folder_path"] = folder
    return entries | setup.config_entries()


def _plugins(setup: Setup, providers: list[Provider]) -> list[_Plugin]:
    """The runtime's plugin packages that bring one of `providers`."""
    wanted = {provider.name.removesuffix(_SUFFIX).lower(): provider.name for provider in providers}
    found = []
    for package in map(_word, setup.runtime_in_use.plugins):
        name = re.sub(r"-cu\d+$", "", package)  # The packages for each CUDA hold the same module.
        if provider := wanted.pop(re.sub(r"^onnxruntime-(ep-)?|-", "", name), None):
            found.append(_Plugin(package, name.replace("-", "_"), provider))
    return found


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(resource("snippets")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _word(text: str) -> str:
    """A version or a package name that is safe in a command."""
    return re.sub(r"[^\w.+-]", "", text, flags=re.ASCII)


def _plain(text: str) -> str:
    """Text that cannot end a comment or continue it."""
    return re.sub(r"[^\w .,:=+-]", "_", text, flags=re.ASCII)


def _literal(binding: _Binding, value: str | int) -> str:
    """Source for a string or a number. Nothing from a model or a file's name enters the code in another way."""

    def written(character: str) -> str:
        if character in '"\\' + binding.special:
            return f"\\{character}"
        if " " <= character <= "~" or (character.isalnum() and not binding.ascii_only):
            return character
        return binding.escape(ord(character))

    return str(value) if isinstance(value, int) else f'"{"".join(map(written, value))}"'


def _is_byte(code: int) -> bool:
    """Whether it stands for a byte of a file's name that is not UTF-8."""
    return 0xDC80 <= code <= 0xDCFF


def _scalar(code: int) -> int:
    return 0xFFFD if 0xD800 <= code <= 0xDFFF else code


def _fixed_escape(code: int) -> str:
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _braced_escape(code: int) -> str:
    return f"\\u{{{_scalar(code):x}}}"


def _c_escape(code: int) -> str:
    # \u suits the wide paths of Windows too, but is forbidden below U+00A0. Octal, unlike hex, ends by itself.
    if code < 0xA0 or _is_byte(code):
        return "".join(f"\\{byte:03o}" for byte in chr(code).encode(errors="surrogateescape"))
    return _fixed_escape(_scalar(code))


def _elixir_escape(code: int) -> str:
    return f"\\x{code & 0xFF:02x}" if _is_byte(code) else _braced_escape(code)


def _julia_escape(code: int) -> str:
    return f"\\x{code & 0xFF:02x}" if _is_byte(code) else _fixed_escape(_scalar(code))


def _routes(options: Mapping[str, str] | None, *same: str, **renamed: str) -> dict[str, _Route]:
    """Keys are ONNX Runtime's names without their suffix; `same` are those that the binding spells alike."""
    return {key: _Route(name, options) for key, name in ({name: name for name in same} | renamed).items()}


_DEVICE = {"device_id": "device_id"}
_BY_SHORT_NAME = _routes(
    None, "OpenVINO", "QNN", "CoreML", "VitisAI", Xnnpack="XNNPACK", WebGpu="WebGPU", Azure="AZURE"
)
# Each template names the sources that its binding was checked against.
_BINDINGS = {
    "Python": _Binding(template="python", escape=_fixed_escape, other_providers=True),
    "C": _Binding(
        template="c",
        escape=_c_escape,
        special="?",  # Two of them begin a trigraph.
        ascii_only=True,  # A compiler may read the source in any code page.
        routes=_BY_SHORT_NAME
        | _routes(None, "CUDA", "Dnnl", "ROCM", "CANN", "MIGraphX", Tensorrt="TensorRT", Dml="DML")
        | _routes({}, "Nnapi", "ACL"),
        other_providers=True,
        optimizers_from=18,
    ),
    "C#": _Binding(
        template="csharp",
        escape=_fixed_escape,
        routes=_BY_SHORT_NAME
        | _routes(None, "CUDA", "Tensorrt", "ROCM")
        | _routes(_DEVICE, "MIGraphX", Dml="DML")
        | _routes({}, "Dnnl", "Nnapi")
        | _routes(None, NvTensorRTRTX=f"NvTensorRTRTX{_SUFFIX}"),
        optimizers_from=18,
    ),
    "Rust": _Binding(
        template="rust",
        escape=_braced_escape,
        routes=_routes(None, "CUDA", "OpenVINO", "CoreML", "QNN", "CANN", "Azure", Tensorrt="TensorRT", Dnnl="OneDNN")
        | _routes(None, Xnnpack="XNNPACK", WebGpu="WebGPU", VitisAI="Vitis", NvTensorRTRTX="NVRTX", ROCM="ROCm")
        | _routes(_DEVICE, "MIGraphX", Dml="DirectML")
        | _routes({}, "ACL", Nnapi="NNAPI"),
        oldest=17,
        optimizers_from=18,
    ),
    "JavaScript": _Binding(
        template="javascript",
        escape=_braced_escape,
        routes=_routes({"device_id": "deviceId"}, CUDA="cuda", Tensorrt="tensorrt", Dml="dml")
        | _routes({"backend_type": "backendType", "backend_path": "backendPath"}, QNN="qnn")
        | _routes({key: key for key in ("preferredLayout", "validationMode")}, WebGpu="webgpu")
        | _routes({}, CoreML="coreml"),
        lacks=("custom_op_libraries",),
        optimizers_from=21,
    ),
    "Elixir": _Binding(
        template="elixir",
        escape=_elixir_escape,
        special="#",
        routes=_routes({}, CUDA="cuda", Tensorrt="tensorrt", CoreML="coreml", Dml="directml"),
        lacks=("disabled_optimizers", "threads", "memory_pattern", "from_bytes", "custom_op_libraries", "config"),
        oldest=19,
    ),
    "Julia": _Binding(
        template="julia",
        escape=_julia_escape,
        special="$",
        routes=_routes({key: key for key in (*_NUMERIC_OPTIONS, "cudnn_conv_algo_search")}, CUDA="cuda"),
        lacks=(
            "opt_level",
            "disabled_optimizers",
            "threads",
            "arena",
            "memory_pattern",
            "from_bytes",
            "custom_op_libraries",
            "config",
        ),
    ),
}
