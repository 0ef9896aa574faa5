"""`onnxscope watch`."""

import sys
from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.outcomes import print_trial
from onnxscope.cli.output import print_json, say


def main(options: Namespace) -> int:
    keywords = keywords_of(options)
    if options.program[:1] == ["--"]:
        keywords["program"] = options.program[1:]
    result = api.watch(**keywords, stdout=sys.stderr if options.json else None)
    if options.json:
        print_json(result)
    else:
        say()
        print_trial(result.details)
    return 0 if result.ok else 1
