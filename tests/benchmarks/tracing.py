"""What tracing the worker costs, against the same trial with ptrace refused."""

import time
from unittest.mock import patch

from onnxscope.model.read import read_model
from onnxscope.process.native import linux
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request
from onnxscope.trial.session import Session
from tests.benchmarks.measure import Result, median_round, python, side_by_side
from tests.support.downloads import real_model
from tests.support.models import CRASHING

ROUNDS = 61
# In a process of its own, so that it pays for importing pyelftools and for reading the library.
CRASH = """
import sys
from onnxscope.model.read import read_model
from onnxscope.process.native import linux
from onnxscope.trial.session import Session
if sys.argv[2] == "untraced":
    linux.ptrace = lambda *_: -1
with Session(read_model(sys.argv[1])) as session:
    assert bool(session.load().failure.backtrace) == (sys.argv[2] == "traced")
"""


def load_and_run(model, inputs):
    start = time.perf_counter()
    with Session(model) as session:
        assert session.load().ok
        assert session.run(inputs, 10).ok
        return time.perf_counter() - start


def results():
    model = read_model(real_model("minilm"))
    plan = Plan(Planner(model), Request())
    inputs, traced, untraced = plan.build(plan.first).values, [], []
    for _ in range(ROUNDS):
        traced.append(load_and_run(model, inputs))
        with patch.object(linux, "ptrace", lambda *_: -1):
            untraced.append(load_and_run(model, inputs))
    yield Result("a load and ten runs of MiniLM, traced", *median_round(traced, untraced), 1.03)
    with_frames, without = side_by_side(python(CRASH, CRASHING, "traced"), python(CRASH, CRASHING, "untraced"))
    yield Result("what the frames add to a crash", with_frames.seconds - without.seconds, None, 0.5)
