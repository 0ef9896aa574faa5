"""One worker under watch: its events, log, memory and limits."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from onnxscope.base import scratch
from onnxscope.base.errors import file_error
from onnxscope.base.records import Record
from onnxscope.base.stop import StopToken
from onnxscope.base.text import shorten
from onnxscope.base.units import KB
from onnxscope.causes import ort_log
from onnxscope.process.child import Child
from onnxscope.process.emulator import emulated
from onnxscope.process.exit_status import ExitStatus
from onnxscope.process.frames import Frame
from onnxscope.process.gpu import gpu_memory
from onnxscope.process.memory import out_of_memory_kills, spare_memory
from onnxscope.process.native.fault import Fault
from onnxscope.process.utf16_log import Utf16LogDecoder
from onnxscope.runtimes.runtime import Runtime
from onnxscope.trial.outcome import Stage, Status
from onnxscope.trial.recording import Mark, Recording
from onnxscope.trial.setup import Limits
from onnxscope.worker import protocol

T = TypeVar("T")

# At 100 Hz a runaway worker passes its limit by little.
_POLL_SECONDS = 0.01
_FIRST_POLL_SECONDS = 0.001
# Each look takes a core from the runs that are being timed, and the first of them has shown what they need.
_POLL_IN_A_SERIES_SECONDS = 0.05
_GPU_POLL_SECONDS = 0.1
_LOG_BYTES_A_POLL = 256 * KB
_LONGEST_LINE = 4_000
_SAMPLES_OF_A_HANG = 3
_EMULATED = "The worker ran under qemu, whose own frames would say nothing."


class Failure(Record):
    """Why a request got no answer: ONNX Runtime raised, we ended the worker, or it died."""

    raised: protocol.Failed | None = None
    ended_for: Status | None = None
    exit_status: ExitStatus | None = None
    system_ran_out: bool = False
    samples: tuple[tuple[Frame, ...], ...] = ()


class WatchedWorker:
    def __init__(
        self, runtime: Runtime, limits: Limits, recording: Recording, stop: StopToken, cpu: str | None = None
    ) -> None:
        command = emulated(runtime.worker_command(), cpu) if cpu else runtime.worker_command()
        self._cpu = cpu
        self.folder = scratch.new_folder()
        self.recording = recording
        self.progress = ort_log.LoadProgress()
        self.stage = Stage.START
        self._phase: str | None = None
        self.runtime: protocol.RuntimeReady | None = None
        self.runtime_version = runtime.version
        self.c_call: str | None = None
        self.peak_gpu: int | None = None
        self.watch_gpu = False
        self._gpu_due = 0.0
        self.python_version: str | None = None
        self.runs_done = 0
        self.timeout = limits.timeout
        self.memory_limit = recording.limit = limits.memory or spare_memory()
        self._stop = stop
        self._busy_before, self._busy_since = 0.0, time.time()
        self._deadline = limits.timeout
        self._charted_peak = 0
        self._kills_before = out_of_memory_kills()
        self._events, self._log = _Tail(self.folder / "events"), _Tail(self.folder / "log")
        self._child = Child([*command, str(self.folder)], self._log.path)
        recording.add_mark(Mark(0.0, Stage.START))
        recording.add_sample(0.0, 0)

    @property
    def alive(self) -> bool:
        return self._child.exit_status is None

    @property
    def pid(self) -> int:
        return self._child.memory.pid

    @property
    def peak_memory(self) -> int:
        return self._child.memory.peak

    @property
    def phase(self) -> str | None:
        return self._phase or (self.progress.phase if self.stage is Stage.LOAD else None)

    @property
    def time_left(self) -> float:
        return self._deadline - self._busy_before

    def python_stack(self) -> str | None:
        """Where in Python the worker was when it crashed."""
        stack = b"\n".join(_Tail(self.folder / "stack").lines()).decode(errors="replace")
        return stack.partition("\nExtension modules")[0].strip() or None

    def fault(self, exit_status: ExitStatus | None) -> Fault:
        if self._cpu:
            return Fault(why_no_frames=_EMULATED)
        return (
            self._child.tracer.fault(exit_status)
            if exit_status
            else Fault(why_no_frames=self._child.tracer.why_no_frames)
        )

    def call_when_ended(self, callback: Callable[[], None]) -> None:
        self._child.on_ended = callback

    def renew_timeout(self) -> None:
        self._deadline = self._busy_before + self.timeout

    def ask(self, request: object, answer: type[T]) -> T | Failure:
        """Send a request and watch the worker until it answers or is no more."""
        self._busy_since, self.runs_done = time.time(), 0
        self._child.send(protocol.encode(request))
        try:
            return self._await(answer)
        except BaseException:
            self._child.kill()
            raise
        finally:
            self._busy_before = self._clock()

    def death(self) -> Failure:
        """What happened to a worker that is no longer alive."""
        self._read_log(to_the_end=True, with_last_words=True)
        self._sample()
        self.recording.died_at = self.recording.timeline().duration
        return Failure(exit_status=self._child.exit_status, system_ran_out=out_of_memory_kills() > self._kills_before)

    def close(self) -> None:
        self._child.on_ended = lambda: None
        self._child.kill()
        scratch.remove(self.folder)

    def _await(self, answer: type[T]) -> T | Failure:
        pause = _FIRST_POLL_SECONDS
        while True:
            # Asked before the files are read: all that a dead worker wrote is in them by then.
            ended = self._child.wait(pause)
            pause = min(pause * 2, _POLL_IN_A_SERIES_SECONDS if self.runs_done > 1 else _POLL_SECONDS)
            reply = next((event for event in self._read_events() if isinstance(event, answer | protocol.Failed)), None)
            self._read_log(to_the_end=reply is not None)
            self._sample()
            if self.peak_memory > self.memory_limit:
                return self._end_for(Status.OUT_OF_MEMORY)
            if isinstance(reply, protocol.Failed):
                self.recording.add_log([shorten(f"{reply.kind}: {' '.join(reply.message.split())}", _LONGEST_LINE)])
                return Failure(raised=reply)
            if reply is not None:
                return reply
            if ended:
                return self.death()
            if self._stop.is_set():
                return self._end_for(Status.CANCELLED)
            if self._clock() > self._deadline:
                return self._end_for(Status.TIMEOUT)

    def _end_for(self, reason: Status) -> Failure:
        samples = []
        for _ in range(_SAMPLES_OF_A_HANG if reason is Status.TIMEOUT and not self._cpu else 0):
            samples.append(self._child.tracer.sample())
            self._child.wait(_POLL_SECONDS)
        self._child.kill()
        self.death()
        return Failure(ended_for=reason, samples=tuple(filter(None, samples)))

    def _clock(self, wall_time: float | None = None) -> float:
        return self._busy_before + max((wall_time or time.time()) - self._busy_since, 0.0)

    def _sample(self) -> None:
        resident, now = self._child.memory.read(), self._clock()
        if self.peak_memory > max(self._charted_peak, resident or 0):
            self.recording.add_sample(now, self.peak_memory)  # A spike between two samples.
        self._charted_peak = self.peak_memory
        if resident is not None:
            self.recording.add_sample(now, resident)
        if self.watch_gpu and now >= self._gpu_due:
            self._gpu_due = now + _GPU_POLL_SECONDS
            if (on_gpu := gpu_memory(self.pid)) is not None:
                self.peak_gpu = max(self.peak_gpu or 0, on_gpu)
                self.recording.add_sample(now, on_gpu, on_gpu=True)

    def _read_events(self) -> Iterator[object]:
        for line in self._events.lines():
            kind, fields = json.loads(line)
            event = msgspec.convert(fields, protocol.EVENTS[kind], strict=False)
            if isinstance(event, protocol.Started):
                # On Windows a virtual environment's python.exe only launches the real one.
                self._child.memory.pid, self.python_version = event.pid, event.python_version
            elif isinstance(event, protocol.RuntimeReady):
                self.runtime, self.runtime_version = event, event.version
            elif isinstance(event, protocol.Calling):
                self.c_call = event.function
            elif isinstance(event, protocol.Progress):
                # The timeout is for one run: a long series is no hang.
                self.runs_done, self._deadline = event.runs, self._clock() + self.timeout
            elif isinstance(event, protocol.Entered):
                self.stage, self._phase = Stage(event.stage), event.phase
                self.recording.add_mark(Mark(self._clock(event.time), self.stage))
            else:
                yield event

    def _read_log(self, *, to_the_end: bool, with_last_words: bool = False) -> None:
        while raw := self._log.lines(_LOG_BYTES_A_POLL):
            self._take_log(raw)
            if not to_the_end:
                return
        if with_last_words:
            self._take_log([self._log.unfinished_line()])

    def _take_log(self, raw: list[bytes]) -> None:
        lines = [shorten(line, _LONGEST_LINE) for line in map(ort_log.clean, raw) if line.strip()]
        self.recording.add_log(lines)
        for line in lines:
            if began := self.progress.read(line):
                self.recording.add_mark(Mark(self._clock(began), Stage.LOAD, self.progress.phase))


class _Tail:
    """Follows a file that another process appends to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._position = 0
        self._unfinished = b""
        self._narrow: Callable[[bytes], bytes] = Utf16LogDecoder().feed if sys.platform == "win32" else bytes
        try:
            path.touch()
        except OSError as error:
            raise file_error(error, path, "write") from error

    def lines(self, most_bytes: int = -1) -> list[bytes]:
        try:
            with self.path.open("rb") as file:
                file.seek(self._position)
                data = file.read(most_bytes)
        except OSError as error:
            raise file_error(error, self.path) from error
        self._position += len(data)
        *lines, self._unfinished = (self._unfinished + self._narrow(data)).split(b"\n")
        return [self.unfinished_line()] if len(data) == most_bytes and not lines else lines

    def unfinished_line(self) -> bytes:
        line, self._unfinished = self._unfinished, b""
        return line
