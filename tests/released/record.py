"""Records what the release does. Run it with the Python of a checkout of 44c9bcb, and never with later code:

RELEASE/.venv/bin/python -m tests.released.record
"""

import json
import os
import re
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import onnxscope
from onnxscope.base import settings
from onnxscope.tensors.sources import sets
from onnxscope.tensors.sources.source import InputSet, ReadOptions, Source, SourceKind
from tests.released import scenarios

HERE = Path(__file__).parent
RELEASE = Path(onnxscope.__file__).parents[2]


def record_outputs():
    described = {}
    for name in scenarios.SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            described[name] = scenarios.describe(scenarios.observe(name, Path(folder)))
    parts = []
    for name, description in described.items():
        lines = ",\n".join(f"  {json.dumps(path)}: {json.dumps(held)}" for path, held in description.items() if path)
        parts.append(f'"{name}": {{\n{lines}\n}}')
    (HERE / "outputs.json").write_text("{" + ",\n".join(parts) + "}\n")


def record_home(folder):
    scenarios.prepare(folder)
    for command in (
        "diagnose crashing.onnx --out found",
        "run lookup.onnx --inputs ids.npz --opt-level basic --threads 1 --no-arena --provider cpu --timeout 30",
        "run crashing.onnx --no-memory-pattern --from-bytes --disable-optimizer ConstantFolding",
        "run healthy.onnx --repeat 3 --profile --dim batch=2 --seed 5",
        "runtimes add {python}",
        "runtimes add 1.22.0",
    ):
        assert scenarios.run(command, folder).returncode in (0, 1)

    # Only the window stores these two.
    os.environ["ONNXSCOPE_HOME"] = str(folder / "home")
    layout = {"geometry": b"\1\2\3", "side_width": 260, "monitor_height": 150, "monitor_shown": False}
    settings.update(recent=("/srv/models/healthy.onnx",), theme="dark", **layout)
    sources = {
        "image": Source(SourceKind.FILE, "/srv/cat.jpg", ReadOptions(image_size=(64, 32), image_fit="crop")),
        "noise": Source(SourceKind.GENERATOR, "normal(0, 2)"),
        "scales": Source(SourceKind.TEXT, "0,5; 1,5", ReadOptions(decimal="comma")),
    }
    sets.remember(Path("/srv/models/healthy.onnx"), InputSet(sources, {"batch": 2}, 5))

    shutil.rmtree(HERE / "home", ignore_errors=True)
    places = {folder: "/srv/models", sys.prefix: "/opt/venv", sys.base_prefix: "/opt/python", RELEASE: "/opt/onnxscope"}
    places[Path(find_spec("onnxruntime").origin).parents[1]] = "/opt/venv/site-packages"
    for pattern in ("*.json", "history/*.json", "inputs/*.json", "runtimes/*/runtime.json"):
        for path in (folder / "home").glob(pattern):
            text = path.read_text("utf-8")
            for real, neutral in places.items():
                text = text.replace(str(real), neutral)
            text = re.sub(r"/tmp/onnxscope-scratch-[\w-]+", "/scratch", text)
            text = re.sub(r", kernel [^,]+", "", text)
            text = re.sub(r'"environment":\{[^}]*\}', '"environment":{"ORT_DISABLE_TELEMETRY":"1"}', text)
            copy = HERE / path.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text, "utf-8")


if __name__ == "__main__":
    if RELEASE == scenarios.ROOT:
        sys.exit(__doc__)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    record_outputs()
    with tempfile.TemporaryDirectory() as scratch:
        record_home(Path(scratch))
