"""One model in one worker, loaded once and run as often as wanted."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from onnxscope.base.records import replace
from onnxscope.model.graph import Format, Graph, Model
from onnxscope.model.values import Value, from_runtime
from onnxscope.runtimes.runtime import Runtime, bundled
from onnxscope.trial import verdict
from onnxscope.trial.outcome import Outcome
from onnxscope.trial.profile import read_profile
from onnxscope.trial.recording import Recording
from onnxscope.trial.setup import Limits, Setup
from onnxscope.trial.timing import Latency, memory_trend
from onnxscope.trial.watch import Failure, WatchedWorker
from onnxscope.worker import protocol

if TYPE_CHECKING:
    from onnxscope.tensors.data import Data


class Session:
    """Its methods block until there is an outcome. Only `stop` and `recording` are for other threads."""

    def __init__(
        self,
        model: Model,
        setup: Setup | None = None,
        limits: Limits | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.model = model
        self.setup = setup or Setup()
        self.limits = limits or Limits()
        self.recording = Recording()
        self.outputs: Mapping[str, Data] = {}
        self.on_ended: Callable[[], None] = lambda: None
        self._runtime = runtime or bundled()
        self._stop = threading.Event()
        self._worker: WatchedWorker | None = None
        self._load_seconds: float | None = None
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

    def load(self) -> Outcome:
        self._worker = WatchedWorker(self._runtime, self.limits, self.recording, self._stop)
        self._worker.call_when_ended(lambda: self.on_ended())
        answer = self._worker.ask(self._load_request(), protocol.Loaded)
        if isinstance(answer, Failure):
            outcome = verdict.failure(self._observed(), answer, self._worker, self.setup)
            self.close()
            return outcome
        self._load_seconds = answer.seconds
        if self.model.format is Format.ORT:
            self.model = replace(self.model, graph=Graph("", _values(answer.inputs), _values(answer.outputs)))
        return verdict.success(self._observed(), self.setup)

    def run(self, inputs: "Mapping[str, Data]", repeats: int = 1) -> Outcome:
        # Imported late: a trial that only loads has no need of numpy.
        from onnxscope.tensors.data import describe, read_bundle, write_bundle

        self._runs += 1
        self.outputs = {}
        began = self.recording.timeline().duration if repeats > 1 else 0
        sent, returned = (self.worker.folder / f"{name}-{self._runs}.json" for name in ("inputs", "outputs"))
        try:
            write_bundle(sent, inputs)
            answer = self.worker.ask(protocol.Run(str(sent), str(returned), repeats), protocol.Ran)
            if isinstance(answer, Failure):
                return verdict.failure(self._observed(), answer, self.worker, self.setup)
            self.outputs = read_bundle(returned)
        finally:
            for file in self.worker.folder.glob("*puts-*"):
                # A mapped file lives on without its name, except on Windows, where it goes at the next try.
                with suppress(OSError):
                    file.unlink()
        ran = replace(
            self._observed(),
            run_seconds=tuple(answer.seconds),
            latency_ms=Latency.of(answer.seconds),
            memory_trend=memory_trend(
                [size for time, size in self.recording.timeline().samples if time > began], repeats
            ),
            outputs=tuple(describe(name, data) for name, data in self.outputs.items()),
            profile=read_profile(Path(answer.profile)) if answer.profile else (),
        )
        return verdict.success(ran, self.setup)

    def idle_death(self) -> Outcome:
        """The outcome of a worker that ended between two requests."""
        return verdict.idle_death(self._observed(), self.worker.death().ending)

    def stop(self) -> None:
        self._stop.set()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _observed(self) -> Outcome:
        return replace(verdict.observed(self.worker), load_seconds=self._load_seconds)

    def _load_request(self) -> protocol.Load:
        model, setup = self.model, self.setup
        return protocol.Load(
            path=str(model.binary),
            data_folder=str(model.path.parent),
            is_ort_format=model.format is Format.ORT,
            from_bytes=setup.from_bytes or not model.loads_from_its_path,
            opt_level=setup.opt_level,
            disabled_optimizers=list(setup.disabled_optimizers),
            threads=setup.threads,
            arena=setup.arena,
            profile_prefix=str(self.worker.folder / "profile") if setup.profile else None,
        )


def _values(signatures: list[protocol.Signature]) -> tuple[Value, ...]:
    return tuple(from_runtime(entry.name, entry.type, entry.shape) for entry in signatures)
