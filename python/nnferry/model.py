"""Runs a model on nnferry's own evaluator, or a bundle on its delegate."""

import contextlib
import ctypes
import math
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import arrays_as_files, as_array
from .errors import UsageError
from .library import Context, decode, encode
from .runtimes import Array
from .sources import source_file

# By `nnferry_dtype`, in which 0 is an absent tensor and 8 is unused.
NAMES = ["", "f4", "u1", "i1", "u2", "i2", "i4", "i8", "", "?", "f2", "f8", "u4", "u8", "c8", "c16"]
DTYPES = {code: np.dtype(name) for code, name in enumerate(NAMES) if name}
CODES = {dtype: code for code, dtype in DTYPES.items()}

Sizes = ctypes.POINTER(ctypes.c_int64)


class NativeTensor(ctypes.Structure):
    _fields_ = [
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", Sizes),
        ("strides", Sizes),
        ("data", ctypes.c_void_p),
    ]


class NativePort(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", Sizes),
        ("symbols", ctypes.POINTER(ctypes.c_char_p)),
        ("optional", ctypes.c_int),
        ("order", ctypes.POINTER(ctypes.c_int)),
    ]


ROOM_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.py_object, ctypes.c_size_t, ctypes.POINTER(NativeTensor))


class Port(NamedTuple):
    """A size that may vary is its name. The dtype or the shape is None where it is not known before a run.

    `order` lists the axes from the outermost in memory to the innermost; it is None for row-major.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None
    optional: bool
    order: tuple[int, ...] | None = None


def port_of(native: NativePort) -> Port:
    shape = tuple(native.sizes[i] if native.sizes[i] >= 0 else decode(native.symbols[i]) for i in range(native.rank))
    order = tuple(native.order[: native.rank]) if native.order else None
    known = shape if native.rank >= 0 else None
    return Port(decode(native.name), DTYPES.get(native.dtype), known, bool(native.optional), order)


def is_viewable(x: Array) -> bool:
    return x.dtype in CODES and not any(stride % x.itemsize for stride in x.strides)


def input_array(port: Port, value: Any) -> Array:
    """Python's own numbers take the port's dtype, where that is of their kind. Arrays keep theirs."""
    x: Array = as_array(value)
    if not hasattr(value, "dtype") and port.dtype is not None and np.can_cast(x.dtype, port.dtype, "same_kind"):
        x = np.asarray(value, port.dtype)
    x = x if is_viewable(x) else x.astype(x.dtype.newbyteorder("="), order="C")
    if not is_viewable(x):
        raise UsageError(f"input '{port.name}' is of dtype {x.dtype}, which is not a number of a standard size")
    return x


def tensor_over(x: Array | None) -> NativeTensor:
    """Valid while `x` lives."""
    if x is None:
        return NativeTensor()
    vector = ctypes.c_int64 * x.ndim
    strides = vector(*(stride // x.itemsize for stride in x.strides))
    return NativeTensor(CODES[x.dtype], x.ndim, vector(*x.shape), strides, x.ctypes.data)


def tensors_over(arrays: Sequence[Array | None]) -> tuple[Any, ctypes.c_size_t]:
    return (NativeTensor * len(arrays))(*map(tensor_over, arrays)), ctypes.c_size_t(len(arrays))


def make_room(results: dict[int, Array], index: int, wanted: Any) -> None:
    """The model computes right into the array that it returns."""
    tensor = wanted[0]
    dtype, shape = DTYPES[tensor.dtype], tensor.sizes[: tensor.rank]
    strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.rank]]
    memory = np.empty(math.prod(shape), dtype)
    results[index] = np.ndarray(shape, dtype, memory, strides=strides if memory.size else None)
    tensor.data = memory.ctypes.data


MAKE_ROOM = ROOM_FUNCTION(make_room)


class Model:
    """A model's file or a bundle, loaded to be run many times. It keeps its state between calls, which take turns.

    `source` is a path, an ExportedProgram or an ONNX ModelProto. The options are those of `nnferry run`.
    For a bundle, `steps` says where each node runs; for any other model it is empty.
    """

    def __init__(self, source: Any, **options: Any) -> None:
        self._handle = ctypes.c_void_p()
        self._lock = threading.RLock()
        self._files = contextlib.ExitStack()
        with contextlib.ExitStack() as files:
            path = files.enter_context(source_file(source))
            self._context = Context(**files.enter_context(arrays_as_files(options)))
            self._context.call("load", encode(path), ctypes.byref(self._handle))
            if sys.platform == "win32":  # It removes no temporary file while the model maps it.
                self._files = files.pop_all()
        self.steps: list[dict[str, Any]] = (self._context.result() or {}).get("bundle", {}).get("steps", [])
        self.inputs, self.outputs = self._ports("inputs"), self._ports("outputs")

    def _ports(self, side: str) -> list[Port]:
        function, count = getattr(self._context.native, f"nnferry_{side}"), ctypes.c_size_t()
        function.restype = ctypes.POINTER(NativePort)
        ports = function(self._handle, ctypes.byref(count))
        return [port_of(ports[i]) for i in range(count.value)]

    def _open_handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise UsageError("the model is closed")
        return self._handle

    def _match(self, in_order: Sequence[Any], by_name: Mapping[str, Any]) -> list[Array | None]:
        """The required ports come first; optional ones take only the values that are to spare."""
        names = [port.name for port in self.inputs]
        if unknown := [name for name in by_name if name not in names]:
            raise UsageError(f"the model has no input {unknown[0]!r}; it has {names}")
        free = [port for port in self.inputs if port.name not in by_name]
        if len(in_order) > len(free):
            raise UsageError(f"too many inputs; the model has {names}")
        taken = sorted(free, key=lambda port: port.optional)[: len(in_order)]
        values = {**by_name, **dict(zip([port.name for port in free if port in taken], in_order))}
        return [None if values.get(port.name) is None else input_array(port, values[port.name]) for port in self.inputs]

    def _run(self, inputs: list[Array | None], out: Sequence[Array] | None = None) -> list[Array]:
        if out is not None and not all(isinstance(x, np.ndarray) and is_viewable(x) and x.flags.writeable for x in out):
            raise UsageError("`out` must hold writable NumPy arrays of numbers")
        with self._lock:
            native, arguments = self._context.native, (self._open_handle(), *tensors_over(inputs))
            if out is not None:
                self._context.check(native.nnferry_run_into(*arguments, *tensors_over(out)))
                return list(out)
            results: dict[int, Array] = {}
            self._context.check(native.nnferry_run_with(*arguments, MAKE_ROOM, ctypes.py_object(results)))
            return [results[i] for i in range(len(self.outputs))]

    def run(self, inputs: Sequence[Any] | Mapping[str, Any], out: Sequence[Array] | None = None) -> list[Array]:
        """Takes the inputs in order or by name. The results are new arrays, or else those of `out`, filled."""
        if hasattr(inputs, "dtype"):
            inputs = [inputs]
        return self._run(self._match((), inputs) if isinstance(inputs, Mapping) else self._match(inputs, {}), out)

    def __call__(self, /, *in_order: Any, **by_name: Any) -> list[Array]:
        return self._run(self._match(in_order, by_name))

    def reset(self) -> None:
        """Gives the state its first value again."""
        with self._lock:
            self._context.native.nnferry_reset(self._open_handle())

    def close(self) -> None:
        with self._lock:
            if self._handle:
                self._context.native.nnferry_close(self._handle)
                self._handle = ctypes.c_void_p()
            self._files.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    __del__ = close


def run(source: Any, *inputs: Any, **options: Any) -> list[Array]:
    """Runs a model once, on arrays or tensors in order, or on one list or dict of them."""
    are_gathered = len(inputs) == 1 and (
        isinstance(inputs[0], Mapping)
        or isinstance(inputs[0], (list, tuple))
        and all(hasattr(x, "dtype") for x in inputs[0])
    )
    with Model(source, **options) as model:
        return model.run(inputs[0] if are_gathered else inputs)
