"""`onnxscope run`."""

import signal
from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.cli import reporting
from onnxscope.cli.output import progress
from onnxscope.cli.trial_options import limits_from, setup_from
from onnxscope.model.inspection import inspect
from onnxscope.report import history
from onnxscope.report.record import report_of
from onnxscope.runtimes.runtime import bundled
from onnxscope.trial.session import Session


def main(options: Namespace) -> int:
    inspection = inspect(options.model, bundled().version)
    model = inspection.model
    if options.report:
        check_destination(options.report, model.path, *filter(None, [options.inputs]))
    feeds, supplied = None, {}
    with Session(model, setup_from(options), limits_from(options)) as session:
        signal.signal(signal.SIGINT, lambda *_: session.stop())
        outcome = session.load()
        if outcome.ok and not options.load_only:
            from onnxscope.tensors.plan import plan, read_supplied

            given = read_supplied(session.model, options.inputs) if options.inputs else {}
            inputs = plan(session.model, given, options.seed)
            feeds, supplied = inputs.feeds, inputs.supplied
            outcome = session.run(inputs.values)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    report = report_of(session, outcome, inspection, feeds)
    reporting.show(report, as_json=options.json)
    try:
        report = history.remember(report, supplied)
    except UserError as error:
        progress(f"This outcome was not added to the history. {error}")
    if options.report:
        reporting.export(report, supplied, options)
    return 0 if outcome.ok else 1
