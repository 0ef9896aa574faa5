"""A trial as labelled lines, shared by the window, the terminal and the report's pages."""

from onnxscope.base.units import format_duration, format_size
from onnxscope.report.record import Report
from onnxscope.report.system import System

Facts = list[tuple[str, str]]


def outcome_facts(report: Report) -> Facts:
    outcome = report.outcome
    placement = ", ".join(f"{count:,} on {name}" for name, count in outcome.nodes_by_provider.items())
    facts = [
        ("Status", outcome.status),
        ("Stage", f"{outcome.stage} ({outcome.phase})" if outcome.phase else outcome.stage),
        ("Signal", outcome.signal),
        ("Optimizer at work", outcome.optimizer),
        ("Load time", outcome.load_seconds and format_duration(outcome.load_seconds)),
        ("First run", format_duration(outcome.run_seconds[0]) if outcome.run_seconds else None),
        ("Latency", outcome.latency_ms if len(outcome.run_seconds) > 1 else None),
        ("Inputs tried", outcome.attempts > 1 and outcome.attempts),
        ("Peak memory", format_size(outcome.peak_memory_bytes)),
        ("Nodes", placement),
    ]
    return [(label, str(value)) for label, value in facts if value]


def setup_facts(report: Report) -> Facts:
    setup, limits = report.setup, report.limits
    return [
        ("ONNX Runtime", report.outcome.runtime_version or "unknown"),
        ("Provider", "CPUExecutionProvider"),
        ("Optimization level", setup.opt_level),
        ("Disabled optimizers", ", ".join(setup.disabled_optimizers) or "none"),
        ("Threads", str(setup.threads or "automatic")),
        ("Memory arena", "on" if setup.arena else "off"),
        ("Loaded from", "bytes" if setup.from_bytes else "path"),
        ("Profiling", "on" if setup.profile else "off"),
        ("Limits", f"{limits.timeout:g} s, {format_size(limits.memory or 0)}"),
    ]


def model_facts(report: Report) -> Facts:
    digest = report.model_sha256 or "unknown: the file has changed since"
    return [("Name", report.model_name), ("SHA-256", digest), *report.model.facts()]


def system_facts(system: System) -> Facts:
    return [
        ("OS", system.os_version),
        ("CPU", f"{system.cpu}, {system.architecture}, {system.cores} logical cores"),
        ("CPU features", " ".join(system.cpu_features) or "unknown"),
        ("Memory", format_size(system.memory_bytes)),
        ("Versions", ", ".join(f"{name} {version}" for name, version in system.versions.items())),
        *system.environment.items(),
    ]
