"""From the command line to a running window."""

import sys
from collections.abc import Sequence
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.gui.desktop import check_desktop


def launch(paths: Sequence[Path], *, page: str, screenshot: Path | None, load: bool) -> int:
    try:
        if screenshot:
            check_destination(screenshot, *paths)
        check_desktop()
    except UserError as error:
        print(f"onnxscope: {error}", file=sys.stderr)
        return 2
    from onnxscope.gui.application import run_window

    return run_window(paths, page=page, screenshot=screenshot, load=load)
