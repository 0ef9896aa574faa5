"""`onnxscope machines`."""

from argparse import Namespace

from onnxscope.base.files import absolute
from onnxscope.cli.output import print_json, say, table
from onnxscope.report.incoming import read_report_or_log
from onnxscope.report.machines import HEADERS, machine_of, what_the_failing_share


def main(options: Namespace) -> int:
    machines = [machine_of(str(path), read_report_or_log(absolute(path))) for path in options.files]
    shared = what_the_failing_share(machines)
    if options.json:
        print_json({"machines": machines, "shared": shared})
    else:
        say("\n".join([*shared, ""]))
        table("", [HEADERS, *(machine.cells() for machine in machines)])
    return 0
