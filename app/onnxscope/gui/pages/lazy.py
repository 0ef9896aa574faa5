"""A page that is imported and built when first shown, so that the launch does not pay for it."""

from types import ModuleType

from shiboken6 import isValid

from onnxscope.gui.pages.page import Page
from onnxscope.gui.state.document import Document
from onnxscope.gui.state.late_import import import_late
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.widgets.basics import column


class LazyPage(Page):
    def __init__(self, workspace: Workspace, module: str, class_name: str, *without_qt: str) -> None:
        super().__init__()
        self.inner: Page | None = None
        self._workspace, self._module, self._class_name = workspace, module, class_name
        self._without_qt = without_qt
        self._importing = self._wants_to_start = False
        self._layout = column()
        self.setLayout(self._layout)

    @property
    def is_drawn(self) -> bool:
        return self.inner is not None and self.inner.is_drawn

    @property
    def wants_the_height(self) -> bool:
        return self.inner is not None and self.inner.wants_the_height

    def show_document(self, document: Document) -> None:
        if self.inner:
            self.inner.show_document(document)

    def prepare(self) -> None:
        if not self._importing:
            self._importing = True
            import_late(self._module, self._build, self._without_qt)

    def start(self) -> None:
        self._wants_to_start = self.inner is None
        if self.inner:
            self.inner.start()

    def _build(self, module: ModuleType) -> None:
        if not isValid(self):
            return
        page: Page = getattr(module, self._class_name)(self._workspace)
        self.inner = page
        self._layout.addWidget(page)
        if (document := self._workspace.current) and document.inspection:
            self._workspace.changed.emit()
            page.show_document(document)
            if self._wants_to_start:
                self.inner.start()
