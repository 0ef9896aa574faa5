"""`onnxscope history`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.api.reports import HistoryResult
from onnxscope.api.results import RunResult
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.outcomes import print_trial
from onnxscope.cli.output import print_json, say, table


def main(options: Namespace) -> int:
    result: HistoryResult | RunResult = api.history(**keywords_of(options))
    if options.json:
        print_json(result)
    elif isinstance(result, RunResult):
        print_trial(result.details)
    elif entries := result.entries:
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
