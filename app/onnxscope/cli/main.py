"""Choosing a subcommand, and turning whatever it raises into a message and an exit status."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.text import printable
from onnxscope.cli import arguments

USAGE_ERROR, OUR_ERROR, INTERRUPTED = 2, 70, 130


def names_a_subcommand(words: Sequence[str]) -> bool:
    return bool(words) and words[0] in arguments.SUBCOMMANDS


def parse_window_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = arguments.window_parser()
    if words and words[0].isalpha() and not os.path.exists(words[0]):  # noqa: PTH110 (never raises)
        import difflib

        for meant in difflib.get_close_matches(words[0].lower(), arguments.SUBCOMMANDS, 1):
            parser.error(f"there is no file or subcommand {words[0]!r}. Did you mean {meant!r}?")
    return parser.parse_intermixed_args(words)


def run_subcommand(words: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = arguments.subcommand_parser(words[0])
    options = parser.parse_args(words[1:])
    try:
        status: int = importlib.import_module(f"onnxscope.cli.{words[0]}").main(options)
    except UserError as error:
        with suppress(OSError):
            print(f"onnxscope: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR
    except CancelledError:
        return INTERRUPTED
    except BrokenPipeError:
        return 1
    except Exception as error:
        if _was_interrupted(error):
            return INTERRUPTED
        from onnxscope.report import defect

        description = defect.describe(error)
        path = defect.keep(description)
        details = f"Please send us {path}" if path else description
        print(f"onnxscope hit an error of its own: {printable(repr(error))}\n{details}", file=sys.stderr)
        return OUR_ERROR
    return status


def _was_interrupted(error: BaseException | None) -> bool:
    """A library that is being imported turns Ctrl+C into an error of its own."""
    if error is None:
        return False
    return isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__cause__ or error.__context__)
