"""One model in one worker, loaded once and run as often as wanted."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from onnxscope.base.files import writing
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.model.external import external_weights
from onnxscope.model.graph import Format, Graph, Model
from onnxscope.model.protos import pb
from onnxscope.model.read import read_model
from onnxscope.model.values import Value, from_runtime
from onnxscope.runtimes.providers import is_accelerated
from onnxscope.trial import verdict
from onnxscope.trial.outcome import NodeTime, Outcome, Status
from onnxscope.trial.placement import Placement, placement_of
from onnxscope.trial.profile_trace import read_profile
from onnxscope.trial.recording import Recording
from onnxscope.trial.setup import Limits, Setup
from onnxscope.trial.timing import Latency, memory_trend
from onnxscope.trial.watch import Failure, WatchedWorker
from onnxscope.worker import protocol

if TYPE_CHECKING:
    from onnxscope.tensors.data import Data

_OPTIMIZED = "optimized.onnx"


class Session:
    """Its methods block until there is an outcome. Only `stop` and `recording` are for other threads."""

    def __init__(
        self,
        model: Model,
        setup: Setup | None = None,
        limits: Limits | None = None,
        stop: StopToken | None = None,
        *,
        exposed: Sequence[str] = (),
        keep_optimized: bool = False,
    ) -> None:
        """`exposed` tensors become outputs too. `keep_optimized` saves the graph as ONNX Runtime made it."""
        self._exposed, self._keep_optimized = exposed, keep_optimized
        self.load_outcome: Outcome | None = None
        self.model = model
        self.setup = setup or Setup()
        self.limits = limits or Limits()
        self.recording = Recording()
        self.outputs: Mapping[str, Data] = {}
        self.on_ended: Callable[[], None] = lambda: None
        self._stop = StopToken(stop)
        self._worker: WatchedWorker | None = None
        self._load_seconds: float | None = None
        self._placement = Placement()
        self._runs = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def started(self) -> bool:
        return self._worker is not None

    @property
    def ready(self) -> bool:
        """Whether the model is loaded in a worker that is still alive."""
        alive = self._worker is not None and self._worker.alive and not self._stop.is_set()
        return alive and self._load_seconds is not None

    @property
    def died_while_idle(self) -> bool:
        """Whether the worker is gone, and no outcome has said so."""
        unexplained = self._load_seconds is not None and self.recording.died_at is None
        return unexplained and not self.worker.alive and not self._stop.is_set()

    @property
    def worker(self) -> WatchedWorker:
        assert self._worker, "load() comes first"
        return self._worker

    @property
    def runtime(self) -> protocol.RuntimeReady | None:
        return self._worker.runtime if self._worker else None

    def load(self) -> Outcome:
        self.load_outcome = self._load()
        return self.load_outcome

    def _load(self) -> Outcome:
        worker = self._worker = WatchedWorker(
            self.setup.runtime_in_use, self.limits, self.recording, self._stop, self.setup.cpu
        )
        worker.watch_gpu = is_accelerated(self.setup.provider_names)
        worker.call_when_ended(lambda: self.on_ended())
        answer = worker.ask(self._load_request(self._exposed, self._keep_optimized), protocol.Loaded)
        if isinstance(answer, Failure):
            outcome = self._failed(answer)
            self.close()
            return outcome
        self._load_seconds, self._placement = answer.seconds, placement_of(self.setup, worker, answer)
        if self.model.format is Format.ORT:
            self.model = replace(self.model, graph=Graph("", _values(answer.inputs), _values(answer.outputs)))
        return verdict.success(self._observed(), self.setup)

    def optimized_model(self) -> Model | None:
        """It is there after a load with `keep_optimized`, until the session closes."""
        path = self.worker.folder / _OPTIMIZED
        return read_model(path) if path.exists() else None

    def run(self, inputs: "Mapping[str, Data]", repeats: int = 1) -> Outcome:
        # Imported late: a trial that only loads has no need of numpy.
        from onnxscope.tensors.data import describe, read_bundle, write_bundle

        self._runs += 1
        self.worker.renew_timeout()
        self.outputs = {}
        began = self.recording.timeline().duration if repeats > 1 else 0
        sent, returned = (self.worker.folder / f"{name}-{self._runs}.json" for name in ("inputs", "outputs"))
        try:
            write_bundle(sent, inputs)
            answer = self.worker.ask(protocol.Run(str(sent), str(returned), repeats), protocol.Ran)
            if isinstance(answer, Failure):
                return self._failed(answer)
            self.outputs = read_bundle(returned)
        finally:
            for file in self.worker.folder.glob("*puts-*"):
                # A mapped file lives on without its name, except on Windows, where it goes at the next try.
                with suppress(OSError):
                    file.unlink()
        seconds = [] if self.setup.cpu else answer.seconds  # An emulator's time says nothing about that CPU.
        ran = replace(
            self._observed(),
            run_seconds=tuple(seconds),
            latency_ms=Latency.of(seconds),
            memory_trend=memory_trend(
                [size for time, size in self.recording.timeline().samples if time > began], repeats
            ),
            outputs=tuple(describe(name, data) for name, data in self.outputs.items()),
            profile=self._profile(Path(answer.profile)) if answer.profile and seconds else (),
        )
        return verdict.success(ran, self.setup)

    def idle_death(self) -> Outcome:
        """The outcome of a worker that ended between two requests."""
        return verdict.idle_death(self._observed(), self.worker.death().exit_status)

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _failed(self, failure: Failure) -> Outcome:
        outcome = verdict.failure(self._observed(), failure, self.worker, self.setup)
        if outcome.status not in (Status.ERROR, Status.CRASH) or not self.model.has_changed:
            return outcome
        detail = (
            f"The file has changed on disk since it was opened, or is gone, which may be the cause. {outcome.detail}"
        )
        return verdict.say(outcome, outcome.status, outcome.headline, detail, "Try again once it is complete.")

    def _observed(self) -> Outcome:
        placement = self._placement
        return replace(
            verdict.observed(self.worker),
            load_seconds=None if self.setup.cpu else self._load_seconds,
            nodes_by_provider=placement.nodes,
            fallback_operators=placement.fallback_operators,
            unused_providers=placement.unused,
        )

    def _profile(self, path: Path) -> tuple[NodeTime, ...]:
        from onnxscope.trial.origins import in_users_terms

        optimized = self.optimized_model()
        profile = in_users_terms(read_profile(path), self.model.graph, optimized.graph if optimized else None)
        return tuple(sorted(profile, key=lambda entry: -entry.seconds))

    def _load_request(self, exposed: Sequence[str], keep_optimized: bool) -> protocol.Load:
        model, setup, folder = self.model, self.setup, self.worker.folder
        if exposed:
            outputs = pb.GraphProto(output=[pb.ValueInfoProto(name=name) for name in exposed])
            with writing(folder / "addition") as file:
                file.write(pb.ModelProto(graph=outputs).SerializeToString())
        from_bytes = setup.from_bytes or bool(exposed) or not model.loads_from_its_path
        return protocol.Load(
            library=setup.runtime_in_use.library,
            path=str(model.binary),
            addition=str(folder / "addition") if exposed else None,
            data_folder=str(model.path.parent) if from_bytes and external_weights(model) else None,
            is_ort_format=model.format is Format.ORT,
            from_bytes=from_bytes,
            providers=[(provider.name, provider.options) for provider in setup.providers],
            opt_level=setup.opt_level,
            disabled_optimizers=list(setup.disabled_optimizers),
            threads=setup.threads,
            arena=setup.arena,
            memory_pattern=setup.memory_pattern,
            custom_op_libraries=list(setup.custom_op_libraries),
            profile_prefix=str(folder / "profile") if setup.profile else None,
            optimized_path=str(folder / _OPTIMIZED) if keep_optimized and model.format is not Format.ORT else None,
        )


def _values(signatures: list[protocol.Signature]) -> tuple[Value, ...]:
    return tuple(from_runtime(entry.name, entry.type, entry.shape) for entry in signatures)
