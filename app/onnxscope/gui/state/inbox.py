"""The reports and logs that came from other machines, and which of them is shown."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.tasks import Lane

if TYPE_CHECKING:
    from onnxscope.explain.result import Explanation
    from onnxscope.report.machines import MachineRow
    from onnxscope.report.opening import ImportedReport
    from onnxscope.report.replay import Replayed


class Item:
    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.told: ImportedReport | Explanation | None = None
        self.machine: MachineRow | None = None
        self.problem: UserError | None = None
        self.replayed: Replayed | UserError | None = None
        self.replaying = False
        self.stop = StopToken()

    @property
    def is_read(self) -> bool:
        return bool(self.told or self.problem)

    @property
    def checks_models(self) -> bool:
        """The triggers that can be looked for in a model are those of 32-bit Arm."""
        return bool(self.machine and self.machine.failed and self.machine.architecture == "arm")


class Inbox(QObject):
    changed = Signal()
    installed = Signal()

    def __init__(self, parent: QObject, trials: Lane) -> None:
        super().__init__(parent)
        self.items: list[Item] = []
        self.overview = Item("All machines", None)
        self.current: Item | None = None
        self._trials, self._reader, self._pasted = trials, Lane(), 0

    @property
    def machines(self) -> "list[MachineRow]":
        return [item.machine for item in self.items if item.machine]

    def open(self, paths: list[Path]) -> None:
        from onnxscope.report.incoming import read_report_or_log

        for old in [item for item in self.items if item.path in paths]:
            self.close(old)
        names = [path.name for path in (*paths, *(item.path for item in self.items if item.path))]
        for path in paths:
            item = Item(path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}", path)
            self._add(item, lambda stop, path=path: read_report_or_log(path, stop))  # type: ignore[misc]
        self.select(self.overview if len(paths) > 1 else self.items[-1])

    def paste(self, text: str) -> None:
        def explain(stop: StopToken) -> "Explanation":
            from onnxscope.explain.reading import explain_text

            return explain_text(text, stop)

        self._pasted += 1
        self._add(Item(f"Pasted log {self._pasted}", None), explain)
        self.select(self.items[-1])

    def select(self, item: Item | None) -> None:
        if item is not self.current:
            self.current = item
            self.changed.emit()

    def close(self, item: Item) -> None:
        for closed in list(self.items) if item is self.overview else [item]:
            closed.stop.set()
            self.items.remove(closed)
        if self.current is item or (self.current is self.overview and len(self.items) < 2):
            self.current = self.items[-1] if self.items else None
        self.changed.emit()

    def replay(self, item: Item, received: "ImportedReport", model: Path | None, *, install: bool) -> None:
        stop = item.stop = StopToken()

        def work() -> "Replayed | UserError":
            from onnxscope.report import history, replay, trust
            from onnxscope.runtimes.choose import obtain

            try:
                if install and (release := trust.official_release(received.report)):
                    obtain(release, lambda _: None, stop)
                found = replay.Replay(received, model).run(stop)
            except CancelledError:
                return UserError("The replay was stopped.", "Press Replay to start it again.")
            with suppress(UserError):
                history.remember(found.report, found.supplied)
            return found

        def finish(result: "Replayed | UserError") -> None:
            item.replaying, item.replayed = False, result
            self.changed.emit()
            if install:
                self.installed.emit()

        item.replaying, item.replayed = True, None
        self._trials.submit(work, finish, finish)
        self.changed.emit()

    def shut_down(self) -> None:
        for item in self.items:
            item.stop.set()
        self._reader.finish(seconds=2)

    def _add(self, item: Item, read: "Callable[[StopToken], ImportedReport | Explanation]") -> None:
        def work() -> "tuple[ImportedReport | Explanation, MachineRow]":
            from onnxscope.report.machines import machine_of

            told = read(item.stop)
            return told, machine_of(item.name, told)

        def finish(result: "tuple[ImportedReport | Explanation, MachineRow] | UserError") -> None:
            if isinstance(result, UserError):
                item.problem = result
            else:
                item.told, item.machine = result
            self.changed.emit()

        self.items.append(item)
        self._reader.submit(work, finish, finish)
        self.changed.emit()
