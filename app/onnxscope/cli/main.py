"""Choosing a subcommand, and turning whatever it raises into a message and an exit status."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from onnxscope.base.errors import UserError
from onnxscope.base.text import printable
from onnxscope.cli import arguments

USAGE_ERROR, OUR_ERROR, INTERRUPTED = 2, 70, 130


def names_a_subcommand(words: Sequence[str]) -> bool:
    return bool(words) and words[0] in arguments.SUBCOMMANDS


def parse_window_arguments(words: Sequence[str]) -> argparse.Namespace:
    return arguments.window_parser().parse_intermixed_args(words)


def run_subcommand(words: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = arguments.subcommand_parser(words[0]).parse_args(words[1:])
    try:
        status: int = importlib.import_module(f"onnxscope.cli.{words[0]}").main(options)
        sys.stdout.flush()
    except UserError as error:
        print(f"onnxscope: {printable(str(error))}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains as it exits.
        return 1
    except Exception as error:
        from onnxscope.report import defect

        description = defect.describe(error)
        path = defect.keep(description)
        details = f"Please send us {path}" if path else description
        print(f"onnxscope hit an error of its own: {printable(repr(error))}\n{details}", file=sys.stderr)
        return OUR_ERROR
    return status
