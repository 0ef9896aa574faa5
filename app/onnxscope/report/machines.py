"""Reports and logs from several machines side by side, and what the failing ones share."""

from collections.abc import Iterator, Sequence

from onnxscope.base.records import Record, replace
from onnxscope.base.text import markdown_text
from onnxscope.base.units import listed
from onnxscope.explain.result import Explanation
from onnxscope.report.opening import ImportedReport
from onnxscope.runtimes.providers import title_of
from onnxscope.trial.outcome import Status

HEADERS = ("Source", "Result", "OS", "Architecture", "CPU or device", "Features", "Runtime", "Provider")
_COMPARED = {
    "family": "the system",
    "os": "the OS",
    "architecture": "the architecture",
    "cpu": "the CPU or device",
    "runtime": "ONNX Runtime",
    "provider": "the provider",
    "model": "the model",
    "options": "the options",
}
_ARCHITECTURES = {"amd64": "x86_64", "aarch64": "arm64"}
# The features by which ONNX Runtime chooses its kernels.
_TELLING = "sse4_1 avx avx2 fma f16c avx_vnni avx512f avx512_vnni amx_int8 asimddp asimdhp i8mm bf16 sve sve2 sme sme2"
_FROM_A_PHONE = "For a phone's CPU features, add what `adb shell cat /proc/cpuinfo` prints to its log."


class MachineRow(Record, kw_only=True):
    """A fact that is not known is empty."""

    source: str
    result: str
    failed: bool
    os: str
    architecture: str
    cpu: str
    features: tuple[str, ...]
    runtime: str
    provider: str
    model: str = ""
    options: str = ""

    @property
    def family(self) -> str:
        return "Linux" if "Linux" in self.os else self.os.partition(" ")[0]

    def cells(self) -> list[str]:
        features = " ".join(name for name in _TELLING.split() if name in self.features) or " ".join(self.features[:8])
        facts = (self.source, self.result, self.os, self.architecture, self.cpu, features, self.runtime, self.provider)
        return [fact or "–" for fact in facts]


def machine_of(source: str, content: ImportedReport | Explanation) -> MachineRow:
    if isinstance(content, Explanation):
        trouble = "fell back" if content.fell_back else "error"
        if content.frames:
            trouble = "backtrace"
        return MachineRow(
            source=source,
            result=(content.signal or trouble) if content.failed else "no failure seen",
            failed=content.failed,
            os=content.os,
            architecture=content.architecture or "",
            cpu=content.cpu or content.device,
            features=content.features,
            runtime=content.runtime_version,
            provider=title_of(content.provider),
        )
    report = content.report
    outcome, system, emulated = report.outcome, report.system, report.setup.cpu
    status = report.diagnosis.status if report.diagnosis else outcome.status
    return MachineRow(
        source=source,
        result=outcome.achievement if status == Status.OK else outcome.failure.signal or status.replace("_", " "),
        failed=status not in (Status.OK, Status.CANCELLED),
        os=system.os_version.partition(", kernel")[0],
        architecture=_ARCHITECTURES.get(system.architecture.lower(), system.architecture.lower()),
        cpu=f"{emulated} (emulated)" if emulated else system.cpu,
        features=() if emulated else system.cpu_features,
        runtime=outcome.runtime.version or "",
        provider=report.setup.providers_title,
        model=f"{report.model_name} ({(report.model_sha256 or '?')[:8]})",
        options=", ".join(replace(report.setup, cpu=None).changes()) or "as by default",
    )


def what_the_failing_share(machines: Sequence[MachineRow]) -> list[str]:
    failing, working = ([entry for entry in machines if entry.failed is failed] for failed in (True, False))
    if not failing:
        return ["None of them failed."]
    values = dict(_shared(failing))
    shared = {field: f"{_COMPARED[field]} {value}" for field, value in values.items()}
    subject = "The failing one has" if len(failing) == 1 else f"All {len(failing)} failing ones have"
    if not working:
        found = (
            f"{subject} {listed(list(shared.values()), 8)}."
            if shared
            else "The failing ones differ in all that is known."
        )
        return [found, f"Add a report or a log from a machine where it works. {_FROM_A_PHONE}"]
    apart = [
        shared[field]
        for field, value in values.items()
        if (others := {getattr(entry, field) for entry in working} - {""}) and value not in others
    ]
    sentences = [f"{subject} {listed(apart, 8)}, unlike the working ones."] if apart else []
    sentences += _features_apart(failing, working, subject)
    if not sentences:
        sentences.append("Nothing that is known sets the failing ones apart from the working ones.")
    if any(entry.result == "SIGILL" and not entry.features for entry in failing):
        sentences.append(_FROM_A_PHONE)
    return sentences


def as_markdown(machines: Sequence[MachineRow]) -> str:
    rows = [HEADERS, ["---"] * len(HEADERS), *(list(map(markdown_text, machine.cells())) for machine in machines)]
    table = [f"| {' | '.join(cells)} |" for cells in rows]
    return "\n".join([*table, "", *map(markdown_text, what_the_failing_share(machines))])


def _shared(machines: Sequence[MachineRow]) -> Iterator[tuple[str, str]]:
    values = {field: {getattr(entry, field) for entry in machines} for field in _COMPARED}
    if len(values["os"]) == 1:
        del values["family"]
    return ((field, min(found)) for field, found in values.items() if len(found) == 1 and all(found))


def _features_apart(failing: Sequence[MachineRow], working: Sequence[MachineRow], subject: str) -> Iterator[str]:
    bad, good = ([set(entry.features) for entry in group] for group in (failing, working))
    good = list(filter(None, good))
    if not (all(bad) and good):
        return

    def named(features: set[str]) -> str:
        return listed(sorted(features, key=lambda name: (name not in _TELLING.split(), name)), 6)

    if lacking := set.intersection(*good) - set.union(*bad):
        yield f"{subject} a CPU without {named(lacking)}, which every working one has."
    if extra := set.intersection(*bad) - set.union(*good):
        yield f"{subject} a CPU with {named(extra)}, which no working one has."
