"""Why a provider that was asked for took no nodes. ONNX Runtime itself says little, or nothing."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto

from onnxscope.base.units import listed
from onnxscope.causes.cause import Cause, Context, Stage, Status, Words
from onnxscope.causes.nvidia import needs_of
from onnxscope.runtimes.providers import KNOWN, title_of
from onnxscope.worker.devices import DEVICE_OPTION

PRELOADED = (
    "CUDA's libraries came from pip's packages. "
    "Your own program finds them only if it calls onnxruntime.preload_dlls() before it makes a session."
)


class FallbackReason(StrEnum):
    NOT_IN_BUILD = auto()
    OWN_LIBRARY_MISSING = auto()
    LIBRARIES_MISSING = auto()
    NO_DRIVER = auto()
    NO_GPU = auto()
    NO_ADAPTER = auto()
    NO_DEVICE = auto()
    NO_SUCH_DEVICE = auto()
    PLUGINS_UNSUPPORTED = auto()
    NO_SUPPORTED_NODES = auto()
    NOTHING_LEFT = auto()
    UNKNOWN = auto()


_MISSING_LIBRARY = re.compile(
    r"\b(lib[\w+-]{1,60}\.so[\d.]{0,12}): cannot open shared object|depends on \"([\w.-]{1,60})\" which is missing"
)
_PATTERNS = {
    FallbackReason.NOT_IN_BUILD: r"not in available provider|not enabled in this build|Cargo feature is not enabled",
    FallbackReason.LIBRARIES_MISSING: r"LoadLibrary failed with error 126",
    FallbackReason.NO_DRIVER: r"CUDA failure 35|driver version is insufficient",
    FallbackReason.NO_GPU: r"CUDA failure 100|no CUDA-capable device",
    FallbackReason.NO_ADAPTER: r"No supported adapters|Failed to get a WebGPU adapter",
    FallbackReason.NO_DEVICE: r"[Dd]evice .{0,40}(is not available|not found|is not registered)",
}
_EXPLANATIONS = {
    FallbackReason.NOT_IN_BUILD: "It is not in this build.",
    FallbackReason.LIBRARIES_MISSING: "A library that it needs is missing.",
    FallbackReason.NO_DRIVER: "There is no NVIDIA driver, or it is too old for this build.",
    FallbackReason.NO_GPU: "There is no device: the driver finds no GPU.",
    FallbackReason.NO_ADAPTER: "There is no device: no graphics adapter was found.",
    FallbackReason.NO_DEVICE: "There is no device of the type asked for.",
    FallbackReason.PLUGINS_UNSUPPORTED: "This release is too old for plugin providers: use 1.24 or later.",
    FallbackReason.NO_SUPPORTED_NODES: "It started, but supports none of the model's nodes.",
    FallbackReason.NOTHING_LEFT: "The providers before it left it nothing that it supports.",
    FallbackReason.UNKNOWN: "It did not start, and ONNX Runtime gave no reason.",
}


class ProviderUnused(Cause):
    """A provider that was asked for and took no nodes."""

    status = Status.PROVIDER_UNUSED
    provider: str
    reason: FallbackReason
    missing: tuple[str, ...] = ()
    """The names of libraries. For the provider's own, where it should be."""
    message: str = ""
    """What ONNX Runtime said, where we do not recognise it."""
    devices: tuple[str, ...] = ()
    """What the provider offers, if another device was asked for."""
    installed: str = ""
    """A runtime on the list that has the provider, if this build does not."""
    requirement: str = ""
    """What would bring missing libraries from pip's packages."""
    preloaded: bool = False
    """Whether `preload_dlls` found some of NVIDIA's libraries in pip's packages."""

    @property
    def explanation(self) -> str:
        return " ".join(filter(None, [self._problem, self._missing_libraries]))

    @property
    def how_to_get(self) -> str:
        """For a provider that is not in the build."""
        if self.installed:
            return f"Use the runtime {self.installed}, which is installed."
        if self.reason is FallbackReason.NOT_IN_BUILD and self.provider in KNOWN:
            return KNOWN[self.provider].how_to_get
        return ""

    @property
    def package(self) -> str | None:
        """What to install, for the provider or its libraries, unless it is installed."""
        if self.requirement:
            return self.requirement
        if self.installed or not self.how_to_get:
            return None
        package = KNOWN[self.provider].package
        return None if package == "onnxruntime" else package

    def __str__(self) -> str:
        sentences = [self._problem, self.how_to_get, *self._how_to_get_libraries(), self._missing_libraries]
        if self.preloaded:
            sentences.append(PRELOADED)
        return " ".join(filter(None, sentences))

    def words(self, context: Context) -> Words:
        ran = "ran" if context.stage is Stage.RUN else "would run"
        return Words(f"{title_of(self.provider)} took no nodes: the model {ran} on {context.providers}.", str(self))

    @property
    def _problem(self) -> str:
        if self.reason is FallbackReason.OWN_LIBRARY_MISSING:
            return f"{title_of(self.provider)}'s own library is missing: {listed(self.missing)}."
        if self.reason is FallbackReason.NO_SUCH_DEVICE:
            return f"It has no such device. Its option {DEVICE_OPTION} takes {numbered(self.devices)}."
        if not self.missing:
            return self.message or _EXPLANATIONS[self.reason]
        needs, sentences = needs_of(self.missing), []
        if needs.driver:
            sentences.append("No NVIDIA driver was found.")
        if needs.products:
            sentences.append(f"This build needs {listed(needs.titles)}.")
        return " ".join(sentences)

    def _how_to_get_libraries(self) -> list[str]:
        needs, sentences = needs_of(self.missing), []
        if needs.driver or self.reason is FallbackReason.NO_DRIVER:
            sentences.append("Install the driver from NVIDIA, or with your system's package manager.")
        from_nvidia = list(needs.products)
        if self.requirement:
            from_pip = listed([name for name in needs.products if name != "TensorRT"])
            sentences.append(f"For {from_pip}, install '{self.requirement}' as a runtime, or with pip in your Python.")
            from_nvidia = [name for name in needs.products if name == "TensorRT"]
        if from_nvidia:
            where = "PATH" if self.missing[0].endswith(".dll") else "LD_LIBRARY_PATH"
            sentences.append(f"Install {listed(from_nvidia)} from NVIDIA, and put the libraries on {where}.")
        return sentences

    @property
    def _missing_libraries(self) -> str:
        if not self.missing or self.reason is FallbackReason.OWN_LIBRARY_MISSING:
            return ""
        if len(self.missing) == 1:
            return f"The library {self.missing[0]} is missing."
        return f"These libraries are missing: {listed(self.missing, 30)}."


def numbered(devices: Sequence[str]) -> str:
    return ", ".join(f"{index} ({device})" for index, device in enumerate(devices))


def cause_of_fallback(provider: str, text: str) -> ProviderUnused:
    """`text` is what ONNX Runtime or a binding wrote when the provider did not start."""
    if missing := _MISSING_LIBRARY.search(text):
        return ProviderUnused(provider, FallbackReason.LIBRARIES_MISSING, (missing[1] or missing[2],))
    for reason, pattern in _PATTERNS.items():
        if re.search(pattern, text):
            return ProviderUnused(provider, reason)
    return ProviderUnused(provider, FallbackReason.UNKNOWN)
