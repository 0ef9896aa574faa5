"""The input, and the value or size in it, that sets off a fault in a run."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from onnxscope.base.errors import UserError
from onnxscope.base.text import quoted
from onnxscope.diagnose.difference import Values
from onnxscope.diagnose.lab import Lab
from onnxscope.diagnose.result import Effect
from onnxscope.model.values import format_shape
from onnxscope.tensors.auto.planner import Plan
from onnxscope.tensors.data import Array
from onnxscope.tensors.inputs import Request, Supplied
from onnxscope.trial.run import run_trial_in

_MOST_INPUTS = 8


def find_trigger(lab: Lab, plan: Plan, inputs: Values) -> str:
    """In words, or nothing if no other input cures it."""
    model = plan.planner.model
    arrays = {name: data for name, data in inputs.items() if isinstance(data, np.ndarray) and data.size}
    sized = Plan(plan.planner, Request({name: Supplied(data, "") for name, data in inputs.items()}))
    dims = {size.name: size.size for size in sized.sizes(sized.first)}
    triggers = []
    with suppress(UserError):
        same_sizes = Plan(plan.planner, Request(dims=dims, seed=plan.request.seed + 1))
        others = same_sizes.build(same_sizes.first).values
        for name, bad in list(arrays.items())[:_MOST_INPUTS]:
            good = others.get(name)
            if not isinstance(good, np.ndarray) or good.shape != bad.shape or np.array_equal(good, bad):
                continue
            if (
                lab.attempt(f"other values for {name}", model, {**inputs, name: good}, same_meaning=False)
                is Effect.CURED
            ):
                index = np.unravel_index(_first_bad(lab, plan, inputs, name, good), bad.shape)
                triggers.append(
                    f"input {quoted(name)} holding {bad[index]}" + f" at {[int(i) for i in index]}" * bool(index)
                )
    if triggers or not dims:
        return " together with ".join(triggers)
    larger = [Request(dims=dims | {name: size + 1}, seed=1) for name, size in list(dims.items())[:_MOST_INPUTS]]
    return next(
        filter(None, (_size_that_works(lab, plan, arrays, request) for request in (Request(seed=1), *larger))), ""
    )


def _size_that_works(lab: Lab, plan: Plan, arrays: Mapping[str, Array], request: Request) -> str:
    with suppress(UserError), lab.session(plan.planner.model, lab.setup) as session:
        found = run_trial_in(session, Plan(plan.planner, request))
        if not (found.inputs and found.outcome.worked):
            return ""
        for name, bad in arrays.items():
            if (shape := getattr(found.inputs.values.get(name), "shape", bad.shape)) != bad.shape:
                lab.note(f"{name} of shape {format_shape(shape)}", Effect.CURED, found.outcome.headline)
                return f"input {quoted(name)} being {format_shape(bad.shape)} rather than, say, {format_shape(shape)}"
    return ""


def _first_bad(lab: Lab, plan: Plan, inputs: Values, name: str, good: Array) -> int:
    """Bisects on how many of the bad values are needed."""
    bad, passing, failing = np.asarray(inputs[name]), 0, good.size
    while failing - passing > 1:
        middle = (passing + failing) // 2
        mixed = np.concatenate([bad.reshape(-1)[:middle], good.reshape(-1)[middle:]]).reshape(bad.shape)
        effect = lab.attempt(
            f"only the first {middle:,} values of {name}",
            plan.planner.model,
            {**inputs, name: mixed},
            same_meaning=False,
        )
        passing, failing = (passing, middle) if effect is Effect.SAME else (middle, failing)
    return failing - 1
