"""Calls a function in a process of its own, so that runtimes never meet, and a crash in one is a message."""

import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .errors import Error, MissingRuntimeError
from .packages import how_to_install

T = TypeVar("T")


class RuntimeFailure(Exception):
    """Another project's runtime raised an exception, or died."""


def describe(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return "\n  ".join(line[:400] for line in lines[:3]) or type(error).__name__


def guarded(function: Callable[..., T], *arguments: Any) -> T:
    """Calls it in this process, with the same errors as `isolated`."""
    try:
        return function(*arguments)
    except (Error, RuntimeFailure):
        raise
    except ImportError as error:
        raise MissingRuntimeError(f"{describe(error)}; {how_to_install(error.name or '')}") from error
    except Exception as error:
        raise RuntimeFailure(describe(error)) from error


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    """The function, its arguments and its result are pickled. What the runtime prints is shown only if it dies."""
    with tempfile.TemporaryDirectory(prefix="nnferry-") as folder:
        request, reply = Path(folder, "request"), Path(folder, "reply")
        request.write_bytes(pickle.dumps((function, *arguments)))
        line = [sys.executable, str(Path(__file__).with_name("launch.py")), "isolation", str(request), str(reply)]
        done = subprocess.run(line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if not reply.exists():
            cause = signal.strsignal(-done.returncode) if done.returncode < 0 else f"exit status {done.returncode}"
            last_words = done.stdout.decode(errors="replace").strip().splitlines()[-3:]
            raise RuntimeFailure("\n  ".join([f"the runtime crashed ({cause})", *last_words]))
        result: T | Exception = pickle.loads(reply.read_bytes())
    if isinstance(result, Exception):
        raise result
    return result


def main(words: Sequence[str]) -> int:
    request, reply = map(Path, words)
    try:
        result = guarded(*pickle.loads(request.read_bytes()))
    except (Error, RuntimeFailure) as error:
        result = error
    with request.open("wb") as file:
        pickle.dump(result, file)
    request.replace(reply)
    return 0
