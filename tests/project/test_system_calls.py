"""The library reaches the operating system only through `src/os/os.h`."""

import re

import harness

SOURCE = harness.ROOT / "src"
# ISO C's own, less those that are about the process: locale, signal, threads and time.
STANDARD = {"assert", "complex", "ctype", "errno", "fenv", "float", "inttypes", "limits", "math", "setjmp", "stdalign"}
STANDARD |= {"stdarg", "stdatomic", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "tgmath"}
COMPILERS_AND_LIBRARIES = {"arm_neon", "immintrin", "sanitizer/asan_interface", "libdeflate", "zlib"}
# The standard headers declare these too.
CALLS = "fopen|getenv|mkdtemp|mkstemp|realpath|strcasecmp|strncasecmp|tmpfile"


def found_outside_os(pattern):
    """Pairs of a library file and what the pattern's group matches in it."""
    paths = [path for path in SOURCE.rglob("*.[ch]") if path.relative_to(SOURCE).parts[0] not in ("os", "cli")]
    assert paths
    return [(str(path), match) for path in paths for match in re.findall(pattern, path.read_text(), re.MULTILINE)]


def test_only_os_includes_the_systems_headers():
    included = found_outside_os(r"^#\s*include <(.+)\.h>")
    assert included
    assert not [(path, header) for path, header in included if header not in STANDARD | COMPILERS_AND_LIBRARIES]


def test_the_library_sees_one_header_of_os():
    assert {header for _, header in found_outside_os(r'^#include "os/(.+)"')} == {"os.h"}


def test_only_os_calls_the_system():
    assert not found_outside_os(rf"\b({CALLS})\(")
