"""`onnxscope providers`."""

from argparse import Namespace

from onnxscope.cli.output import print_json, table
from onnxscope.cli.trial_options import runtime_from
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.probe import probe_providers


def main(options: Namespace) -> int:
    states = list(probe_providers(runtime_from(options.runtime)))
    if options.json:
        print_json({"providers": states})
    else:
        table(
            "", [(title_of(state.name), "usable" if state.usable else "not usable", state.reason) for state in states]
        )
    return 0
