"""`python launch.py MODULE WORD...` calls `main(words)` of `nnferry.MODULE`, even if the package is not installed."""

import importlib
import importlib.util
import io
import os
import sys

# From the folder that holds `nnferry-python`, in a build and after `cmake --install`.
LIBRARIES = ("libnnferry.so", "libnnferry.dylib", "libnnferry.dll", "../bin/libnnferry.dll")


def import_own_package() -> None:
    """The folder around the package stays off the path, since it may hold another Python's libraries."""
    package = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(package)]
    libraries = os.path.dirname(os.path.dirname(package))
    for name in LIBRARIES:
        if os.path.exists(library := os.path.join(libraries, name)):
            os.environ["NNFERRY_BUILD"] = os.path.dirname(library)
    spec = importlib.util.spec_from_file_location("nnferry", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["nnferry"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["nnferry"])


def what_is_missing() -> str:
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        return f"{sys.executable} is older than Python 3.10; set NNFERRY_PYTHON to a newer one"
    if not importlib.util.find_spec("numpy"):
        return f"NumPy is not installed; install it with `{sys.executable} -m pip install numpy`, or set NNFERRY_PYTHON"
    return ""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):  # They write what the command writes.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    if missing := what_is_missing():
        print(f"nnferry: {missing}", file=sys.stderr)
        sys.exit(5)
    if "nnferry" not in sys.modules:
        import_own_package()
    sys.exit(importlib.import_module(f"nnferry.{sys.argv[1]}").main(sys.argv[2:]))


if __name__ == "__main__":
    main()
