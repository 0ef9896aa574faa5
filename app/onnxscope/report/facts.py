"""A trial as labelled lines, shared by the window, the terminal and the report's pages."""

from onnxscope.base.units import format_duration, format_size
from onnxscope.report.record import Report
from onnxscope.report.system import System
from onnxscope.runtimes.providers import title_of

Facts = list[tuple[str, str]]


def outcome_facts(report: Report) -> Facts:
    outcome = report.outcome
    placement = ", ".join(f"{count:,} on {name}" for name, count in outcome.nodes_by_provider.items())
    facts = [
        ("Status", outcome.status),
        ("Stage", f"{outcome.stage} ({outcome.phase})" if outcome.phase else outcome.stage),
        ("Signal", outcome.signal),
        ("C call", outcome.c_call),
        ("Optimizer at work", outcome.optimizer),
        ("Load time", outcome.load_seconds and format_duration(outcome.load_seconds)),
        ("First run", format_duration(outcome.run_seconds[0]) if outcome.run_seconds else None),
        ("Latency", outcome.latency_ms if len(outcome.run_seconds) > 1 else None),
        ("Inputs tried", outcome.attempts > 1 and outcome.attempts),
        ("Peak memory", format_size(outcome.peak_memory_bytes)),
        ("Peak GPU memory", outcome.peak_gpu_bytes and format_size(outcome.peak_gpu_bytes)),
        ("Nodes", placement),
        ("Fell back", ", ".join(f"{name} × {count:,}" for name, count in outcome.fallback_operators.items())),
        *((f"{title_of(name)} unused", reason) for name, reason in outcome.unused_providers.items()),
    ]
    return [(label, str(value)) for label, value in facts if value]


def setup_facts(report: Report) -> Facts:
    setup, limits, runtime = report.setup, report.limits, report.setup.runtime_in_use
    return [
        ("ONNX Runtime", report.outcome.runtime_version or "unknown"),
        (
            "Runtime",
            f"the library {runtime.path}, through the C API"
            if runtime.library
            else f"{report.outcome.runtime_package}, {runtime.kind}",
        ),
        ("Providers", setup.providers_title),
        ("Optimization level", setup.opt_level),
        ("Disabled optimizers", ", ".join(setup.disabled_optimizers) or "none"),
        ("Threads", str(setup.threads or "automatic")),
        ("Memory arena", "on" if setup.arena else "off"),
        ("Memory pattern", "on" if setup.memory_pattern else "off"),
        ("Custom operators", ", ".join(setup.custom_op_libraries) or "none"),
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
