"""Reading a file for an input, as a run does."""

from onnxscope.model.values import Value
from onnxscope.tensors.fit import fit
from onnxscope.tensors.sources.files import read_file
from onnxscope.tensors.sources.source import ReadOptions


def read_with_notes(path, dtype, shape, **options):
    declared = Value("x", dtype, shape)
    data, notes = read_file(path, declared, ReadOptions(**options), {}, None)
    return fit(data, declared), notes
