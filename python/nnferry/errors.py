"""One error for each of the command's exit statuses."""

import re
from typing import Any

# Control characters, those that turn the direction of writing, and line breaks that no indented line follows.
STEERING = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\n(?!  )")
INTERNAL_ERROR = 6


def printable(text: str) -> str:
    """Names come from models that anyone may have written, and must not steer a terminal."""
    return STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Error(Exception):
    """The base of nnferry's errors. `status` is the command's exit status for it."""

    status = 1

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class InputError(Error):
    """The input is unreadable or malformed, or a write failed."""


class UsageError(Error, ValueError):
    """An option or an argument is wrong."""

    status = 2


class UnsupportedError(Error):
    """The model is valid, but the target cannot express it."""

    status = 3


class VerificationError(Error):
    """The converted model does not compute what its source does. `result` holds the figures."""

    status = 4

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


class NotExercisedError(UsageError):
    """A verification showed nothing, since every output was empty, constant or nearly zero. `result` is as above."""

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


class MissingRuntimeError(Error):
    """A runtime that the call needs is not installed."""

    status = 5


class InternalError(Error):
    """A fault in nnferry itself, and not in the model or the options."""


class Note(UserWarning):
    """Something about a conversion that its user should know: a raised opset, say."""


def error_for(status: int, message: str) -> Error:
    """For a status of the C API."""
    if status == INTERNAL_ERROR:
        return InternalError(message)
    kinds = (UsageError, UnsupportedError, VerificationError, MissingRuntimeError)
    return next((kind for kind in kinds if kind.status == status), InputError)(message)
