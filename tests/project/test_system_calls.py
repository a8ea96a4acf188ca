"""The library and the command reach the operating system only through the headers of `src/os`."""

import re
import subprocess

import harness

SOURCE = harness.ROOT / "src"
# ISO C's own, less those that are about the process: locale, signal, threads and time.
STANDARD = {"assert", "complex", "ctype", "errno", "fenv", "float", "inttypes", "limits", "math", "setjmp", "stdalign"}
STANDARD |= {"stdarg", "stdatomic", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "tgmath"}
COMPILERS_AND_LIBRARIES = {"arm_neon", "cpuid", "immintrin", "sanitizer/asan_interface", "libdeflate", "zlib"}
# The standard headers declare these too.
CALLS = "fopen|getenv|mkdtemp|mkstemp|realpath|strcasecmp|strncasecmp|tmpfile"


def found_outside_os(pattern):
    """Pairs of a file and what the pattern's group matches in it."""
    paths = [path for path in SOURCE.rglob("*.[ch]") if path.relative_to(SOURCE).parts[0] != "os"]
    assert paths
    return [(str(path), match) for path in paths for match in re.findall(pattern, path.read_text(), re.MULTILINE)]


def test_only_os_includes_the_systems_headers():
    included = found_outside_os(r"^#\s*include <(.+)\.h>")
    assert included
    assert not [(path, header) for path, header in included if header not in STANDARD | COMPILERS_AND_LIBRARIES]


def test_the_library_sees_one_header_of_os_and_the_command_another():
    seen = {("/src/cli/" in path, header) for path, header in found_outside_os(r'^#include "os/(.+)"')}
    assert seen == {(False, "os.h"), (True, "command.h")}


def test_only_os_calls_the_system():
    assert not found_outside_os(rf"\b({CALLS})\(")


def test_no_float_function_that_c_libraries_round_differently():
    """Folded constants have the same bits on every system."""
    needed = subprocess.run(["nm", "-D", "-u", harness.COMMAND], capture_output=True, text=True, check=True).stdout
    assert re.search(r"\bexp\b", needed)
    assert not re.findall(r"\b(?:a?(?:sin|cos|tan)h?|sincos|atan2|exp2?|expm1|log(?:2|10|1p)?|pow|erfc?)f\b", needed)
