"""`onnxscope history`."""

from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.cli import reporting
from onnxscope.cli.output import print_json, say, table
from onnxscope.report import history


def main(options: Namespace) -> int:
    entries = history.entries()
    if options.entry or options.report:
        numbered = {str(number): entry for number, entry in enumerate(entries, 1)}
        if not (entry := numbered.get(options.entry or "1")):
            raise UserError(f"The history has no entry {options.entry or 1}.", "`onnxscope history` lists them.")
        report, supplied = history.recall(entry)
        reporting.show(report, as_json=options.json)
        if options.report:
            reporting.export(report, supplied, options)
    elif options.json:
        print_json({"entries": entries})
    elif entries:
        rows = [
            (
                str(number),
                f"{entry.created.astimezone():%Y-%m-%d %H:%M}",
                entry.status,
                entry.group,
                entry.model,
                entry.headline,
            )
            for number, entry in enumerate(entries, 1)
        ]
        table("", rows, right=(0,))
    else:
        say("The history is empty. Each load and run is added to it.")
    return 0
