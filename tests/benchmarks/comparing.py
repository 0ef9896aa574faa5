"""What comparing costs beyond the loads and runs themselves."""

from tests.benchmarks.measure import Result, median_round, python, run
from tests.benchmarks.running import BARE_LOOP, TOKENS
from tests.support.downloads import real_model
from tests.support.processes import ONNXSCOPE

RUNS = 50
LEVELS = {"none": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "all": "ORT_ENABLE_ALL"}


def results():
    minilm, ours, theirs = real_model("minilm"), [], []
    setups = [word for level in LEVELS for word in ("--setup", f"opt-level={level}")]
    compare = [*ONNXSCOPE, "compare", minilm, *setups, "--repeat", RUNS, "--dim", f"sequence_length={TOKENS}"]
    for _ in range(9):
        ours.append(run(compare)[0].seconds)
        theirs.append(sum(run(python(BARE_LOOP, minilm, RUNS, level))[0].seconds for level in LEVELS.values()))
    yield Result("three setups of MiniLM, against three bare processes", *median_round(ours, theirs), 1.3)
