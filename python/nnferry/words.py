"""Hands a command line to the native library."""

import ctypes
from collections.abc import Sequence
from typing import Any

from .library import Context, encode


def call_with_words(context: Context, command: str, words: Sequence[Any]) -> None:
    context.call(command, (ctypes.c_char_p * (len(words) + 1))(*map(encode, words), None))
