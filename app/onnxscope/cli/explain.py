"""`onnxscope explain`."""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from onnxscope import api
from onnxscope.api.logs import SavedOffer
from onnxscope.base.errors import UserError
from onnxscope.cli.keywords import flags_of
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.explain.result import Explanation
from onnxscope.report.facts import frame_rows, log_facts


def main(options: Namespace) -> int:
    flags = flags_of(options)
    if options.log == "-":
        if sys.stdin is None:
            raise UserError("There is no standard input to read.", "Name a file.")
        if sys.stdin.isatty():
            progress(f"Paste the log, then press {'Ctrl+Z and Enter' if os.name == 'nt' else 'Ctrl+D'}.")
        flags["log"] = sys.stdin.buffer
    result = api.explain(**flags)
    if options.json:
        print_json(result, failed=result.failed)
        return 0
    _show(result)
    if options.model:
        _show_model(result.model_findings, result.offers)
    return 0


def _show(explanation: Explanation) -> None:
    say(explanation.summary)
    table("From the log", log_facts(explanation))
    table("Frames, innermost first", frame_rows(explanation.frames), right=[0])
    faults = [
        row
        for fault in explanation.known_faults
        for row in ((fault.confidence, fault.title), ("", fault.cause), ("", fault.source))
    ]
    table("Known faults", faults)
    table("What to try", [("-", step) for step in explanation.advice])


def _show_model(findings: Sequence[str], offers: Sequence[SavedOffer]) -> None:
    rows = [("-", finding) for finding in findings]
    rows += [
        row
        for offer in offers
        for row in (
            ("-", offer.finding),
            ("", f"Wrote {offer.path}" if offer.path else f"{offer.action}: add --out DIR."),
        )
    ]
    table("The model", rows or [("No trigger that can be looked for in this model is known for this log.",)])
