"""`onnxscope providers`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import keywords_of
from onnxscope.cli.output import print_json, table
from onnxscope.runtimes.providers import title_of


def main(options: Namespace) -> int:
    result = api.providers(**keywords_of(options))
    if options.json:
        print_json(result)
    else:
        rows = [(title_of(p.name), "usable" if p.usable else "not usable", p.reason) for p in result.providers]
        table("", rows)
    return 0
