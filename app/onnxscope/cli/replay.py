"""`onnxscope replay`."""

from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute
from onnxscope.base.stop import StopToken
from onnxscope.cli import reporting
from onnxscope.cli.input_options import request_from
from onnxscope.cli.interrupt import stopping_on_ctrl_c
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.cli.trial_options import changed_setup, runtime_from
from onnxscope.report import trust
from onnxscope.report.opening import open_report
from onnxscope.report.replay import Replay
from onnxscope.trial.setup import Limits


def main(options: Namespace) -> int:
    received, stop = open_report(absolute(options.recorded)), StopToken()
    recorded = received.report
    release = trust.official_release(recorded)
    if options.install and not (release or trust.installed_release(recorded)):
        raise UserError("The report's runtime is no official package of ONNX Runtime.", "Choose one with --runtime.")
    if release and options.install:
        runtime_from(release)
    elif release and not (options.runtime or trust.installed_release(recorded)):
        progress(f"{release} is not installed, so the bundled runtime stands in. --install would download it.")
    replay = Replay(received, options.model and absolute(options.model))
    replay.setup = changed_setup(replay.setup, options)
    replay.limits = Limits(options.timeout or replay.limits.timeout, options.memory_limit or replay.limits.memory)
    with stopping_on_ctrl_c(stop.set):
        found = replay.run(stop, lambda planner: request_from(options, planner))
    if options.json:
        told = {"same": found.same, "verdict": found.verdict, "differences": found.differences}
        print_json(found.report.outcome, {**told, "recorded": recorded.outcome})
    else:
        say(found.verdict)
        table("", [("Recorded", recorded.outcome.headline), ("Here", found.report.outcome.headline)])
        table("Unlike the recorded trial", [(words,) for words in found.differences])
        say()
        reporting.show(found.report, as_json=False)
    reporting.remember(found.report, found.supplied)
    return 0 if found.report.outcome.ok else 1
