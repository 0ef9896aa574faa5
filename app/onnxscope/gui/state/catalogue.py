"""The runtimes that can be chosen, their providers, and the install in progress."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.tasks import Lane, in_background, on_ui_thread
from onnxscope.runtimes import registry
from onnxscope.runtimes.runtime import Runtime, bundled

if TYPE_CHECKING:
    from onnxscope.trial.probe import ProviderState


class Catalogue(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.runtimes = [bundled()]
        self.working = False
        self.status = ""
        self.problem: UserError | None = None
        self._providers: dict[Runtime, list[ProviderState] | UserError | None] = {}
        self._stop, self._closing = StopToken(), StopToken()
        self._lane = Lane()
        self.refresh()

    def refresh(self) -> None:
        in_background(registry.known, self._on_listed)

    def providers_of(self, runtime: Runtime) -> "list[ProviderState] | UserError | None":
        """None while they are being probed, which the first call starts."""

        def probe() -> "list[ProviderState]":
            from onnxscope.trial.probe import probe_providers

            return list(probe_providers(runtime, self._closing))

        def finish(result: "list[ProviderState] | UserError") -> None:
            self._providers[runtime] = result
            self.changed.emit()

        if runtime not in self._providers:
            self._providers[runtime] = None
            in_background(probe, finish, finish)
        return self._providers[runtime]

    def probe_again(self, runtime: Runtime) -> None:
        self._providers.pop(runtime, None)
        self.changed.emit()

    def add(self, written: str, plugins: Sequence[str] = ()) -> None:
        stop = self._stop = StopToken()

        def work() -> str:
            from onnxscope.runtimes.choose import obtain
            from onnxscope.trial.probe import adopt

            try:
                runtime = adopt(obtain(written, self._tell, stop, plugins, own_copy=True), stop)
            except CancelledError:
                return "Cancelled."
            return f"Added {runtime.title}."

        self._perform(f"Looking at {written}…", work)

    def remove(self, runtime: Runtime) -> None:
        def work() -> str:
            registry.remove(runtime)
            return f"Removed {runtime.title}."

        self._perform(f"Removing {runtime.title}…", work)

    def cancel(self) -> None:
        self._stop.set()

    def shut_down(self) -> None:
        self._closing.set()
        self.cancel()
        self._lane.finish(seconds=10)

    def _perform(self, status: str, work: Callable[[], str]) -> None:
        def finish(result: tuple[str, list[Runtime]] | UserError) -> None:
            self.working = False
            if isinstance(result, UserError):
                self.status, self.problem = "", result
            else:
                self.status, self.runtimes = result
            self.changed.emit()

        self.working, self.status, self.problem = True, status, None
        self.changed.emit()
        self._lane.submit(lambda: (work(), registry.known()), finish, finish)

    def _tell(self, status: str) -> None:
        def show() -> None:
            self.status = status
            self.changed.emit()

        on_ui_thread(show)

    def _on_listed(self, runtimes: list[Runtime]) -> None:
        if not self._closing.is_set():
            self.runtimes = runtimes
            self.changed.emit()
