"""The obvious next thing to try after a failed load."""

import re

from onnxscope.base.records import Record, replace
from onnxscope.causes import ort_log
from onnxscope.trial import ort_errors
from onnxscope.trial.outcome import Outcome, Status
from onnxscope.trial.setup import OptLevel, Setup


class Remedy(Record):
    title: str
    flags: str
    setup: Setup


def remedy_for(outcome: Outcome, setup: Setup) -> Remedy | None:
    if outcome.phase != ort_log.OPTIMIZING or outcome.status is Status.CANCELLED:
        return None
    if ort_errors.advice(outcome.error or ""):
        return None  # The cause is known, and is not an optimizer.
    # For a timeout, the optimizer at work is only the one that happened to be running.
    if (
        outcome.optimizer
        and outcome.optimizer not in setup.disabled_optimizers
        and outcome.status is not Status.TIMEOUT
    ):
        without = setup.without(outcome.optimizer)
        return Remedy("Retry without it", f"--disable-optimizer {outcome.optimizer}", without)
    if setup.opt_level is not OptLevel.NONE:
        return Remedy("Retry unoptimized", "--opt-level none", replace(setup, opt_level=OptLevel.NONE))
    return None


def package_to_try(outcome: Outcome) -> str:
    """The one that the verdict names as having the provider that this build lacks."""
    reason = next(iter(outcome.unused_providers.values()), "") if outcome.status is Status.PROVIDER_UNUSED else ""
    named = re.search(r"the runtime (onnxruntime-[\w-]+)", reason)
    return named[1] if named else ""
