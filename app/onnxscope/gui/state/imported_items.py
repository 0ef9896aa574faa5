"""The reports and logs that came from other machines, and which of them is shown."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.gui.state.jobs import Job, JobCancelledError, JobQueue, is_active
from onnxscope.report.incoming import read_report_or_log

# The launch cannot wait for the code that reads them, so that is imported where it is used.
if TYPE_CHECKING:
    from onnxscope.explain.result import Explanation
    from onnxscope.report.machines import MachineRow
    from onnxscope.report.opening import ImportedReport
    from onnxscope.report.replay import Replayed


class ImportedItem:
    """One report or log. `path` is None for pasted text."""

    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.content: ImportedReport | Explanation | None = None
        self.machine: MachineRow | None = None
        self.problem: UserError | None = None
        self.replayed: Replayed | UserError | None = None
        self.job: Job[Any] | None = None
        """Reading it, and later a replay."""

    @property
    def replaying(self) -> bool:
        return self.is_read and is_active(self.job)

    @property
    def is_read(self) -> bool:
        return bool(self.content or self.problem)

    @property
    def checks_models(self) -> bool:
        """The triggers that can be looked for in a model are those of 32-bit Arm."""
        return bool(self.machine and self.machine.failed and self.machine.architecture == "arm")

    def stop(self) -> None:
        if self.job:
            self.job.cancel()


class ImportedItems(QObject):
    """`overview` stands for the table of all of them."""

    changed = Signal()
    installed = Signal()

    def __init__(self, parent: QObject, processes: JobQueue) -> None:
        super().__init__(parent)
        self.items: list[ImportedItem] = []
        self.overview = ImportedItem("All machines", None)
        self.current: ImportedItem | None = None
        self._processes, self._reader, self._pasted = processes, JobQueue(), 0

    @property
    def machines(self) -> "list[MachineRow]":
        return [item.machine for item in self.items if item.machine]

    def open(self, paths: list[Path]) -> None:
        """Read reports and logs, in place of any that were read from the same paths."""
        for old in [item for item in self.items if item.path in paths]:
            self.close(old)
        names = [path.name for path in (*paths, *(item.path for item in self.items if item.path))]
        for path in paths:
            item = ImportedItem(path.name if names.count(path.name) == 1 else f"{path.parent.name}/{path.name}", path)
            self._add(item, partial(read_report_or_log, path))
        self.select(self.overview if len(paths) > 1 else self.items[-1])

    def paste(self, text: str) -> None:
        """Explain the text of a log."""
        self._pasted += 1
        self._add(ImportedItem(f"Pasted log {self._pasted}", None), partial(_explain, text))
        self.select(self.items[-1])

    def select(self, item: ImportedItem | None) -> None:
        if item is not self.current:
            self.current = item
            self.changed.emit()

    def close(self, item: ImportedItem) -> None:
        for closed in list(self.items) if item is self.overview else [item]:
            closed.stop()
            self.items.remove(closed)
        if self.current is item or (self.current is self.overview and len(self.items) < 2):
            self.current = self.items[-1] if self.items else None
        self.changed.emit()

    def replay(self, item: ImportedItem, imported: "ImportedReport", model: Path | None, *, install: bool) -> None:
        """Run a report's trial here. `install` first downloads the release that it names."""

        def finish(result: "Replayed | UserError") -> None:
            item.replayed = result
            if isinstance(result, JobCancelledError):
                item.replayed = UserError("The replay was stopped.", "Press Replay to start it again.")
            self.changed.emit()
            if install:
                self.installed.emit()

        job = Job(self, lambda job: _replay(imported, model, install, job.stop), finish)
        item.job, item.replayed = self._processes.submit(job, started=self.changed.emit), None
        self.changed.emit()

    def _add(self, item: ImportedItem, read: "Callable[[StopToken], ImportedReport | Explanation]") -> None:
        def work(job: Job[Any]) -> "tuple[ImportedReport | Explanation, MachineRow]":
            from onnxscope.report.machines import machine_of

            content = read(job.stop)
            return content, machine_of(item.name, content)

        def finish(result: "tuple[ImportedReport | Explanation, MachineRow] | UserError") -> None:
            if isinstance(result, UserError):
                item.problem = result
            else:
                item.content, item.machine = result
            self.changed.emit()

        self.items.append(item)
        item.job = self._reader.submit(Job(self, work, finish))
        self.changed.emit()


def _explain(text: str, stop: StopToken) -> "Explanation":
    from onnxscope.explain.reading import explain_text

    return explain_text(text, stop)


def _replay(imported: "ImportedReport", model: Path | None, install: bool, stop: StopToken) -> "Replayed":
    from onnxscope.api.replays import replay_imported

    return replay_imported(imported, model, install, {"stop": stop})
