"""Why a program's GPU is or is not used, from the libraries that it looked for and what it printed."""

from pathlib import Path

from onnxscope.base.records import Record, replace
from onnxscope.causes.fallbacks import FallbackReason, ProviderUnused, cause_of_fallback
from onnxscope.explain.result import Explanation
from onnxscope.watch.files import provider_of
from onnxscope.watch.observer import ProcessObservation
from onnxscope.watch.result import GpuUse, Library, LibraryKind

_CUDA = "CUDAExecutionProvider"
_CUDA_LIBRARY = "*onnxruntime_providers_cuda.*"
_SENTENCES = {
    GpuUse.NOT_IN_BUILD: "This ONNX Runtime has no CUDA: the provider's library is not beside it.",
    GpuUse.NOT_ASKED_FOR: (
        "This ONNX Runtime has CUDA, but the program never asked for it. "
        "Look for a provider list, a configuration flag or a Cargo feature that turns it on."
    ),
    GpuUse.LOADED: "CUDA was asked for and loaded, and no fallback was printed. Which nodes ran on it is not seen.",
}


class GpuFinding(Record):
    use: GpuUse
    fallback: ProviderUnused | None = None

    @property
    def sentence(self) -> str:
        return _SENTENCES.get(self.use, "")


def gpu_use(seen: ProcessObservation, library: Library, log: Explanation, output: str, is_traced: bool) -> GpuFinding:
    """ONNX Runtime opens a provider's library only when the program asks for that provider."""
    opened, mapped = list(seen.process.opened), list(seen.process.mapped)
    loaded = set(filter(None, map(provider_of, mapped)))
    for position, path in enumerate(opened):
        if (provider := provider_of(path)) and provider not in loaded:
            own = [entry for entry in opened if provider_of(entry) == provider]
            if not any(Path(entry).exists() for entry in own):
                return GpuFinding(GpuUse.FAILED, ProviderUnused(provider, FallbackReason.OWN_LIBRARY_MISSING, (path,)))
            if missing := libraries_not_found(opened[position:]):
                return GpuFinding(GpuUse.FAILED, ProviderUnused(provider, FallbackReason.LIBRARIES_MISSING, missing))
    if log.fell_back:
        cause = cause_of_fallback(log.provider, output)
        if cause.reason is FallbackReason.UNKNOWN:
            cause = replace(cause, message="The program's output says that it fell back.")
        return GpuFinding(GpuUse.FAILED, cause)
    if _CUDA in loaded:
        return GpuFinding(GpuUse.LOADED)
    if not is_traced or any(provider_of(path) == _CUDA for path in opened):
        return GpuFinding(GpuUse.UNKNOWN)
    if any(Path(library.path).parent.glob(_CUDA_LIBRARY)):
        return GpuFinding(GpuUse.NOT_ASKED_FOR)
    return GpuFinding(GpuUse.UNKNOWN if library.kind is LibraryKind.LINKED_IN else GpuUse.NOT_IN_BUILD)


def libraries_not_found(opened: list[str]) -> tuple[str, ...]:
    """Those that the loader looked for in several folders, and found in none."""
    places: dict[str, list[Path]] = {}
    for path in map(Path, opened):
        if path.name.startswith("lib") and ".so" in path.suffixes:
            places.setdefault(path.name, []).append(path)
    return tuple(name for name, tried in places.items() if len(tried) > 1 and not any(map(Path.exists, tried)))
