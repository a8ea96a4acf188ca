"""One error for each of the command's exit statuses."""

from typing import Any


class Error(Exception):
    """The base of nnferry's errors. `status` is the command's exit status for it."""

    status = 1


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


class MissingRuntimeError(Error):
    """A runtime that the call needs is not installed."""

    status = 5


class Note(UserWarning):
    """Something about a conversion that its user should know: a raised opset, say."""


def error_for(status: int, message: str) -> Error:
    kinds = (UsageError, UnsupportedError, VerificationError, MissingRuntimeError)
    return next((kind for kind in kinds if kind.status == status), InputError)(message)
