"""Installing a release into an environment of its own. It appears whole, by a rename, or not at all."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import Distribution
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from onnxscope.base import scratch, stored
from onnxscope.base.errors import UserError, file_error
from onnxscope.base.files import move
from onnxscope.base.records import replace
from onnxscope.base.stop import StopToken
from onnxscope.base.text import shorten
from onnxscope.base.units import format_size, listed
from onnxscope.model.releases import version_key
from onnxscope.process.child import Child
from onnxscope.process.python import IS_BUNDLE, own_python
from onnxscope.runtimes import registry
from onnxscope.runtimes.index import uv_environment, uv_install_flags
from onnxscope.runtimes.requirement import OLDEST, QNN, is_plugin, satisfies
from onnxscope.runtimes.runtime import Runtime, RuntimeKind
from onnxscope.worker.release import release_in

Progress = Callable[[str], object]

_FIRST_WITH_NUMPY_2 = (1, 19)
_FIRST_WITH_PLUGINS = (1, 24)
_PYTHON_WITH_EVERY_RELEASE = "3.11"
_DISK_FULL = ("the disk is full", "Free some space, or remove a runtime.")
_CERTIFICATE_ERROR = r"invalid peer certificate|UnknownIssuer|certificate verify failed|self[- ]signed certificate"
# The second is the name in earlier releases of uv.
_SYSTEM_CERTIFICATES = {"UV_SYSTEM_CERTS": "1", "UV_NATIVE_TLS": "1"}
_FAILURES = (
    (r"No space left|os error (28|112)|quota", *_DISK_FULL),
    (r"matching Python (ABI|version|implementation)|requires Python", "it has no wheel for this Python", ""),
    (r"matching platform|no usable wheels", "it has no wheel for this system", "Choose another release or variant."),
    (
        r"invalid peer certificate: (certificate )?([Ee]xpired|not valid|NotValid)",
        "the package index's certificate has expired, or is for another name",
        "Check this computer's clock, and the index's address.",
    ),
    (
        _CERTIFICATE_ERROR,
        "the package index's certificate is not trusted",
        "Add its root certificate to the system's, or name that file as `cert` in pip's settings or in SSL_CERT_FILE.",
    ),
    (r"\b40[13]\b|Unauthorized|Forbidden", "the package index refused us", "Check its credentials."),
    (
        r"Failed to (fetch|download)|error sending request|network was disabled|dns error",
        "the package index cannot be reached",
        "Check the network, the proxy and the index in pip's or uv's settings.",
    ),
    (
        r"index lookups were disabled|not found in the provided package locations",
        "pip's settings say no-index, and find-links lacks it or a package that it needs",
        "Put its wheels and numpy's there, such as with `pip download`.",
    ),
    (r"no versions? of|only .* (is|are) available", "that version does not exist", "Check the number."),
    (r"not found in the package registry", "there is no such package", "Check its name."),
)


class _NoWheelError(UserError):
    """The release has no wheel for this Python, and may have one for another."""


def install(requirement: Requirement, plugins: Sequence[Requirement], progress: Progress, stop: StopToken) -> Runtime:
    """Returns at once if a runtime that fits is there, as it may be after waiting for another install."""
    if is_plugin(requirement):
        requirement, plugins = Requirement("onnxruntime>=1.24"), [requirement, *plugins]
    try:
        with _one_install_at_a_time(progress, stop):
            installed = (entry for entry in registry.known() if entry.kind is RuntimeKind.MANAGED)
            release = Requirement(f"{requirement.name}{requirement.specifier}")
            present = next((entry for entry in installed if satisfies(entry, release)), None)
            if present and all(satisfies(present, wanted) for wanted in (requirement, *plugins)):
                return present
            if present:
                # Extras and plugins go into a fresh copy, so that a failure leaves the runtime as it was.
                extras = {*present.extras, *requirement.extras}
                requirement, plugins = Requirement(present.name), [*map(Requirement, present.plugins), *plugins]
                requirement.extras = extras
            return _Install(requirement, plugins, progress, stop).perform()
    except OSError as error:
        raise file_error(error, registry.folder(), "write") from error


@contextmanager
def _one_install_at_a_time(progress: Progress, stop: StopToken) -> Iterator[None]:
    registry.folder().mkdir(parents=True, exist_ok=True)
    lock = FileLock(registry.folder() / "install.lock")
    for attempt in count():
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
            break
        stop.check()
        if attempt == 0:
            progress("Waiting for another install to finish")
    try:
        yield
    finally:
        # Ours, and any that a killed install left.
        for partial in registry.folder().glob(f"{registry.PARTIAL}*"):
            shutil.rmtree(partial, ignore_errors=True)
        lock.release()


class _Install:
    def __init__(
        self, requirement: Requirement, plugins: Sequence[Requirement], progress: Progress, stop: StopToken
    ) -> None:
        self._requirement, self._plugins, self._progress, self._stop = requirement, plugins, progress, stop
        self._environment = registry.folder() / f"{registry.PARTIAL}{os.urandom(6).hex()}"
        self._variables = uv_environment()
        self._subject = " with ".join(map(str, [requirement, *plugins]))

    def perform(self) -> Runtime:
        pinned = [version_key(clause.version)[:2] for clause in self._requirement.specifier if clause.operator == "=="]
        if pinned and (1,) < pinned[0] < version_key(OLDEST) and len(pinned[0]) > 1:
            raise UserError(f"{self._subject} is older than {OLDEST}.", "Use its libonnxruntime file, from 1.8 on.")
        self._progress(f"Installing {self._subject}")
        try:
            self._fill(own_python())
        except _NoWheelError as error:
            try:
                self._fill(_PYTHON_WITH_EVERY_RELEASE)
            except UserError:
                raise error from None
        version = self._checked_version()
        if self._plugins and version_key(version) < _FIRST_WITH_PLUGINS:
            raise UserError(f"ONNX Runtime {version} cannot use plugin providers.", "Add them to 1.24 or later.")
        if version_key(version) < _FIRST_WITH_NUMPY_2:
            self._pip("numpy<2")
        package, plugins = self._requirement.name, tuple(sorted({plugin.name for plugin in self._plugins}))
        extras = tuple(sorted(self._requirement.extras))
        runtime = Runtime(f"{package}=={version}", RuntimeKind.MANAGED, "", version, package, plugins, extras=extras)
        partial = replace(runtime, path=str(registry.path_in(self._environment)))
        # Only what a worker imports is compiled: all of it would take many times as long as the download.
        imports = "import sys; sys.dont_write_bytecode = False; import numpy, onnxruntime"
        self._run([*partial.python_command(), "-I", "-c", imports], partial.worker_environment())
        size = _size_of(self._environment)
        runtime = replace(runtime, size=size)
        stored.save(self._environment / registry.MARKER, runtime, registry.FORMAT_VERSION)
        if registry.environment_of(runtime).exists():
            registry.discard(registry.environment_of(runtime))
        move(self._environment, registry.environment_of(runtime))
        self._progress(f"Installed {runtime.name}: {format_size(size)}")
        return next(entry for entry in registry.known() if entry.name == runtime.name)

    def _fill(self, python: str) -> None:
        shutil.rmtree(self._environment, ignore_errors=True)
        if IS_BUNDLE and python == own_python():
            self._destination = ["--python", python, "--target", str(registry.packages_in(self._environment))]
        else:
            self._uv("venv", "--relocatable", "--no-project", "--python", python, str(self._environment))
            self._destination = ["--python", str(registry.python_in(self._environment))]
        requirements = [str(self._requirement), *map(str, self._plugins), "numpy"]
        if any(plugin.name == QNN for plugin in self._plugins):
            requirements.append(f"{QNN}>=2")  # An older one would overwrite the runtime.
        self._pip(*requirements)

    def _pip(self, *requirements: str) -> None:
        self._uv("pip", "install", "--only-binary", ":all:", *uv_install_flags(), *self._destination, *requirements)

    def _checked_version(self) -> str:
        """uv only warns of an extra that does not exist, and its own settings can override a version."""
        wheel = self._installed_wheel()
        if not self._requirement.specifier.contains(wheel.version, True):
            problem = f"uv installed version {wheel.version} in place of {self._subject}."
            raise UserError(problem, "Remove the override from uv's settings.")
        offered = sorted(map(canonicalize_name, wheel.metadata.get_all("Provides-Extra", [])))
        if unknown := sorted(self._requirement.extras.difference(offered)):
            advice = f"It has {listed(offered)}." if offered else "Leave it out, or choose a later release."
            raise UserError(f"{self._requirement.name} {wheel.version} has no extra {unknown[0]}.", advice)
        return wheel.version

    def _installed_wheel(self) -> Distribution:
        for path in self._environment.glob("**/onnxruntime*.dist-info"):
            name, folder = canonicalize_name(path.stem.partition("-")[0]), path.parent / "onnxruntime"
            # A package that only depends on ONNX Runtime has that folder beside it too.
            if folder.is_dir() and name == self._requirement.name == release_in(folder).package:
                return Distribution.at(path)
        raise UserError(f"{self._subject} is not a build of ONNX Runtime.", "Name one such as onnxruntime-gpu.")

    def _uv(self, *arguments: str) -> None:
        # Run from our own folder, so that no project's settings around the current one apply.
        command = [find_uv_bin(), "--directory", str(registry.folder()), "--no-python-downloads", "--color=never"]
        output = self._run([*command, *arguments], self._variables)
        if output and re.search(_CERTIFICATE_ERROR, output):
            # pip trusts both its own roots and the system's. uv takes one set or the other, and some systems have none.
            self._variables.pop("SSL_CERT_FILE", None)
            self._variables |= _SYSTEM_CERTIFICATES
            output = self._run([*command, *arguments], self._variables)
        if output:
            # On a full disk, uv's message may itself have been lost.
            if shutil.disk_usage(registry.folder()).free < 1 << 20:
                raise UserError(f"{self._subject} cannot be installed: {_DISK_FULL[0]}.", _DISK_FULL[1])
            raise failure_of(self._subject, output)

    def _run(self, command: list[str], variables: Mapping[str, str | None]) -> str | None:
        """What it printed, if it failed."""
        folder, reported = scratch.new_folder(), 0
        child = Child(command, folder / "output", variables)
        try:
            while True:
                ended = child.wait(0.1)
                self._stop.check()
                output = (folder / "output").read_text("utf-8", errors="replace")
                steps = re.findall(r"^ ?(Download.*)\n", output, re.MULTILINE)
                for step in steps[reported:]:
                    self._progress(step)
                reported = len(steps)
                if child.exit_status and ended:
                    return f"{' '.join(output.split())} ({child.exit_status})" if child.exit_status.exit_code else None
        finally:
            child.kill()
            scratch.remove(folder)


def failure_of(subject: str, output: str) -> UserError:
    for pattern, cause, advice in _FAILURES:
        if re.search(pattern, output):
            problem = f"{subject} cannot be installed: {cause}"
            if not advice:
                python = f"{sys.version_info.major}.{sys.version_info.minor}"
                return _NoWheelError(f"{problem} ({python}).", "Choose another release, or install Python 3.11.")
            return UserError(f"{problem}.", advice)
    return UserError(f"{subject} cannot be installed.", f"uv said: {shorten(output, 600)}")


def _size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
