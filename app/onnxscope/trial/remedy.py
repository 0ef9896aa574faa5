"""The obvious next thing to try after a failed load."""

from onnxscope.base.records import Record, replace
from onnxscope.trial import ort_log
from onnxscope.trial.outcome import Outcome, Status
from onnxscope.trial.setup import OptLevel, Setup


class Remedy(Record):
    title: str
    setup: Setup


def remedy_for(outcome: Outcome, setup: Setup) -> Remedy | None:
    if outcome.phase != ort_log.OPTIMIZING or outcome.status is Status.CANCELLED:
        return None
    # For a timeout, the optimizer at work is only the one that happened to be running.
    if (
        outcome.optimizer
        and outcome.optimizer not in setup.disabled_optimizers
        and outcome.status is not Status.TIMEOUT
    ):
        without = replace(setup, disabled_optimizers=(*setup.disabled_optimizers, outcome.optimizer))
        return Remedy("Retry without it", without)
    if setup.opt_level is not OptLevel.NONE:
        return Remedy("Retry unoptimized", replace(setup, opt_level=OptLevel.NONE))
    return None
