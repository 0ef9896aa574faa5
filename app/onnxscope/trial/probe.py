"""What a runtime is and which of its providers work, each found out in a worker."""

from collections.abc import Iterator

from onnxscope.base.errors import CancelledError, UserError
from onnxscope.base.files import resource
from onnxscope.base.records import Record, replace
from onnxscope.base.stop import StopToken
from onnxscope.model.read import read_model
from onnxscope.runtimes import providers, registry
from onnxscope.runtimes.runtime import Runtime, RuntimeKind
from onnxscope.trial import fallback, verdict
from onnxscope.trial.outcome import Status
from onnxscope.trial.recording import Recording
from onnxscope.trial.run import run_trial
from onnxscope.trial.setup import Limits, Provider, Setup
from onnxscope.trial.watch import Failure, WatchedWorker
from onnxscope.worker import CPU, protocol

_LIMITS = Limits(timeout=60)
_REMOTE = "AzureExecutionProvider"


class ProviderState(Record):
    name: str
    usable: bool
    reason: str
    in_build: bool = True


def describe(runtime: Runtime, stop: StopToken | None = None) -> protocol.RuntimeReady:
    """Raises `UserError` for a runtime that does not start."""
    worker = WatchedWorker(runtime, _LIMITS, Recording(), stop or StopToken())
    try:
        answer = worker.ask(protocol.Describe(runtime.library), protocol.Described)
        if isinstance(answer, Failure):
            outcome = verdict.failure(verdict.observed(worker), answer, worker, Setup(runtime=runtime))
            raise CancelledError if outcome.status is Status.CANCELLED else UserError(outcome.message, outcome.advice)
        assert worker.runtime
        return worker.runtime
    finally:
        worker.close()


def adopt(runtime: Runtime, stop: StopToken | None = None) -> Runtime:
    """Check that a runtime starts, and put one of the user's own on the list."""
    runtime = replace(runtime, version=describe(runtime, stop).version)
    if runtime.kind in (RuntimeKind.PYTHON, RuntimeKind.LIBRARY):
        registry.remember(runtime)
    return runtime


def provider_name(written: str, runtime: Runtime) -> str:
    """The runtime is asked only about a name that we do not know."""
    try:
        return providers.full_name(written)
    except UserError:
        return providers.full_name(written, describe(runtime).providers)


def probe_providers(runtime: Runtime, stop: StopToken | None = None) -> Iterator[ProviderState]:
    """Those in the build first, starting with the CPU."""
    described = describe(runtime, stop)
    for name in sorted(described.providers, key=lambda name: name != CPU):
        yield _probe(runtime, name, stop)
    for name in providers.KNOWN:
        if reason := fallback.why_absent(name, described):
            yield ProviderState(name, False, reason, in_build=False)


def _probe(runtime: Runtime, name: str, stop: StopToken | None) -> ProviderState:
    import numpy as np

    if name == _REMOTE:
        return ProviderState(name, False, "It only calls remote endpoints, and takes no ordinary nodes.")
    model = read_model(resource("probe.onnx"))
    setup = Setup(runtime=runtime, providers=(Provider(name),))
    outcome = run_trial(model, setup, _LIMITS, {"x": np.ones((1, 2, 8, 8), np.float32)}, stop=stop).outcome
    if outcome.status is Status.CANCELLED:
        raise CancelledError
    if outcome.ok:
        return ProviderState(name, True, "It ran a test model.")
    return ProviderState(name, False, outcome.unused_providers.get(name) or outcome.message)
