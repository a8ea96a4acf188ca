#!/bin/sh
# Installs the system packages that the tests need, where they are missing and apt is at hand.
# Any arguments are more programs to install.
set -eu

missing=
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}
has_header() { printf '#include <%s>\n' stdarg.h stddef.h setjmp.h "$1" | cc -E -x c -; }
has_sanitizers() { echo 'int main(void) {}' | clang -fsanitize=address,undefined -x c - -o /dev/null; }
has_library() { python3 -c "import ctypes; ctypes.CDLL('$1')"; }

need build-essential c++ --version
need cmake cmake --version
need pkg-config pkg-config --version
need time /usr/bin/time true
need python3-venv python3 -c 'import ensurepip'
need chromium chromium --version
need qemu-user qemu-aarch64 --version
need clang clang --version
need libclang-rt-dev has_sanitizers
need libdeflate-dev has_header libdeflate.h
need zlib1g-dev has_header zlib.h
need libcmocka-dev has_header cmocka.h
need mingw-w64-common test -e /usr/share/mingw-w64/include/windows.h
need libegl1 has_library libEGL.so.1
need libgles2 has_library libGLESv2.so.2
for program; do need "$program" "$program" --version; done
[ -z "$missing" ] && exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these, or your system's equivalents, and try again:$missing" >&2
    exit 1
fi
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
