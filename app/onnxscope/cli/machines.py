"""`onnxscope machines`."""

from argparse import Namespace

from onnxscope import api
from onnxscope.cli.keywords import flags_of
from onnxscope.cli.output import print_json, say, table
from onnxscope.report.machines import HEADERS


def main(options: Namespace) -> int:
    result = api.machines(**flags_of(options))
    if options.json:
        print_json(result)
    else:
        say("\n".join([*result.shared, ""]))
        table("", [HEADERS, *(machine.cells() for machine in result.machines)])
    return 0
