"""`onnxscope run`."""

from argparse import Namespace
from functools import partial
from typing import TYPE_CHECKING

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.base.stop import StopToken
from onnxscope.base.text import quoted
from onnxscope.base.units import listed
from onnxscope.cli import reporting
from onnxscope.cli.interrupt import stopping_on_ctrl_c
from onnxscope.cli.output import progress
from onnxscope.cli.trial_options import limits_from, setup_from
from onnxscope.model.graph import Format, Model
from onnxscope.model.inspection import inspect
from onnxscope.report.record import report_of
from onnxscope.runtimes.runtime import bundled
from onnxscope.trial.ort_format import refuse_damaged
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.run import run_trial

if TYPE_CHECKING:
    from onnxscope.tensors.auto.planner import Plan


def main(options: Namespace) -> int:
    inspection = inspect(options.model, bundled().version)
    model = inspection.model
    if options.load_only and options.save_outputs:
        raise UserError("--load-only gives no outputs to save.", "Leave out one of the two flags.")
    for destination in filter(None, (options.report, options.save_outputs)):
        from onnxscope.cli.input_options import files_read

        check_destination(destination, *inspection.stamps, *files_read(options))
    # Inputs are checked before anything is loaded, except for an .ort model, which must be loaded to tell its own.
    plan = None if options.load_only or model.format is Format.ORT else _plan(options, model)
    stop, setup = StopToken(), setup_from(options)
    exposed = [name for name in options.tensor if name not in _outputs(model)]
    inputs = None if options.load_only else plan or partial(_plan, options)
    with stopping_on_ctrl_c(stop.set):
        trial = run_trial(
            model, setup, limits_from(options), inputs, stop=stop, repeats=options.repeat, exposed=exposed
        )
    outcome = trial.outcome
    refuse_damaged(model, outcome)
    if (outcome.status, outcome.stage) == (Status.ERROR, Stage.START):
        raise UserError(outcome.message, outcome.advice)
    report, supplied = report_of(trial, inspection), trial.supplied
    try:
        reporting.show(report, as_json=options.json)
    finally:  # Also when the reader of our output has gone.
        report = reporting.remember(report, supplied)
        if options.report:
            reporting.export(report, supplied, options)
    if options.save_outputs and trial.outputs:
        from onnxscope.tensors.save import save

        chosen = {name: trial.outputs[name] for name in options.output or trial.outputs}
        save(
            options.save_outputs,
            chosen,
            options.sample_rate or (plan or _plan(options, trial.model)).planner.sample_rate,
        )
        progress(f"Wrote the outputs to {options.save_outputs}")
    return 0 if outcome.as_expected else 1


def _outputs(model: Model) -> list[str]:
    return [value.name for value in model.graph.outputs]


def _plan(options: Namespace, model: Model) -> "Plan":
    from onnxscope.cli.input_options import plan_from
    from onnxscope.tensors.save import check_format

    for name in set(options.tensor) - {name for node in model.graph.nodes for name in node.outputs}:
        raise UserError(f"No node of the main graph makes {quoted(name)}.", "The Graph page names each tensor.")
    outputs = list(dict.fromkeys([*_outputs(model), *options.tensor]))
    for name in set(options.output) - set(outputs):
        raise UserError(f"The model has no output {quoted(name)}.", f"It has {listed(list(map(quoted, outputs)), 12)}.")
    if options.save_outputs:
        check_format(options.save_outputs, options.output or outputs)
    return plan_from(options, model)
