"""The main window: where each part goes, and which is shown."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QTabWidget

from onnxscope.base import settings
from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.base.text import printable
from onnxscope.gui.banner import Banner, Notice
from onnxscope.gui.commands import Commands
from onnxscope.gui.dialogs import prompts
from onnxscope.gui.model_list import ModelList
from onnxscope.gui.pages.lazy import LazyPage
from onnxscope.gui.pages.overview import OverviewPage
from onnxscope.gui.pages.page import Page
from onnxscope.gui.setup_bar import SetupBar
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.standing import Standing
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.welcome import Welcome
from onnxscope.gui.widgets.basics import button, column, panel
from onnxscope.gui.widgets.drops import accept_as_copy, dropped_paths
from onnxscope.gui.widgets.empty import EmptyState

if TYPE_CHECKING:
    from onnxscope.gui.monitor.panel import Monitor

_STARTERS = (("run", "&Run", "Ctrl+R"), ("compare", "&Compare", "Ctrl+K"), ("diagnose", "D&iagnose", "Ctrl+I"))


class MainWindow(QMainWindow):
    def __init__(self, workspace: Workspace, *, remember: bool = True) -> None:
        super().__init__()
        self.workspace, self._remember = workspace, remember
        self._saved = settings.load() if remember else settings.Settings()
        self.commands = commands = Commands(self, workspace)
        self.setAcceptDrops(True)
        self.resize(1280, max(min(800, self.screen().availableSize().height()), 680))
        self.pages: dict[str, Page] = {
            "overview": OverviewPage(workspace.show_node),
            "graph": LazyPage(workspace, "onnxscope.gui.pages.graph.page", "GraphPage", "numpy"),
            "run": LazyPage(workspace, "onnxscope.gui.pages.run.page", "RunPage", "onnxscope.trial.input_search"),
            "compare": LazyPage(
                workspace, "onnxscope.gui.pages.compare.page", "ComparePage", "onnxscope.report.comparison"
            ),
            "diagnose": LazyPage(
                workspace, "onnxscope.gui.pages.diagnose.page", "DiagnosePage", "onnxscope.diagnose.search"
            ),
        }
        self.elsewhere = LazyPage(workspace, "onnxscope.gui.elsewhere.page", "ElsewherePage", "onnxscope.report.replay")
        self.models = ModelList(workspace, commands)
        self.setup_bar = SetupBar(workspace, commands)
        self.banner = Banner(commands, lambda: self.start_page("diagnose"))
        self.stale_notice = Notice(button("Reload", commands.reload, primary=True))
        self.stale_notice.say(Standing("reload", "warn", ""), "This model has changed on disk, or is gone.")
        self._try_again = button("Try again", commands.reload)
        self.placeholder = EmptyState("busy", "", "", self._try_again)
        self.monitor: Monitor | None = None
        self._lay_out()
        self._add_view_actions()
        workspace.changed.connect(self._refresh)
        workspace.graph_wanted.connect(lambda: self.show_page("graph"))
        workspace.refused.connect(self._on_refused)
        self._tabs.currentChanged.connect(self._refresh)
        self._refresh()

    @property
    def page(self) -> Page:
        return list(self.pages.values())[self._tabs.currentIndex()]

    @property
    def is_drawn(self) -> bool:
        document = self.workspace.current
        if self.workspace.searches or (document and document.reading):
            return False
        if self.workspace.inbox.current:
            return self.elsewhere.is_drawn
        if not (document and document.inspection):
            return True
        return self.page.is_drawn and (self.monitor.is_drawn if self.monitor else not document.session)

    def show_page(self, name: str) -> None:
        self._tabs.setCurrentWidget(self.pages[name])

    def start_page(self, name: str) -> None:
        if self.workspace.current and self.workspace.current.inspection:
            self.workspace.inbox.select(None)
            self.show_page(name)
            self.pages[name].start()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        data = event.mimeData()
        if dropped_paths(data) or (data.hasText() and not data.hasUrls() and not event.source()):
            accept_as_copy(event)

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.commands.take(event.mimeData())

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._remember:
            settings.update(
                geometry=bytes(self.saveGeometry().data()),
                side_width=self._saved.side_width,
                monitor_height=self._saved.monitor_height,
                monitor_shown=self._show_monitor.isChecked(),
            )
        self.workspace.shut_down()
        event.accept()

    def _lay_out(self) -> None:
        self._tabs = QTabWidget()
        self._tabs.tabBar().setDrawBase(False)
        for name, page in self.pages.items():
            self._tabs.addTab(page, name.title())
        self._page_and_monitor = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._page_and_monitor.addWidget(self._tabs)
        self._page_and_monitor.setStretchFactor(0, 1)
        opened = column(self.setup_bar, self.stale_notice, self.banner, gap=0)
        opened.addWidget(self._page_and_monitor, 1)
        self._opened = panel(opened)
        self._subject = QStackedWidget()
        self._subject.addWidget(self.placeholder)
        self._subject.addWidget(self._opened)
        self._subject.addWidget(self.elsewhere)
        self._workbench = QSplitter(childrenCollapsible=False)
        self._workbench.addWidget(self.models)
        self._workbench.addWidget(self._subject)
        self._workbench.setStretchFactor(1, 1)
        self._workbench.setSizes([_sane(self._saved.side_width), 1])
        self._workbench.splitterMoved.connect(lambda: self._keep(side_width=self.models.width()))
        self._page_and_monitor.splitterMoved.connect(
            lambda: self._keep(monitor_height=self._page_and_monitor.sizes()[-1])
        )
        self._welcome: Welcome | None = None
        self._centre = QStackedWidget()
        self._centre.addWidget(self._workbench)
        self.setCentralWidget(self._centre)

    def _keep(self, **sizes: int) -> None:
        self._saved = replace(self._saved, **sizes)

    def _add_view_actions(self) -> None:
        for name, text, keys in _STARTERS:
            action = QAction(text, self, shortcut=QKeySequence(keys))
            action.triggered.connect(lambda _, name=name: self.start_page(name))
            self.commands.menus["&Model"].insertAction(self.commands.actions["stop"], action)
        view = self.commands.menus["&View"]
        view.addSeparator()
        for number, name in enumerate(self.pages, 1):
            view.addAction(f"&{name.title()}", QKeySequence(f"Ctrl+{number}"), partial(self.show_page, name))
        view.addSeparator()
        self._show_monitor = view.addAction("&Memory and log", QKeySequence("Ctrl+M"), self._refresh)
        self._show_monitor.setCheckable(True)
        self._show_monitor.setChecked(self._saved.monitor_shown)

    def _refresh(self) -> None:
        document, inbox = self.workspace.current, self.workspace.inbox
        if inbox.items and not (document or inbox.current or self.workspace.searches):
            inbox.select(inbox.items[-1])
        if inbox.current:
            self._show_elsewhere(inbox.current.name)
            return
        self.setWindowTitle(f"{printable(document.path.name)} – onnxscope" if document else "onnxscope")
        self._centre.setCurrentWidget(self._workbench if document or self.workspace.searches else self._welcome_page())
        self._subject.setCurrentWidget(self._opened if document and document.inspection else self.placeholder)
        self._try_again.setVisible(bool(document and document.problem))
        if isinstance(self.page, LazyPage) and document:
            self.page.prepare()
        if document and document.inspection:
            self.stale_notice.setVisible(document.stale)
            self.banner.show_document(document, offer_diagnose=self.page is not self.pages["diagnose"])
            self.page.show_document(document)
        elif document and document.problem:
            self.placeholder.say("error", document.problem.problem, document.problem.advice, "bad")
        else:
            self.placeholder.say("busy", f"Reading {document.path.name}…" if document else "Looking for models…")
        self._refresh_monitor(document)

    def _show_elsewhere(self, name: str) -> None:
        self.setWindowTitle(f"{printable(name)} – onnxscope")
        self._centre.setCurrentWidget(self._workbench)
        self._subject.setCurrentWidget(self.elsewhere)
        self.elsewhere.prepare()

    def _welcome_page(self) -> Welcome:
        if not self._welcome:
            self._welcome = Welcome(self.workspace, self.commands)
            self._centre.addWidget(self._welcome)
        return self._welcome

    def _refresh_monitor(self, document: Document | None) -> None:
        has_trial = bool(document and document.session)
        if has_trial and not self.monitor:
            QTimer.singleShot(10, self, self._add_monitor)  # After the page is painted.
        if self.monitor:
            self.monitor.setVisible(has_trial and self._show_monitor.isChecked() and not self.page.wants_the_height)
            self.monitor.follow(document)

    def _add_monitor(self) -> None:
        from onnxscope.gui.monitor.panel import Monitor

        if not self.monitor:
            self.monitor = Monitor()
            self._page_and_monitor.addWidget(self.monitor)
            self._page_and_monitor.setSizes([self.height(), _sane(self._saved.monitor_height)])
            self._refresh()

    def _on_refused(self, error: UserError) -> None:
        prompts.refuse(self, error)


def _sane(pixels: int) -> int:
    return min(max(pixels, 100), 2000)
