"""Reading 16 MB of numbers as text: the time against numpy.loadtxt on the same file, and the process's peak memory."""

import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.measure import Result, median_round, python, run

SIZE = 16 * 2**20
# Each prints the CPU seconds of the reading alone, then a checksum.
OURS = """
import sys, time
from pathlib import Path
from onnxscope.model.values import Value
from onnxscope.tensors.fit import fit
from onnxscope.tensors.sources.files import read_file
from onnxscope.tensors.sources.source import ReadOptions
declared = Value("x", sys.argv[2], ("n", "m"))
start = time.process_time()
values = fit(read_file(Path(sys.argv[1]), declared, ReadOptions(), {}, None)[0], declared)
print(time.process_time() - start, values.sum(dtype="float64"))
"""
NUMPY = """
import sys, time, numpy
start = time.process_time()
values = numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
print(time.process_time() - start, values.astype(sys.argv[2]).sum(dtype="float64"))
"""
# The input's type, the columns, the format of a cell, and the largest value.
TABLES = {
    "10 columns of decimals": ("float32", 10, "%.6f", 1),
    "one column of decimals": ("float32", 1, "%.6f", 1),
    "512 columns as numpy.savetxt writes them": ("float64", 512, "%.18e", 1),
    "128 columns of token ids": ("int64", 128, "%d", 30_000),
    "784 columns of pixels": ("float32", 784, "%d", 256),
}


def write(path, columns, cell, largest):
    values = np.random.default_rng(0).random((max(20_000 // columns, 1), columns)) * largest
    rows = "".join(",".join(cell % value for value in row) + "\n" for row in values)
    header = ",".join(f"c{column}" for column in range(columns))
    path.write_text(f"{header}\n{rows * -(-SIZE // len(rows))}")


def measure(code, path, dtype):
    cost, output = run(python(code, path, dtype))
    seconds, checksum = map(float, output.split())
    return seconds, checksum, cost.megabytes


def results():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (dtype, *table) in TABLES.items():
            write(path, *table)
            rounds = [(measure(OURS, path, dtype), measure(NUMPY, path, dtype)) for _ in range(5)]
            assert all(np.isclose(ours[1], theirs[1], rtol=1e-9) for ours, theirs in rounds)
            seconds = median_round([ours[0] for ours, _ in rounds], [theirs[0] for _, theirs in rounds])
            yield Result(f"read 16 MB, {name}, against numpy.loadtxt", *seconds, 3)
            yield Result(f"read 16 MB, {name}, peak", max(ours[2] for ours, _ in rounds), None, 200, "MB")
