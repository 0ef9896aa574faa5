"""For a screen reader, for the keyboard alone, and after a restart."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QDialog, QSplitter, QTabBar, QWidget

from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.window import MainWindow
from tests.support.logs import ARM_LOGCAT
from tests.support.models import CRASHING, HEALTHY
from tests.support.processes import onnxscope
from tests.support.widgets import dialog, wait


def name_of(control):
    labels = [other for other, _ in QAccessible.queryAccessibleInterface(control).relations(QAccessible.Label)]
    own = control.text() if isinstance(control, QAbstractButton) else ""
    return control.accessibleName() or own or labels or isinstance(control, QTabBar)


def faults_in(top):
    """Controls without a name, and buttons that Tab does not reach."""
    shown = [entry for entry in top.findChildren(QWidget) if entry.isVisible() and entry.window() is top]
    reached = [entry for entry in shown if entry.focusPolicy() & Qt.FocusPolicy.TabFocus and not entry.focusProxy()]
    controls = [entry for entry in reached if not isinstance(entry.parent(), QAbstractSpinBox | QComboBox)]
    unreached = [
        entry for entry in shown if isinstance(entry, QAbstractButton) and entry.text() and entry not in reached
    ]
    return [f"{entry} in {entry.parent()}" for entry in (*(c for c in controls if not name_of(c)), *unreached)]


def test_each_control_of_each_page_has_a_name_and_takes_the_keyboard(qtbot, window, opened, tmp_path):
    faults = faults_in(window)
    document = opened(HEALTHY)
    for name, page in window.pages.items():
        window.show_page(name)
        wait(qtbot, lambda: window.is_drawn)
        page.start()
        qtbot.wait(400)
        wait(qtbot, lambda: not document.busy and window.is_drawn)
        faults += faults_in(window)
    onnxscope("run", CRASHING, "--report", tmp_path / "crash.zip")
    (tmp_path / "phone.log").write_text(ARM_LOGCAT)
    window.workspace.open([tmp_path / "crash.zip", tmp_path / "phone.log"])
    imported = window.workspace.imported
    for item in (imported.overview, *wait(qtbot, lambda: imported.items)):
        imported.select(item)
        wait(qtbot, lambda: window.is_drawn)
        faults += faults_in(window)
    assert faults == []


@pytest.mark.parametrize("action", ["details", "export", "history", "options", "providers", "runtimes", "explain"])
def test_each_dialog_has_named_controls_fits_a_small_screen_and_closes_on_escape(qtbot, window, opened, action):
    opened(CRASHING)
    window.commands.actions[action].trigger()
    shown = dialog(qtbot, window, QDialog)
    assert faults_in(shown) == []
    assert (shown.width() <= 1280, shown.height() <= 680) == (True, True)
    with qtbot.waitSignal(shown.finished):
        qtbot.keyClick(shown, Qt.Key.Key_Escape)


def test_the_layout_comes_back_after_a_restart(qtbot, window, opened):
    opened(HEALTHY)
    for splitter, position in ((window.models.parent(), 290), (window.monitor.parent(), 330)):
        assert isinstance(splitter, QSplitter)
        splitter.moveSplitter(position, 1)
    sizes = window.models.width(), window.monitor.height()
    window.close()

    again = MainWindow(Workspace(check=False))
    qtbot.addWidget(again)
    again.show()
    again.workspace.open([HEALTHY])
    wait(qtbot, lambda: again.monitor and again.is_drawn and not again.workspace.current.busy)
    assert (again.models.width(), again.monitor.height()) == sizes


def test_tab_passes_through_the_side_lists_without_changing_what_is_shown(qtbot, window, opened):
    opened(HEALTHY)
    document = opened(CRASHING)
    window.workspace.imported.paste("Killed")
    window.models.list.setCurrentRow(1)
    for _ in range(30):
        window.focusNextChild()
        assert (window.workspace.current, window.workspace.imported.current) == (document, None)
