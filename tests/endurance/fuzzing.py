"""Our parsers under atheris (`pip install atheris`): a result or a clear refusal, never an exception or a hang.

SECONDS in the environment is the time for each. A finding is saved in the current folder.
"""

import contextlib
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.benchmarks.measure import Result

TENSORS = ["[[1, 2.5], [3, -4e3]]", "a;b\n1,5;2\n", "array([1., nan], dtype=float32)", '{"a": 1}', "uniform(0, 1)"]
PARSERS = ("model.inspection", "tensors.sources.literal", "explain.reading", "report.machines", "report.trust")


def model(content, file):
    from onnxscope.model.inspection import inspect

    # A model written as text is parsed by onnx, in a child, and a trial of that is too slow to count.
    file.write_bytes(b"\x08" + content[1:] + b"\0" * (b"\0" not in content[:99]))
    inspect(file, "1.32.0").summary.facts()


def tensor_text(content, _):
    from onnxscope.base.text import decode
    from onnxscope.model.values import from_runtime
    from onnxscope.tensors.fit import fit
    from onnxscope.tensors.sources.literal import read_text
    from onnxscope.tensors.sources.source import ReadOptions

    kinds = (
        "tensor(float)",
        "tensor(int8)",
        "tensor(string)",
        "tensor(bool)",
        "seq(tensor(float))",
        "map(string,tensor(float))",
    )
    declared = from_runtime("x", kinds[len(content) % len(kinds)], ["n", 2][: len(content) % 5])
    fit(read_text(decode(content), declared, ReadOptions()), declared)


def log(content, file):
    from onnxscope.explain.reading import explain_file
    from onnxscope.report import facts, machines

    file.write_bytes(content)
    told = explain_file(file)
    machines.as_markdown([machines.machine_of("log", told)])
    facts.stack_text(told.frames), facts.log_facts(told)


def report(content, file):
    from onnxscope.report import facts, machines, opening, plot, trust

    file.write_bytes(content)
    received = opening.open_report(file)
    found = received.report
    machines.as_markdown([machines.machine_of("report", received)])
    facts.outcome_facts(found), facts.setup_facts(found), facts.model_facts(found), facts.system_facts(found.system)
    facts.stack_text(found.outcome.failure.backtrace), trust.safe_setup(found), trust.safe_limits(found)
    if found.timeline.samples:
        plot.lay_out(found.timeline)


def seeds(folder):
    from tests.support.failures import CASES
    from tests.support.logs import ARM_LOGCAT
    from tests.support.models import CRASHING
    from tests.support.processes import onnxscope

    onnxscope("run", CRASHING, "--report", folder / "seed.zip")
    record = re.sub(rb"\n *", b"", zipfile.ZipFile(folder / "seed.zip").read("report.json"))
    sources = (path.read_text() for path in (Path(__file__).parents[1] / "explain").glob("*.py"))
    logs = [ARM_LOGCAT, *(text for source in sources for text in source.split('"""')[1::2])]
    return {
        "model": [case.model(folder).read_bytes() for case in CASES if "buried" not in case.name],
        "tensor_text": [text.encode() for text in TENSORS],
        "log": [text.encode() for text in logs],
        "report": [record, (folder / "seed.zip").read_bytes()],
    }


def results():
    folder = Path(os.environ["ONNXSCOPE_HOME"])
    for target, contents in seeds(folder).items():
        (corpus := folder / target).mkdir()
        for number, content in enumerate(contents):
            (corpus / str(number)).write_bytes(content)
        limits = (f"-max_total_time={os.environ.get('SECONDS', '120')}", "-timeout=20", "-max_len=20000")
        done = subprocess.run([sys.executable, "-m", __name__, target, *limits, corpus], capture_output=True)
        said = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode:
            print(done.stdout.decode(errors="replace")[-3000:], said[-600:])
        runs = re.findall(r"^#(\d+)", said, re.MULTILINE)[-1:]
        yield Result(f"findings in {target}, in {''.join(runs)} runs", int(done.returncode != 0), None, 0, "")


if __name__ == "__main__":
    import importlib

    import atheris

    from onnxscope.base.errors import UserError

    with atheris.instrument_imports(include=["onnxscope"]):
        for module in PARSERS:
            importlib.import_module(f"onnxscope.{module}")
    parse, scratch = globals()[sys.argv.pop(1)], Path(os.environ["ONNXSCOPE_HOME"], "input")

    def attempt(content):
        with contextlib.suppress(UserError):
            parse(content, scratch)

    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()
