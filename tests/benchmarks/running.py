"""Timing a model, and showing a huge output."""

import json
import os
from pathlib import Path

from tests.benchmarks.measure import Result, median_round, python, run
from tests.support.downloads import real_model
from tests.support.models import build, save
from tests.support.processes import ONNXSCOPE

RUNS, TOKENS = 100, 64
BARE_LOOP = f"""
import statistics, sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, sys.argv[3])
session = onnxruntime.InferenceSession(sys.argv[1], options)
feeds = {{value.name: numpy.ones((1, {TOKENS}), numpy.int64) for value in session.get_inputs()}}
seconds = []
for _ in range(int(sys.argv[2])):
    start = time.perf_counter()
    session.run(None, feeds)
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds[1:]) * 1000)
"""
GIGABYTE = """g (float[1] x) => (float[16384, 16384] y) {
    size = Constant <value_ints = [16384, 16384]> ()
    y = Expand (x, size)
}"""
# Runs the model in the real window, opens each view, then scrolls the table by big and small steps.
HUGE_OUTPUT = """
import re, statistics, sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication
application = QApplication()
from onnxscope.gui import theme
from onnxscope.gui.state.workspace import Workspace
from onnxscope.gui.window import MainWindow

peak = 0
def anonymous():
    return int(re.search(r"RssAnon:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
def until(condition):
    global peak
    while not condition():
        application.processEvents()
        peak = max(peak, anonymous())
        time.sleep(0.005)

theme.apply("light")
window = MainWindow(Workspace(check=False, remember=False))
window.show()
window.show_page("run")
window.workspace.open([Path(sys.argv[1])])
until(lambda: window.workspace.current and window.workspace.current.report and window.is_drawn)
before, page = anonymous(), window.page.inner
page.start()
until(lambda: page.run_state.document.last_run and window.is_drawn)
for view in ("Histogram", "Heat map", "Table"):
    page.results.viewer.choose(view)
    until(lambda: window.is_drawn)
table, frames = page.results.viewer.view.table, []
for step in range(200):
    start = time.perf_counter()
    table.verticalScrollBar().setValue(step * 80 if step < 100 else 8000 + step * 3)
    application.processEvents()
    frames.append(time.perf_counter() - start)
print(max(peak, anonymous()) - before, statistics.quantiles(frames, n=20)[-1] * 1000)
window.close()
"""


def results():
    minilm, ours, theirs = real_model("minilm"), [], []
    flags = ["--repeat", RUNS, "--dim", f"sequence_length={TOKENS}", "--json"]
    flags += ["--input", "input_ids=ones", "token_type_ids=ones"]
    for _ in range(21):
        ours.append(json.loads(run([*ONNXSCOPE, "run", minilm, *flags])[1])["latency_ms"]["median"])
        theirs.append(float(run(python(BARE_LOOP, minilm, RUNS, "ORT_ENABLE_ALL"))[1]))
    yield Result("MiniLM's median latency, against a bare loop", *median_round(ours, theirs), 1.05, "ms")

    model = save(build(GIGABYTE), Path(os.environ["ONNXSCOPE_HOME"], "gigabyte.onnx"))
    added, frame = map(float, run(python(HUGE_OUTPUT, model))[1].split()[-2:])
    yield Result("the window's own memory that a 1 GB output adds", added, None, 200, "MB")
    yield Result("a scroll step in its table, p95", frame, None, 33, "ms")
