"""`onnxscope compare`."""

from argparse import Namespace
from pathlib import Path

from onnxscope.base.errors import UserError, file_error
from onnxscope.base.files import check_destination
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.base.units import format_duration, listed
from onnxscope.cli import reporting
from onnxscope.cli.input_options import files_read, plan_from
from onnxscope.cli.interrupt import stopping_on_ctrl_c
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.cli.trial_options import custom_op_libraries, limits_from, runtime_from, setup_from_pairs
from onnxscope.compare import wording
from onnxscope.compare.comparer import Comparer, Method, default_setups
from onnxscope.compare.results import Comparison
from onnxscope.model.graph import Format
from onnxscope.model.inspection import inspect
from onnxscope.report import comparison as exports
from onnxscope.report.record import Report, report_of
from onnxscope.runtimes.runtime import bundled
from onnxscope.tensors.figures import Tolerance
from onnxscope.trial.ort_format import with_signature

_SLOWEST_SHOWN = 8


def main(options: Namespace) -> int:
    inspection = inspect(options.model, bundled().version)
    if inspection.model.format is Format.ORT:
        inspection = with_signature(inspection)
    if options.export:
        exports.check_format(options.export)
        check_destination(options.export, *inspection.stamps, *files_read(options))
    if options.reports and options.reports.is_file():
        raise UserError(f"{options.reports} is a file.", "Name a folder for the reports.")
    plan, libraries = plan_from(options, inspection.model), custom_op_libraries(options)
    setups = [setup_from_pairs(written, options.runtime) for written in options.setup]
    setups = [
        replace(s, custom_op_libraries=libraries) for s in setups or default_setups(runtime_from(options.runtime))
    ]
    tolerance = Tolerance(options.rtol, options.atol)
    method = Method(limits_from(options), options.repeat, tolerance, options.profile, not options.no_divergence)
    stop, reports = StopToken(), []
    comparer = Comparer(plan, method, stop, progress)
    comparer.on_trial = lambda trial: reports.append(report_of(trial, inspection))
    with stopping_on_ctrl_c(stop.set):
        *_, comparison = comparer.compare(setups)
    supplied = comparer.inputs.supplied if comparer.inputs else {}
    reports = [report if report.outcome.ok else reporting.remember(report, supplied) for report in reports]
    if options.json:
        print_json(exports.as_object(comparison))
    else:
        _show(comparison)
    if options.export:
        exports.export(options.export, comparison)
    if options.reports:
        _write_reports(options.reports, reports)
    return 0 if comparison.all_is_well else 1


def _show(comparison: Comparison) -> None:
    say("\n".join([*wording.conclusions(comparison), ""]))
    rows = [wording.cells(comparison, index) for index in range(len(comparison.rows))]
    table("", [wording.HEADERS, *rows], right=wording.NUMBER_COLUMNS)
    for index, row in enumerate(comparison.rows):
        if not row.outcome.as_expected:
            say(f"\n{row.setup.title}\n  {row.outcome.message}")
        if row.agreements and index != comparison.baseline:
            lines = [wording.AGREEMENT_HEADERS, *wording.agreement_cells(comparison, row)]
            table(f"{row.setup.title}, against the baseline", lines, right=(2, 3, 4, 5))
        operators = wording.by_operator(row.profile)[:_SLOWEST_SHOWN]
        lines = [[format_duration(seconds), f"{count:,}", name] for name, count, seconds in operators]
        table(f"{row.setup.title}: slowest operators", lines, right=(0, 1))
        lines = [
            [format_duration(e.seconds), e.op_type, listed(e.origins, 3) or e.node]
            for e in row.profile[:_SLOWEST_SHOWN]
        ]
        table(f"{row.setup.title}: slowest nodes", lines, right=(0,))


def _write_reports(folder: Path, reports: list[Report]) -> None:
    from onnxscope.report import archive

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise file_error(error, folder, "write") from error
    for number, report in enumerate(reports, 1):
        archive.write(folder / f"{number}-{report.outcome.status}.zip", report, archive.parts(report))
    progress(f"Wrote a report for each setup to {folder}")
