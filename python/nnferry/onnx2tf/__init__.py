"""The function of the `onnx2tf` package: `from nnferry import onnx2tf`. It builds the words of `nnferry onnx2tf`."""

import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..commands import show_note
from ..errors import Error
from ..library import Context, decode, is_list
from ..sources import source_file
from ..words import call_with_words, version_attribute
from .accuracy import check_accuracy

__all__ = ["check_accuracy", "convert"]
__getattr__ = version_attribute


def words_for(name: str, value: Any) -> Iterator[str]:
    """The library's table knows the flags, so this goes by the value alone. An empty text leaves a flag as it is."""
    if not is_list(value):
        yield f"--{name}={value}"
        return
    for item in value:
        if is_list(item):
            yield f"--{name}={item[0]}"
            yield from (str(np.asarray(part).tolist() if is_list(part) else part) for part in item[1:])
        else:
            yield f"--{name}={item}"


def convert(input_onnx_file_path: Any = "", *, onnx_graph: Any = None, **flags: Any) -> None:
    """Takes the long names of onnx2tf's flags, and writes its files. There is no Keras model to return."""
    words = [word for name, value in flags.items() if value is not None for word in words_for(name, value)]
    context = Context()
    with source_file(input_onnx_file_path if onnx_graph is None else onnx_graph) as path:
        is_given = onnx_graph is not None or input_onnx_file_path
        call_with_words(context, "onnx2tf", [f"-i={path if is_given else ''}", *words])
        print(decode(context.native.nnferry_text(context.handle)), end="")
        if request := context.result():
            print(check_accuracy(request), end="")


def main(words: Sequence[str]) -> int:
    """The command has converted the model, and passes on the request for a check."""
    warnings.showwarning = show_note
    try:
        print(check_accuracy(json.loads(words[0])), end="", file=sys.stderr)
    except (Error, OSError) as error:
        print(f"nnferry: {error}", file=sys.stderr)
        return error.status if isinstance(error, Error) else 1
    return 0
