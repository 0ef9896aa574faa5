"""`onnxscope graph`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.output import print_json, say


def main(options: Namespace) -> int:
    result = api.graph(**keywords_of(options))
    if options.json:
        print_json(result)
    else:
        say(f"Drew {result.boxes:,} boxes in {result.path}.")
    return 0
