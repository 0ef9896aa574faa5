"""`onnxscope diagnose`."""

import textwrap
from argparse import Namespace
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import absolute, check_destination
from onnxscope.base.stop import StopToken
from onnxscope.cli import reporting
from onnxscope.cli.input_options import files_read, plan_from
from onnxscope.cli.interrupt import stopping_on_ctrl_c
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.cli.trial_options import limits_from, runtime_from, setup_from
from onnxscope.diagnose.case import DiagnoseOptions
from onnxscope.diagnose.releases import OFFER
from onnxscope.diagnose.result import Diagnosis
from onnxscope.diagnose.search import FILES_MADE, diagnose, other_runtimes
from onnxscope.diagnose.wording import what_is_lacking
from onnxscope.model.graph import Format
from onnxscope.model.inspection import inspect
from onnxscope.report.record import diagnosed_report
from onnxscope.trial.ort_format import with_signature


def main(options: Namespace) -> int:
    inspection = inspect(options.model, None)
    if inspection.model.format is Format.ORT:
        inspection = with_signature(inspection)
    out = absolute(options.out or Path(f"{inspection.model.path.stem}-diagnosis"))
    if out.is_file():
        raise UserError(f"{out} is a file.", "Name a folder with --out.")
    for destination in filter(None, [options.report, *(out / name for name in FILES_MADE if out.is_dir())]):
        check_destination(destination, *inspection.stamps, *files_read(options))
    plan, setup, stop = plan_from(options, inspection.model), setup_from(options), StopToken()
    runtimes = [runtime_from(written) for written in options.try_runtime] or other_runtimes(setup)
    search = DiagnoseOptions(setup, limits_from(options), out, runtimes, options.budget, options.find_release)
    with stopping_on_ctrl_c(stop.set):
        found = diagnose(plan, search, stop, _tell)
    diagnosis = found.diagnosis
    if options.json:
        print_json(diagnosis)
    else:
        _show(diagnosis, options.language)
        if diagnosis.failure_rate[0] and not options.find_release:
            say(f"\n--find-release looks for the releases where this fault begins and ends. {OFFER}")
    if found.first_trial:
        supplied = plan.supplied
        report = reporting.remember(diagnosed_report(found.first_trial, diagnosis, inspection), supplied)
        if options.report:
            reporting.export(report, supplied, options)
    return int(diagnosis.status != "ok")


def _tell(diagnosis: Diagnosis) -> None:
    last = diagnosis.evidence[-1]
    progress(f"{last.step}: {last.change}: {last.effect}")


def _show(diagnosis: Diagnosis, language: str) -> None:
    say(diagnosis.summary)
    lines = (line for entry in diagnosis.workarounds for line in (entry.description, f"  {entry.cost}"))
    table("Tried, and works (cheapest first)", [[line] for line in lines if line.strip()])
    snippets = ((entry, snippet) for entry in diagnosis.workarounds for snippet in entry.snippets)
    for entry, snippet in snippets:
        if snippet.language.lower() == language:
            say(f"\n{entry.description} In {snippet.language}:")
            if snippet.lacks:
                say(f"  {what_is_lacking(snippet, diagnosis)}")
            else:
                say(textwrap.indent(snippet.code.rstrip(), "    "))
                break
    table("Files", diagnosis.files())
    table("Not known", [[words] for words in diagnosis.unknowns])
