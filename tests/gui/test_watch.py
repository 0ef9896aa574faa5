import shlex
import sys

import psutil
import pytest

from onnxscope.gui.dialogs.export import ExportDialog
from onnxscope.gui.dialogs.watch import WatchDialog
from tests.support.models import CRASHING
from tests.support.processes import is_gone
from tests.support.widgets import dialog, press, wait, words

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux traces a program")


def watch(qtbot, window, command):
    window.commands.actions["watch"].trigger()
    asked = dialog(qtbot, window, WatchDialog)
    asked.command.setText(command)
    asked.confirm.click()
    return window.workspace.imported.current


def test_from_a_crash_in_a_program_to_the_diagnosis_of_its_model(qtbot, window):
    script = f"import onnxruntime; onnxruntime.InferenceSession({str(CRASHING)!r})"
    item = watch(qtbot, window, shlex.join([sys.executable, "-c", script]))
    wait(qtbot, lambda: "fails without the program too" in words(window))
    assert "runtime loaded" in [period.label for period in item.report.timeline.periods()]
    press(window, "Export report…")
    export = dialog(qtbot, window, ExportDialog)
    wait(qtbot, lambda: "can hold secrets" in words(export))
    assert "InferenceSession" in export.preview.toPlainText()
    export.close()
    press(window, "Diagnose")
    wait(qtbot, lambda: window.workspace.current and window.workspace.current.in_series)
    assert (window.workspace.current.path, window.workspace.setup) == (CRASHING, item.report.setup)
    assert item.report.setup.runtime in window.workspace.runtime_list.runtimes


def test_a_running_program_shows_its_output_and_stop_ends_it(qtbot, window):
    item = watch(qtbot, window, "sh -c 'echo $$; sleep 600'")
    wait(qtbot, lambda: item.recording.last_lines(1) and "now " in words(window))
    process = psutil.Process(int(item.recording.last_lines(1)[0]))
    window.commands.actions["stop"].trigger()
    wait(qtbot, lambda: "You stopped sh" in words(window))
    assert is_gone(process)


def test_a_program_that_does_not_exist(qtbot, window):
    watch(qtbot, window, "nonesuch --help")
    wait(qtbot, lambda: "no program nonesuch" in words(window))
