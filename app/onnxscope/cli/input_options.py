"""The INPUTS flags as a plan."""

from argparse import Namespace
from pathlib import Path

from onnxscope.base.errors import UserError
from onnxscope.base.records import replace
from onnxscope.model.graph import Graph, Model
from onnxscope.tensors.auto.planner import Plan, Planner
from onnxscope.tensors.inputs import Request
from onnxscope.tensors.sources.resolve import resolve
from onnxscope.tensors.sources.sets import declared_input, open_set, source_from
from onnxscope.tensors.sources.source import InputSet, ReadOptions


def plan_from(options: Namespace, model: Model) -> Plan:
    planner = Planner(model)
    return Plan(planner, request_from(options, planner))


def request_from(options: Namespace, planner: Planner) -> Request:
    request, problems = resolve(planner, input_set_from(options, planner.model.graph))
    if problems:
        raise UserError("\n           ".join(map(str, problems.values())))
    return request


def files_read(options: Namespace) -> list[Path]:
    """What the flags may name as a file, so that no result is written over it."""
    named = (Path(written.partition("=")[2][:4096]) for written in options.input)
    return [*filter(None, [options.inputs]), *named]


def input_set_from(options: Namespace, graph: Graph) -> InputSet:
    inputs = open_set(options.inputs, graph) if options.inputs else InputSet()
    fields = (name for name in ReadOptions.__struct_fields__ if getattr(options, name, None))
    reading = ReadOptions(**{name: getattr(options, name) for name in fields})
    given = {}
    for written in options.input:
        # A name may itself hold "=".
        names = [value.name for value in graph.inputs if written.startswith(f"{value.name}=")]
        name = max(names, key=len, default=written.partition("=")[0])
        if "=" not in written or name in given:
            problem = "gives an input twice" if name in given else "names no input"
            raise UserError(f"--input {written} {problem}.", "Write --input NAME=FILE-OR-VALUES, once for each.")
        given[name] = source_from(written[len(name) + 1 :], declared_input(graph, name), reading)
    seed = inputs.seed if options.seed is None else options.seed
    return replace(inputs, sources=inputs.sources | given, dims=inputs.dims | dict(options.dim), seed=seed)
