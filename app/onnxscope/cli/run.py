"""`onnxscope run`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.outcomes import print_trial
from onnxscope.cli.output import print_json


def main(options: Namespace) -> int:
    result = api.run(**keywords_of(options))
    if options.json:
        print_json(result)
    else:
        print_trial(result.details)
    return 0 if result.ok else 1
