"""A comparison as Markdown, CSV or JSON."""

import csv
import io
from pathlib import Path

import msgspec

from onnxscope.base.errors import UserError
from onnxscope.base.files import writing
from onnxscope.base.text import markdown_text
from onnxscope.compare import wording
from onnxscope.compare.results import Comparison, Row
from onnxscope.report.masking import Masker
from onnxscope.tensors.save import as_text_cell


def as_object(comparison: Comparison) -> dict[str, object]:
    return {
        "summary": " ".join(wording.conclusions(comparison)),
        "results": [_row_object(row) for row in comparison.rows],
        "baseline": comparison.baseline,
        "unstable_outputs": comparison.unstable_outputs,
        "random_nodes": comparison.random_nodes,
        "first_divergence": comparison.divergence,
    }


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise UserError(f"{path.name} has no known extension.", f"Use one of {', '.join(_WRITERS)}.")


def export(path: Path, comparison: Comparison) -> None:
    check_format(path)
    text = _WRITERS[path.suffix.lower()](Masker.for_this_machine().record(comparison))
    with writing(path) as file:
        file.write(text.encode(errors="replace"))


def _row_object(row: Row) -> dict[str, object]:
    setup = row.setup
    return {
        "setup": {
            **msgspec.structs.asdict(setup),
            "runtime": setup.runtime_in_use.name,
            "provider": setup.provider_names[0],
            "title": setup.title,
        },
        "outcome": row.outcome,
        "matches": row.matches,
        "max_abs_diff": row.max_abs_diff,
        "latency_ms": row.outcome.latency_ms or {"median": None, "p95": None},
        "agreement": row.agreements,
        "profile": row.profile,
    }


def _json(comparison: Comparison) -> str:
    return msgspec.json.format(msgspec.json.encode(as_object(comparison))).decode() + "\n"


def _markdown(comparison: Comparison) -> str:
    def table(headers: list[str], rows: list[list[str]]) -> str:
        lines = [list(map(markdown_text, cells)) for cells in (headers, *rows)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], ["---"] * len(headers), *lines[1:]))

    parts = [*map(markdown_text, wording.conclusions(comparison))]
    parts.append(table(wording.HEADERS, [wording.cells(comparison, index) for index in range(len(comparison.rows))]))
    for index, row in enumerate(comparison.rows):
        parts += [f"### {markdown_text(row.setup.title)}", markdown_text(row.outcome.message)]
        if row.agreements and index != comparison.baseline:
            parts.append(table(wording.AGREEMENT_HEADERS, wording.agreement_cells(comparison, row)))
    return "\n\n".join(parts) + "\n"


def _csv(comparison: Comparison) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    times = ("first", "median", "p25", "p75", "p95")
    writer.writerow(
        [
            "setup",
            "status",
            "nodes",
            "load_s",
            *(f"{name}_ms" for name in times),
            "peak_bytes",
            "matches",
            "max_abs_diff",
            "message",
        ]
    )
    for index, row in enumerate(comparison.rows):
        outcome = row.outcome
        words = [as_text_cell(cell) for cell in (row.setup.title, outcome.status, wording.cells(comparison, index)[2])]
        figures = [outcome.load_seconds, *(getattr(outcome.latency_ms, name, None) for name in times)]
        writer.writerow(
            [*words, *figures, outcome.peak_memory_bytes, row.matches, row.max_abs_diff, as_text_cell(outcome.message)]
        )
    return text.getvalue()


_WRITERS = {".md": _markdown, ".csv": _csv, ".json": _json}
