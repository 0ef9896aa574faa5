"""A release of ONNX Runtime, or of one of its variants, as people name it."""

import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name

from onnxscope.base.errors import UserError
from onnxscope.model.releases import version_key
from onnxscope.runtimes.runtime import Runtime

OLDEST = "1.15"
QNN = "onnxruntime-qnn"
"""A build of ONNX Runtime up to 1.x, and a plugin from 2.0."""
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
    requirement.extras = {canonicalize_name(extra) for extra in requirement.extras}
    is_ours = re.fullmatch(r"onnxruntime(-[a-z0-9]+)*", requirement.name) and not re.search(
        r"\.(so|dll|dylib)", written
    )
    return requirement if is_ours and not (requirement.url or requirement.marker) else None


def parse_plugin(written: str) -> Requirement:
    prefix = "onnxruntime-" if written.lower().startswith("qnn") else "onnxruntime-ep-"
    requirement = parse_requirement(written if "onnxruntime" in written else f"{prefix}{written}")
    if not (requirement and is_plugin(requirement)):
        raise UserError(f"{written} is not a plugin provider.", "Name a package such as onnxruntime-ep-webgpu.")
    return requirement


def is_plugin(requirement: Requirement) -> bool:
    """Whether it names a provider to go beside ONNX Runtime, and not a build of it."""
    if requirement.name == QNN:
        return not any(map(_ends_before_2, requirement.specifier))
    return requirement.name.startswith("onnxruntime-ep-")


def _ends_before_2(clause: Specifier) -> bool:
    major, *rest = version_key(clause.version) or (2,)
    if clause.operator == "<":
        return major < 2 or (major == 2 and not any(rest))
    return clause.operator in ("==", "===", "~=", "<=") and major < 2


def satisfies(runtime: Runtime, requirement: Requirement) -> bool:
    if is_plugin(requirement):
        return requirement.name in runtime.plugins
    if runtime.package != requirement.name or not requirement.extras <= set(runtime.extras):
        return False
    return requirement.specifier.contains(runtime.version or "0", True)
