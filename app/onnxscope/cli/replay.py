"""`onnxscope replay`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.outcomes import print_trial
from onnxscope.cli.output import print_json, say, table


def main(options: Namespace) -> int:
    result = api.replay(**keywords_of(options))
    if options.json:
        print_json(result)
    else:
        say(result.verdict)
        table("", [("Recorded", result.recorded.headline), ("Here", result.headline)])
        table("Unlike the recorded trial", [(words,) for words in result.differences])
        say()
        print_trial(result.details.report)
    return 0 if result.ok else 1
