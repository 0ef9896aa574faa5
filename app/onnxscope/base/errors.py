"""Failures that are no defect of ours, worded for the person who has to act on them."""

import errno
from os import PathLike


class UserError(Exception):
    """Says what is wrong and what to do next. The command line exits with status 2."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".strip())
        self.problem = problem
        self.advice = advice


class CancelledError(Exception):
    """The user stopped the work."""


def file_error(error: OSError, path: str | PathLike[str], verb: str = "read") -> UserError:
    """Word a failure to `verb` the file at `path`."""
    match error:
        case FileNotFoundError() | NotADirectoryError() if verb == "read":
            return UserError(f"There is no such file: {path}.", "Check the path.")
        case FileNotFoundError():
            return UserError(f"The folder of {path} does not exist.", "Create it, or choose another.")
        case IsADirectoryError():
            return UserError(f"{path} is a folder, not a file.", "Name a file in it.")
        case PermissionError():
            advice = "Change its permissions, or use another place."
            return UserError(f"There is no permission to {verb} {path}.", advice)
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return UserError(f"The disk is full, so {path} was not written.", "Free some space and try again.")
    return UserError(f"Cannot {verb} {path}: {error.strerror or error}.", "Check the path and the drive.")
