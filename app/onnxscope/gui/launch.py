"""From the command line to a running window."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.files import check_destination
from onnxscope.gui.display_check import check_desktop


def launch(paths: Sequence[Path], *, page: str, screenshot: Path | None, load: bool) -> int:
    try:
        if screenshot:
            check_destination(screenshot, *paths)
        check_desktop()
    except UserError as error:
        print(f"onnxscope: {error}", file=sys.stderr)
        return 2
    # Python's collector runs in whichever thread trips it, and Qt objects must die in this one.
    gc.disable()
    from onnxscope.gui.application import run_window

    status = run_window(paths, page=page, screenshot=screenshot, load=load)
    # Tearing the interpreter down under Qt and our background threads is slow, and can crash.
    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    os._exit(status)
