"""Generators as they are typed: `zeros`, `constant(3)`, `uniform(-1, 1)`."""

import math
import re

from onnxscope.model.values import Value
from onnxscope.tensors.data import is_float, is_integer
from onnxscope.tensors.fit import InputError, convert
from onnxscope.tensors.recipe import Fill, Generator
from onnxscope.tensors.sources.numbers import parse_number, to_array

# The arguments of each generator, and their defaults.
ARGUMENTS = {
    Generator.ZEROS: {},
    Generator.ONES: {},
    Generator.CONSTANT: {"value": 1},
    Generator.UNIFORM: {"lowest": 0, "highest": 1},
    Generator.NORMAL: {"mean": 0, "deviation": 1},
    Generator.RANGE: {"start": 0, "step": 1},
}
_CALL = re.compile(rf"\s*({'|'.join(ARGUMENTS)})\s*(?:\((.*)\))?\s*", re.IGNORECASE | re.DOTALL)


def split_call(text: str) -> tuple[Generator, str] | None:
    """The generator and the text of its arguments, or None if the text names no generator."""
    match = _CALL.fullmatch(text)
    return (Generator(match[1].lower()), (match[2] or "").strip()) if match else None


def parse_fill(text: str, declared: Value) -> Fill:
    name, dtype = declared.name, declared.innermost.dtype
    if not (call := split_call(text)):
        raise InputError(name, f"has no generator {text!r}.", f"There are {', '.join(ARGUMENTS)}.")
    generator, written = call
    if dtype == "string":
        if generator is not Generator.CONSTANT:
            raise InputError(name, f"expects strings, which {generator} does not make.", "Use constant(TEXT).")
        return Fill(generator, written.strip("\"'"))
    defaults = ARGUMENTS[generator]
    parsed = [parse_number(part) for part in written.split(",")] if written else list(defaults.values())
    numbers = [number for number in parsed if number is not None]
    finite = generator is Generator.CONSTANT or all(abs(number) < math.inf for number in numbers)
    if not len(parsed) == len(numbers) == len(defaults) or not finite:
        raise InputError(name, f"cannot use {generator}({written}).", f"Write {generator}({', '.join(defaults)}).")
    if generator in (Generator.CONSTANT, Generator.UNIFORM):
        convert(to_array(numbers, dtype, name), dtype, name)
    elif max(map(abs, numbers), default=0) > (1e30 if is_float(dtype) else 2**40):
        raise InputError(name, f"cannot use {generator}({written}).", "Use smaller numbers.")
    elif generator is Generator.RANGE and is_integer(dtype):
        convert(to_array(numbers, "int64", name), "int64", name)
    if generator is Generator.UNIFORM and not 0 <= numbers[1] - numbers[0] < (math.inf if is_float(dtype) else 2**62):
        raise InputError(name, f"cannot use uniform({written}).", "Give the lowest value first, and a usable span.")
    if generator is Generator.NORMAL and numbers[1] < 0:
        raise InputError(name, f"cannot use normal({written}).", "The deviation cannot be negative.")
    return Fill(generator, *(int(n) if generator is not Generator.NORMAL and is_integer(dtype) else n for n in numbers))
