"""The open models, which of them is selected, and the setup that they load under."""

import importlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from onnxscope.base import settings
from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute
from onnxscope.base.records import replace
from onnxscope.gui.state.catalogue import Catalogue
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.inbox import Inbox
from onnxscope.gui.state.tasks import Lane, in_background
from onnxscope.model.discover import find_models
from onnxscope.model.inspection import Stamps, have_changed
from onnxscope.report.incoming import Kind, kind_of
from onnxscope.runtimes.runtime import Runtime, bundled
from onnxscope.trial.setup import Limits, Provider, Setup

if TYPE_CHECKING:
    from onnxscope.gui.state.runner import Runner

_LOOK_AT_DISK_MS = 1000
# The page and the start of the load come first, and stepping through the list starts no checker.
_CHECK_AFTER_MS = 700


class Workspace(QObject):
    added = Signal(Document)
    removed = Signal(Document)
    changed = Signal()
    """The selection, the selected model or the setup has changed."""
    refused = Signal(UserError)
    graph_wanted = Signal()

    def __init__(self, *, autoload: bool = True, check: bool = True) -> None:
        super().__init__()
        self.documents: list[Document] = []
        self.current: Document | None = None
        self.setup, self.limits = Setup(), Limits()
        self.searches = 0
        # One lane for all trials, so that there is one worker at a time.
        self.trials = Lane()
        self.stores = Lane()
        self.catalogue = Catalogue(self)
        self.catalogue.changed.connect(self._on_catalogue_changed)
        self.inbox = Inbox(self, self.trials)
        self.inbox.changed.connect(self.changed)
        self.inbox.installed.connect(self.catalogue.refresh)
        self._autoload, self.checks = autoload, check
        self._disk_timer = QTimer(self, interval=_LOOK_AT_DISK_MS, singleShot=True)
        self._disk_timer.timeout.connect(self._look_at_disk)
        self._disk_timer.start()
        self._check_timer = QTimer(self, interval=_CHECK_AFTER_MS, singleShot=True)
        self._check_timer.timeout.connect(self._check_current)
        self._closed = False
        if autoload:
            # Now, while nothing else needs the cores: loading numpy holds the GIL.
            in_background(lambda: [importlib.import_module(name) for name in ("onnxscope.report.record", "numpy")])

    def open(self, paths: Sequence[Path]) -> None:
        """Open files, reports and logs, and the models in folders. The first one found is selected."""
        if paths:
            self.stores.submit(partial(settings.remember_recent, paths[: settings.RECENT_KEPT]))
            self.searches += 1
            self.changed.emit()
            in_background(partial(_search, paths), self._on_found, lambda error: self._on_found(([], [], [error])))

    def select(self, document: Document | None) -> None:
        if document is self.current:
            return
        previous, self.current = self.current, document
        if previous:
            previous.release()
        if document and document.unread:
            document.read()
        self._start_on_current()
        self.changed.emit()

    def close(self, document: Document) -> None:
        position = self.documents.index(document)
        self.documents.remove(document)
        if document is self.current:
            self.select(self.documents[min(position, len(self.documents) - 1)] if self.documents else None)
        document.close()
        self.removed.emit(document)
        document.deleteLater()
        self._read_next()

    def close_all(self) -> None:
        self.inbox.close(self.inbox.overview)
        self.select(None)
        documents, self.documents = self.documents, []
        for document in documents:
            document.close()
            self.removed.emit(document)
            document.deleteLater()

    def load(self) -> None:
        document = self.current
        if document and document.inspection:
            if have_changed(document.stamps):
                document.read()  # The worker would load the new file, so the pages must describe that one.
                document.wants_load = True
            else:
                document.load(self.setup, self.limits)

    def show_node(self, label: str, along_with: Sequence[str] = ()) -> None:
        if self.current:
            self.current.node_to_show, self.current.nodes_to_select = label, along_with
            self.inbox.select(None)
            self.graph_wanted.emit()
            self.changed.emit()

    def runner_of(self, document: Document) -> "Runner":
        from onnxscope.gui.state.runner import Runner

        document.runner = document.runner or Runner(document, self)
        document.runner.follow_model()
        return document.runner

    def configure(self, setup: Setup, limits: Limits) -> None:
        self.setup, self.limits = setup, limits
        self.load()
        self.changed.emit()

    def use_runtime(self, runtime: Runtime) -> None:
        self.configure(replace(self.setup, runtime=runtime), self.limits)

    def use_providers(self, providers: tuple[Provider, ...]) -> None:
        self.configure(replace(self.setup, providers=providers), self.limits)

    def shut_down(self) -> None:
        self._closed = True
        self._disk_timer.stop()
        self._check_timer.stop()
        for document in self.documents:
            document.close()
        self.inbox.shut_down()
        self.catalogue.shut_down()
        self.trials.finish(seconds=10)
        self.stores.finish(seconds=10)

    def _on_catalogue_changed(self) -> None:
        """The runtime in use may have been removed, or have gained a plugin."""
        if (used := self.setup.runtime) and used not in self.catalogue.runtimes:
            self.use_runtime(next((entry for entry in self.catalogue.runtimes if entry.name == used.name), bundled()))

    def _on_found(self, result: tuple[list[Path], list[Path], list[UserError]]) -> None:
        paths, from_elsewhere, refusals = result
        self.searches -= 1
        if self._closed:
            return
        known = {document.path: document for document in self.documents}
        documents = [known.get(path) or self._add(path) for path in dict.fromkeys(paths)]
        if documents:
            if documents[0].stale or not (documents[0].inspection or documents[0].reading):
                documents[0].read()
            self.select(documents[0])
            # A log stays in front, since it is about to check the model.
            if not (self.inbox.current and self.inbox.current.checks_models):
                self.inbox.select(None)
        if from_elsewhere:
            self.inbox.open(from_elsewhere)
        for refusal in refusals:
            self.refused.emit(refusal)
        self._read_next()
        self.changed.emit()

    def _add(self, path: Path) -> Document:
        document = Document(path, self.trials)
        document.setParent(self)
        document.was_read.connect(self._on_read)
        document.changed.connect(self._on_document_changed)
        self.documents.append(document)
        self.added.emit(document)
        return document

    def _on_document_changed(self) -> None:
        if self.sender() is self.current:
            self.changed.emit()

    def _on_read(self) -> None:
        if self.sender() is self.current:
            self._start_on_current()
        self._read_next()

    def _read_next(self) -> None:
        if not any(document.reading for document in self.documents):
            for document in self.documents:
                if document.unread:
                    return document.read()
        return None

    def _start_on_current(self) -> None:
        document = self.current
        if document and document.inspection:
            # A verdict must not stand under a setup that it was not reached with.
            session = document.session
            outdated = session is not None and (session.setup, session.limits) != (self.setup, self.limits)
            if outdated or ((self._autoload or document.wants_load) and not session):
                document.wants_load = False
                self.load()
            if self.checks:
                self._check_timer.start()

    def _check_current(self) -> None:
        if self.current:
            self.current.check()

    def _look_at_disk(self) -> None:
        watched = [(entry, entry.stamps) for entry in self.documents if not entry.stale]

        def finish(changed: list[tuple[Document, Stamps]]) -> None:
            for document, stamps in changed:
                if document in self.documents:
                    document.notice_change(stamps)
            if not self._closed:
                self._disk_timer.start()

        # Polling, unlike a watcher, also sees a replaced file, a link's target and a network drive.
        in_background(lambda: [entry for entry in watched if have_changed(entry[1])], finish)


def _search(paths: Sequence[Path]) -> tuple[list[Path], list[Path], list[UserError]]:
    found: list[Path] = []
    from_elsewhere: list[Path] = []
    refusals = []
    for path in paths:
        try:
            if kind_of(absolute(path)) is Kind.MODEL:
                found += find_models(path)
            elif absolute(path) not in from_elsewhere:
                from_elsewhere.append(absolute(path))
        except UserError as error:
            refusals.append(error)
        except OSError:
            found.append(path)  # Reading it will name the cause.
    return found, from_elsewhere, refusals
