"""Jobs, their queue, and the rule that nothing overlaps a timed run."""

import subprocess
import sys
import threading
import time
from contextlib import suppress

import grimp
import psutil
import pytest
from PySide6.QtCore import QObject
from shiboken6 import delete

from onnxscope.base.errors import UserError
from onnxscope.gui.pages.lazy import LazyPage
from onnxscope.gui.state.jobs import Job, JobCancelledError, JobQueue, Schedule, discard_jobs
from onnxscope.runtimes.runtime import bundled
from onnxscope.tensors.sources.sets import open_set
from tests.support.failures import Case
from tests.support.models import CRASHING, DOUBLE, HEALTHY
from tests.support.processes import workers_of
from tests.support.widgets import press, wait, words


@pytest.fixture
def owner(qtbot):
    return QObject()


def until_stopped(job):
    while True:
        job.stop.check()
        time.sleep(0.002)


def refuse(_):
    raise UserError("No.")


def test_progress_and_the_result_arrive_in_order_on_the_ui_thread(qtbot, owner):
    seen = []

    def note(value):
        seen.append((value, threading.current_thread()))

    def work(job):
        job.progress(note)("half")
        return threading.current_thread() is threading.main_thread()

    job = Job(owner, work, note).start()
    wait(qtbot, lambda: not job.active)
    assert seen == [("half", threading.main_thread()), (False, threading.main_thread())]


def test_a_user_error_and_a_cancellation_are_results(qtbot, owner):
    failed, cancelled = [], []
    Job(owner, refuse, failed.append).start()
    Job(owner, until_stopped, cancelled.append).start().cancel()
    wait(qtbot, lambda: failed and cancelled)
    assert [str(error) for error in failed] == ["No."]
    assert [type(error) for error in cancelled] == [JobCancelledError]


def test_a_defect_calls_back_frees_the_queue_and_is_raised(qtbot, owner):
    queue, results = JobQueue(), []
    with qtbot.captureExceptions() as raised:
        queue.submit(Job(owner, lambda _: 1 / 0, results.append))
        queue.submit(Job(owner, lambda _: "next", results.append))
        wait(qtbot, lambda: len(results) == 2)
    assert ("an error of its own" in str(results[0]), results[1]) == (True, "next")
    assert [kind for kind, _, _ in raised] == [ZeroDivisionError]


@pytest.mark.parametrize("end", [delete, discard_jobs])
def test_an_owner_that_is_gone_stops_its_jobs_and_hears_nothing(qtbot, owner, end):
    queue, heard, after, child = JobQueue(), [], [], QObject(owner)

    def work(job):
        job.progress(heard.append)("progress")
        until_stopped(job)

    queue.submit(Job(child, work, heard.append))
    queue.submit(Job(child, heard.append, heard.append))
    queue.add_chore(lambda: None, after.append)
    end(owner)
    wait(qtbot, lambda: after)
    assert heard == []


def test_a_job_replaces_an_older_one(qtbot, owner):
    queue, results = JobQueue(), []
    older = queue.submit(Job(owner, until_stopped, results.append))
    queue.submit(Job(owner, lambda _: "newer", results.append, replaces=older))
    assert wait(qtbot, lambda: results) == ["newer"]


def test_a_waiting_job_is_cancelled_at_once_and_never_runs(qtbot, owner):
    queue, ran, results = JobQueue(), [], []
    first = queue.submit(Job(owner, until_stopped))
    second = queue.submit(Job(owner, ran.append, results.append))
    assert (queue.is_waiting(first), queue.is_waiting(second)) == (False, True)
    second.cancel()
    assert isinstance(wait(qtbot, lambda: results)[0], JobCancelledError)
    assert first.active
    first.cancel()
    queue.drain(seconds=10)
    assert ran == []


