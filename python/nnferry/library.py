"""The native library, through ctypes."""

import ctypes
import functools
import itertools
import json
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .errors import MissingRuntimeError, Note, error_for

StrPath = str | os.PathLike[str]

NOTE_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)
ALIASES = {"level": "O", "opset_version": "opset"}
LONG_CALLS = ("convert", "inspect", "onnx2tf", "pnnx")


def library_path() -> Path:
    """A wheel has it in the package; a checkout, in `$NNFERRY_BUILD` or in `build`."""
    name = "libnnferry" + {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
    package = Path(__file__).resolve().parent
    for folder in (package, Path(os.environ.get("NNFERRY_BUILD", package.parent.parent / "build"))):
        if (folder / name).exists():
            return folder / name
    raise MissingRuntimeError(f"{name} is not in {package}; install nnferry with pip, or run make in its checkout")


@functools.cache
def library() -> ctypes.CDLL:
    """Functions return a status unless they are declared here. Pass pointers and sizes as ctypes objects."""
    native = ctypes.CDLL(str(library_path()))
    native.nnferry_create.restype = ctypes.c_void_p
    for name in ("version", "error", "text", "json"):
        getattr(native, f"nnferry_{name}").restype = ctypes.c_char_p
    return native


class Option(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("name", "value", "commands", "help")]


@functools.cache
def option_forms() -> dict[str, str]:
    """Each of the library's options, with what stands for its value in a usage line."""
    option_at = library().nnferry_option_at
    option_at.restype = ctypes.POINTER(Option)
    rows = itertools.takewhile(bool, (option_at(ctypes.c_size_t(i)) for i in itertools.count()))
    return {decode(row.contents.name): decode(row.contents.value or b"") for row in rows}


def encode(text: Any) -> bytes:
    data = os.fsencode(text if isinstance(text, (str, bytes, os.PathLike)) else str(text))
    if b"\0" in data:
        raise error_for(2, f"{text!r} holds a NUL character")
    return data


def decode(data: bytes) -> str:
    return data.decode(errors="replace")


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0


def value_text(value: Any, has_parts: bool = False) -> str:
    """What follows `NAME=`: sizes, a path, or parts such as a mean and a deviation."""
    if not is_list(value):
        return "?" if value is None else str(value)
    return ("/" if has_parts else ",").join(map(value_text, value))


def option_texts(option: str, value: Any) -> Iterator[str]:
    """The values that the command line would take for one keyword argument."""
    _, is_for_a_port, form = option_forms().get(option.replace("_", "-"), "").partition("=")
    takes_numbers = is_for_a_port and not form.startswith("FILE")
    if isinstance(value, Mapping):
        yield from (f"{name}={value_text(item, '/' in form)}" for name, item in value.items())
    elif is_list(value) and takes_numbers and not any("=" in str(item) for item in value):
        yield value_text(value, "/" in form)
    elif is_list(value):
        yield from (str(item) if is_for_a_port else str(item).replace(",", "\\,") for item in value)
    elif value is not None:
        yield str(value)


class Context:
    """A native context with options set. Its notes become warnings once a call is over."""

    handle = ctypes.c_void_p()

    def __init__(self, **options: Any) -> None:
        self.native = library()
        self.handle = ctypes.c_void_p(self.native.nnferry_create())
        if not self.handle:
            raise MemoryError
        notes: list[str] = []
        self.notes = notes
        self.listener = NOTE_FUNCTION(lambda _, message: notes.append(decode(message)))
        self.native.nnferry_listen(self.handle, self.listener, None, None)
        for option, value in options.items():
            for text in option_texts(option, value):
                self.call("set", encode(ALIASES.get(option, option)), encode(text))

    def check(self, status: int) -> None:
        """Gives the notes, and raises the error, of a call on this context or on one of its models."""
        while self.notes:
            warnings.warn(self.notes.pop(0), Note, stacklevel=4)
        if status:
            raise error_for(status, decode(self.native.nnferry_error(self.handle)))

    def call(self, function: str, *arguments: Any) -> None:
        """Calls `nnferry_FUNCTION(context, ...)`."""
        self.check(self.status_of(function, *arguments))

    def status_of(self, function: str, *arguments: Any) -> int:
        """Python handles a signal only between its own steps, so it waits while another thread makes a long call."""
        native = functools.partial(getattr(self.native, f"nnferry_{function}"), self.handle, *arguments)
        if function not in LONG_CALLS:
            return int(native())
        with ThreadPoolExecutor(1) as pool:
            try:
                return int(pool.submit(native).result())
            except BaseException:
                self.native.nnferry_interrupt(self.handle)
                raise

    def check_options(self, output: StrPath) -> None:
        """Raises where an option is set that this output does not use."""
        self.call("check_options", (ctypes.c_char_p * 1)(encode(output)), ctypes.c_size_t(1))

    def result(self) -> Any:
        return json.loads(self.native.nnferry_json(self.handle))

    def close(self) -> None:
        if self.handle:
            self.native.nnferry_destroy(self.handle)
            self.handle = ctypes.c_void_p()

    __del__ = close


def version() -> str:
    return decode(library().nnferry_version())
