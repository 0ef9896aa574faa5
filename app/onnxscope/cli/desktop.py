"""`onnxscope desktop`."""

import sys
from argparse import Namespace

from onnxscope.base.errors import UserError
from onnxscope.cli.output import print_json, say, table

if sys.platform == "win32":
    from onnxscope.desktop import windows as desktop
else:
    from onnxscope.desktop import freedesktop as desktop


def main(options: Namespace) -> int:
    if sys.platform == "darwin":
        raise UserError(
            "On macOS, only the bundle can open models by double click.",
            "Move onnxscope.app into Applications, or out of it: nothing else is needed.",
        )
    adding = options.action == "add"
    places = desktop.add() if adding else desktop.remove()
    if options.json:
        print_json({"added" if adding else "removed": places})
        return 0
    if adding:
        say("onnxscope is in your menu, and opens .onnx and .ort files. `onnxscope desktop remove` undoes this.")
    else:
        say("onnxscope has left your menu." if places else "onnxscope was not in your menu.")
    table("Written" if adding else "Removed", [(place,) for place in places])
    return 0
