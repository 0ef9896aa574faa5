"""A release of ONNX Runtime, or of one of its variants, as people name it."""

import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from onnxscope.base.errors import UserError
from onnxscope.runtimes.runtime import Runtime

OLDEST = "1.15"
_VERSION = re.compile(r"v?(\d+\.\d+)(\.[\w.]+)?")


def parse_requirement(written: str) -> Requirement | None:
    """None for what names no ONNX Runtime package. Other packages and addresses are never installed."""
    if match := _VERSION.fullmatch(written.strip()):
        written = f"onnxruntime=={match[1]}{match[2] or '.*'}"
    try:
        requirement = Requirement(written)
    except InvalidRequirement:
        return None
    requirement.name = canonicalize_name(requirement.name)
    is_ours = re.fullmatch(r"onnxruntime(-[a-z0-9]+)*", requirement.name) and not re.search(
        r"\.(so|dll|dylib)", written
    )
    return requirement if is_ours and not (requirement.url or requirement.marker) else None


def parse_plugin(written: str) -> Requirement:
    requirement = parse_requirement(written if "onnxruntime" in written else f"onnxruntime-ep-{written}")
    if not (requirement and is_plugin(requirement)):
        raise UserError(f"{written} is not a plugin provider.", "Name a package such as onnxruntime-ep-webgpu.")
    return requirement


def is_plugin(requirement: Requirement) -> bool:
    return requirement.name.startswith("onnxruntime-ep-")


def satisfies(runtime: Runtime, requirement: Requirement) -> bool:
    if is_plugin(requirement):
        return requirement.name in runtime.plugins
    return runtime.package == requirement.name and requirement.specifier.contains(runtime.version or "0", True)
