"""`onnxscope explain`."""

import os
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from onnxscope.base.errors import UserError, file_error
from onnxscope.base.files import absolute
from onnxscope.cli.output import print_json, progress, say, table
from onnxscope.explain.reading import explain_file, explain_stream, explain_text
from onnxscope.explain.result import Explanation
from onnxscope.report.facts import frame_rows, log_facts

if TYPE_CHECKING:
    from onnxscope.explain.model_check import Offer

_FILE_ENDING = re.compile(r"\.[A-Za-z]\w{0,7}$")


def main(options: Namespace) -> int:
    if options.out and not options.model:
        raise UserError("--out is for the rewrites of a model.", "Name the model with --model.")
    explanation = _read(options.log)
    offers = _check(explanation, options.model, options.out) if options.model else []
    if options.json:
        listed = [{**msgspec.structs.asdict(offer), "path": path and str(path)} for offer, path in offers]
        print_json(explanation, {"failed": explanation.failed, "offers": listed})
        return 0
    _show(explanation)
    if options.model:
        _show_offers(offers)
    return 0


def _read(argument: str) -> Explanation:
    if argument == "-":
        if sys.stdin is None:
            raise UserError("There is no standard input to read.", "Name a file.")
        if sys.stdin.isatty():
            progress(f"Paste the log, then press {'Ctrl+Z and Enter' if os.name == 'nt' else 'Ctrl+D'}.")
        return explain_stream(sys.stdin.buffer)
    if not argument.strip():
        raise UserError("The log's name is empty.", "Name a file, or - for standard input.")
    if os.path.lexists(absolute(argument)):
        return explain_file(absolute(argument))
    explanation = explain_text(argument)
    is_understood = explanation.failed or explanation.layout != "text"
    is_one_word = len(argument.split()) == 1
    looks_like_a_path = is_one_word or re.search(r"[/\\]", argument) or _FILE_ENDING.search(argument)
    # "exit code 139.txt" is a file's name, though it can be understood.
    names_a_log = argument.lower().endswith((".txt", ".log", ".ips", ".crash", ".json", ".xml"))
    if "\n" not in argument and (names_a_log or (looks_like_a_path and not is_understood)):
        raise file_error(FileNotFoundError(), argument)
    return explanation


def _check(explanation: Explanation, path: Path, folder: Path | None) -> list[tuple["Offer", Path | None]]:
    from onnxscope.explain.model_check import check_model, save_rewrite
    from onnxscope.model.read import read_model

    model = read_model(path)
    offers = check_model(explanation, model)
    if folder is None:
        return [(offer, None) for offer in offers]
    for offer in offers:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise file_error(error, folder, "write") from error
        save_rewrite(offer, model, folder / offer.file_name)
    return [(offer, folder / offer.file_name) for offer in offers]


def _show(explanation: Explanation) -> None:
    say(explanation.summary)
    table("From the log", log_facts(explanation))
    table("Frames, innermost first", frame_rows(explanation.frames), right=[0])
    faults = [
        row
        for fault in explanation.known_faults
        for row in ((fault.confidence, fault.title), ("", fault.cause), ("", fault.source))
    ]
    table("Known faults", faults)
    table("What to try", [("-", step) for step in explanation.advice])


def _show_offers(offers: list[tuple["Offer", Path | None]]) -> None:
    rows = [
        row
        for offer, path in offers
        for row in (("-", offer.finding), ("", f"Wrote {path}" if path else f"{offer.action}: add --out DIR."))
    ]
    table("The model", rows or [("No trigger that can be looked for in this model is known for this log.",)])
