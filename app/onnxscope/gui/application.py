"""The Qt application around the window."""

import gc
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from onnxscope.base import settings
from onnxscope.base.files import resource
from onnxscope.gui import theme
from onnxscope.gui.dialogs.defect import catch_defects
from onnxscope.gui.screenshot import Screenshot
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.window import MainWindow


def run_window(paths: Sequence[Path], *, page: str, screenshot: Path | None, load: bool) -> int:
    # Background threads hand over the GIL often, or each repaint would wait for it many times.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application = QApplication(["onnxscope"])
    application.setWindowIcon(QIcon(str(resource("icons", "app.svg"))))
    saved = settings.load()
    theme.apply(saved.theme)
    workspace = Workspace(autoload=load, check=screenshot is None)
    window = MainWindow(workspace, remember=screenshot is None)
    window.show_page(page)
    if screenshot:
        Screenshot(window, workspace, screenshot)
    else:
        window.restoreGeometry(saved.geometry)
        catch_defects(window)
    workspace.open(paths)
    window.show()
    collector = QTimer(application, interval=1000)
    collector.timeout.connect(_collect_garbage)
    collector.start()
    gc.freeze()
    return application.exec()


def _collect_garbage() -> None:
    """Automatic collection is off: see `launch`."""
    counts, thresholds = gc.get_count(), gc.get_threshold()
    due = [generation for generation in range(3) if counts[generation] > thresholds[generation]]
    if due:
        gc.collect(max(due))
