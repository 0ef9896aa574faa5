"""Choosing a runtime and its providers."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QListView

from onnxscope.base.text import printable, shorten
from onnxscope.gui import theme
from onnxscope.gui.state.runtime_list import RuntimeList
from onnxscope.gui.widgets.basics import tooltip
from onnxscope.runtimes.providers import title_of
from onnxscope.runtimes.runtime import Runtime, bundled
from onnxscope.trial.setup import Provider, Setup


class _Picker(QComboBox):
    def __init__(self, name: str, runtime_list: RuntimeList, width: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedWidth(width)
        self.setMaxVisibleItems(16)
        view = QListView()
        view.setMinimumWidth(280)
        self.setView(view)
        self.runtime_list = runtime_list
        runtime_list.changed.connect(self.fill)

    def fill(self) -> None:
        raise NotImplementedError

    def offer(self, text: str, tip: str = "") -> None:
        self.addItem(printable(shorten(text, 60)))
        self.setItemData(self.count() - 1, tooltip(tip), Qt.ItemDataRole.ToolTipRole)


class RuntimePicker(_Picker):
    chosen = Signal(object)

    def __init__(self, runtime_list: RuntimeList) -> None:
        super().__init__("Runtime", runtime_list, 190)
        self.runtime = bundled()
        self._offered: list[Runtime] = []
        self.activated.connect(self._on_activated)
        self.fill()

    def show_runtime(self, runtime: Runtime) -> None:
        if runtime != self.runtime:
            self.runtime = runtime
            self.fill()

    def fill(self) -> None:
        self.clear()
        self._offered = list(dict.fromkeys([*self.runtime_list.runtimes, self.runtime]))
        for runtime in self._offered:
            self.offer(runtime.title, runtime.name)
        self.offer("Add or remove runtimes…")
        self.setCurrentIndex(self._offered.index(self.runtime))

    def _on_activated(self, index: int) -> None:
        if index < len(self._offered):
            self.use(self._offered[index])
            return
        from onnxscope.gui.dialogs.runtimes import RuntimesDialog  # Late, for a fast launch.

        self.fill()
        RuntimesDialog(self.window(), self.runtime_list, self.runtime, self.use).open()

    def use(self, runtime: Runtime) -> None:
        self.show_runtime(runtime)
        self.chosen.emit(runtime)


class ProviderPicker(_Picker):
    """Probing takes a worker for each provider, so it waits until the list is first opened."""

    chosen = Signal(object)

    def __init__(self, runtime_list: RuntimeList) -> None:
        super().__init__("Provider", runtime_list, 150)
        self.runtime = bundled()
        self.providers: tuple[Provider, ...] = ()
        self._offered: list[tuple[Provider, ...]] = []
        self._wanted = False
        self.activated.connect(self._on_activated)
        self.fill()

    def show_setup(self, runtime: Runtime, providers: tuple[Provider, ...]) -> None:
        if (runtime, providers) != (self.runtime, self.providers):
            self._wanted &= runtime == self.runtime
            self.runtime, self.providers = runtime, providers
            self.fill()

    def showPopup(self) -> None:
        self._wanted = True
        self.fill()
        super().showPopup()

    def fill(self) -> None:
        states = self.runtime_list.providers_of(self.runtime) if self._wanted else None
        self.clear()
        self._offered, current = [self.providers], Setup(providers=self.providers)
        self.offer(current.providers_title)
        if isinstance(states, list):
            for state in states:
                if state.in_build and [state.name] != current.provider_names:
                    self._offered.append((Provider(state.name),))
                    self.offer(title_of(state.name) + ("" if state.usable else " (not usable)"), state.reason)
                    icon = theme.icon("ok", "good") if state.usable else theme.icon("error", "faint")
                    self.setItemIcon(self.count() - 1, icon)
        if self._wanted and states is None:
            self.offer("Others are checked after the timed run…" if self.runtime_list.waiting else "Checking…")
        else:
            self.offer("All providers, order and options…")
        if self.view().isVisible():
            super().showPopup()  # To fit the new entries.

    def _on_activated(self, index: int) -> None:
        if index < len(self._offered):
            self.use(self._offered[index])
            return
        from onnxscope.gui.dialogs.providers import ProvidersDialog  # Late, for a fast launch.

        self.setCurrentIndex(0)
        ProvidersDialog(self.window(), self.runtime_list, self.runtime, self.providers, self.use).open()

    def use(self, providers: tuple[Provider, ...]) -> None:
        self.show_setup(self.runtime, providers)
        self.chosen.emit(providers)
