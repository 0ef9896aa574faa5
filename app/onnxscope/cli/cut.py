"""`onnxscope cut`."""

from argparse import Namespace
from fnmatch import fnmatchcase

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.base.stop import StopToken
from onnxscope.base.text import quoted
from onnxscope.cli.input_options import files_read, plan_from
from onnxscope.cli.output import print_json, say
from onnxscope.cli.trial_options import limits_from, setup_from
from onnxscope.model.inspection import inspect
from onnxscope.trial.observer import Observer


def main(options: Namespace) -> int:
    inspection = inspect(options.model, None)
    model, chosen = inspection.model, []
    for destination in (options.out, options.out.with_suffix(".inputs.npz")):
        check_destination(destination, *inspection.stamps, *files_read(options))
    for pattern in options.node:
        found = [
            node
            for node in model.graph.nodes
            if any(name == pattern or fnmatchcase(name, pattern) for name in filter(None, (node.name, *node.outputs)))
        ]
        if not found:
            raise UserError(f"No node of the main graph is or makes {quoted(pattern)}.", "A * stands for any text.")
        chosen += found
    observer = Observer(model, setup_from(options), limits_from(options), StopToken())
    message = observer.save_cut(chosen, plan_from(options, model), options.out)
    if options.json:
        print_json({"path": str(options.out), "message": message})
    else:
        say(message)
    return 0
