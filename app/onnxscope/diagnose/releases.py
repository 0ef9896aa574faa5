"""The releases where a fault begins and ends."""

from collections.abc import Callable, Iterator, Sequence

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.result import Effect
from onnxscope.model.graph import Model
from onnxscope.model.releases import RELEASES, oldest_release, version_key
from onnxscope.runtimes.choose import obtain
from onnxscope.runtimes.runtime import Runtime

OFFER = "It installs up to ten releases, each a download of 5 to 30 MB."
_OLDEST_MINOR = 15


def boundary(releases: Sequence[str], works: Callable[[str], bool]) -> str | None:
    """The first that works, given that the one before the list does not. None if the last does not either."""
    if not releases or not works(releases[-1]):
        return None
    failing, working = -1, len(releases) - 1
    while working - failing > 1:
        middle = (failing + working) // 2
        failing, working = (failing, middle) if works(releases[middle]) else (middle, working)
    return releases[working]


def nearest_working(lab: Lab, model: Model, inputs: Values | None, version: str) -> Iterator[Runtime]:
    """On each side of `version`, the nearest release that works. Each is the last patch of its line."""

    installed: dict[str, Runtime] = {}

    def works(release: str) -> bool:
        try:
            runtime = obtain(release, lambda _: None, lab.stop)
        except UserError as error:
            lab.note(f"ONNX Runtime {release}", Effect.OTHER, str(error))
            return False
        installed[release], setup = runtime, replace(lab.setup, runtime=runtime)
        return lab.attempt(f"ONNX Runtime {runtime.title}", model, inputs, setup, timed=True) is Effect.CURED

    minor, oldest = version_key(version)[1], oldest_release(model)
    first = max(oldest.version[1] if oldest else minor, _OLDEST_MINOR)
    for minors in (range(minor + 1, RELEASES[-1].version[1] + 1), range(minor - 1, first - 1, -1)):
        if found := boundary([f"1.{entry}" for entry in minors], works):
            yield installed[found]
