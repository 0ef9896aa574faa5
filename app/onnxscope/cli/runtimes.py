"""`onnxscope runtimes`."""

from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.base.stop import StopToken
from onnxscope.base.units import format_size
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.runtimes import registry
from onnxscope.runtimes.choose import find, obtain
from onnxscope.trial.probe import adopt


def main(options: Namespace) -> int:
    if (options.action == "list") != (not options.runtime):
        raise UserError("Wrong usage.", "Write `runtimes list`, `runtimes add R` or `runtimes remove R`.")
    changed = {}
    if options.action == "add":
        changed["added"] = adopt(obtain(options.runtime, progress, StopToken(), options.plugin, own_copy=True))
    elif options.action == "remove":
        changed["removed"] = find(options.runtime)
        registry.remove(changed["removed"])
    if options.json:
        print_json({"runtimes": registry.known()}, changed)
        return 0
    for verb, runtime in changed.items():
        say(f"{verb.title()} {runtime.name}.")
    rows = [
        (
            entry.version or "?",
            entry.kind,
            format_size(entry.size) if entry.size else "",
            " + ".join([entry.name, *entry.plugins]),
        )
        for entry in registry.known()
    ]
    table("", rows, right=(2,))
    return 0