def test_a_timed_job_runs_alone_and_what_it_interrupted_starts_again(qtbot, owner):
    queue, running, company, release = JobQueue(), set(), [], threading.Event()

    def submit(name, schedule):
        def work(job):
            running.add(name)
            company.append((name, set(running)))
            while not (release.wait(0.002) or job.stop.is_set()):
                pass
            time.sleep(0.05)
            running.remove(name)
            return name

        return queue.submit(Job(owner, work, results.append), schedule)

    results = []
    for name, schedule in (("check", Schedule.RESTARTABLE), ("load", Schedule.SERIAL), ("pip", Schedule.INSTALL)):
        submit(name, schedule)
    wait(qtbot, lambda: running == {"check", "load", "pip"})
    timed, _ = submit("run", Schedule.TIMED), submit("probe", Schedule.RESTARTABLE)
    wait(qtbot, lambda: running == {"load", "pip"})
    assert queue.is_waiting(timed)
    release.set()
    wait(qtbot, lambda: len(results) == 5)
    assert company[3] == ("run", {"run"})
    assert {name for name, _ in company[4:]} == {"check", "probe"}
    assert not any("run" in names for _, names in company[4:])
    assert (results[2], sorted(results)) == ("run", ["check", "load", "pip", "probe", "run"])


def test_draining_does_the_chores_without_an_event_loop(owner):
    queue, done = JobQueue(), []
    for number in range(3):
        queue.add_chore(lambda number=number: done.append(number))
    queue.drain(seconds=10)
    assert done == [0, 1, 2]


def python_children():
    """The pids of all the Python processes that we have started."""
    found = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "python" in child.exe():
                found.add(child.pid)
    return found


def test_no_process_starts_beside_a_run_and_all_that_waited_follows(qtbot, window, opened, tmp_path):
    before = python_children()  # Such as the tests' fork server.
    case, workspace = Case("loop-never-ends"), window.workspace
    window.show_page("run")
    document, page = opened(case.model(tmp_path)), window.page.inner
    page.run_state.use(open_set(case.inputs(), document.inspection.model.graph))
    worker = document.session
    document.check()
    wait(qtbot, lambda: len(python_children() - before) == 2)
    page.run.click()
    wait(qtbot, lambda: worker.stage == "run")
    window.setup_bar.provider.showPopup()
    window.setup_bar.provider.hidePopup()
    assert "after the timed run" in window.setup_bar.provider.itemText(1)
    for _ in range(30):
        assert python_children() - before == {worker.pid}
        qtbot.wait(20)
    press(window, "Stop")
    wait(qtbot, lambda: document.checker_findings is not None)
    providers = wait(qtbot, lambda: workspace.runtime_list.providers_of(bundled()))
    assert "CPUExecutionProvider" in [state.name for state in providers if state.usable]


def test_a_comparison_goes_on_while_another_model_waits(qtbot, window, opened, tmp_path):
    case = Case("loop-never-ends")
    window.show_page("compare")
    endless, page = opened(case.model(tmp_path)), window.page.inner
    state = page.state
    state.run_state.use(open_set(case.inputs(), endless.inspection.model.graph))
    page.compare.click()
    wait(qtbot, lambda: "Setup 1 of 2" in page.summary.text())
    window.workspace.open([HEALTHY])
    wait(qtbot, lambda: "healthy.onnx is waiting for its turn" in words(window.banner))
    rows = window.models.list
    assert [rows.item(row).text().split()[1] for row in (0, 1)] == ["Comparing…", "Waiting…"]
    assert len(workers_of()) <= 1
    rows.setCurrentRow(0)
    assert state.running
    assert "Comparing" in words(window.banner)
    rows.setCurrentRow(1)
    window.workspace.close(endless)
    wait(qtbot, lambda: "loaded the model" in words(window.banner))


def test_a_diagnosis_ends_with_its_answer_behind_another_model(qtbot, window, opened, model_file):
    crashing = opened(CRASHING)
    press(window.banner, "Diagnose")
    wait(qtbot, lambda: crashing.in_series)
    other = opened(model_file(DOUBLE))
    assert other.report.outcome.ok
    assert crashing.report.diagnosis.optimizers == ("SkipLayerNormFusion",)
    window.models.list.setCurrentRow(0)
    assert "in SkipLayerNormFusion" in window.page.inner.summary.text()


def test_no_file_of_the_window_imports_itself_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("onnxscope", cache_dir=None)
    modules = graph.find_descendants("onnxscope.gui")
    imports = [(module, other) for module in modules for other in graph.find_modules_directly_imported_by(module)]
    assert [(module, other) for module, other in imports if graph.chain_exists(other, module)] == []


def test_what_a_page_imports_in_the_background_brings_no_qt(window):
    pages = [page for page in (*window.pages.values(), window.imported_page) if isinstance(page, LazyPage)]
    modules = ", ".join(f"onnxscope.{name}" for page in pages for name in page.without_qt)
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'PySide6' not in sys.modules"], check=True)
