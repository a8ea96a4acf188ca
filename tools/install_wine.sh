#!/bin/sh
# Installs what stands in for Windows in the tests: `install_wine.sh FOLDER PYTHON`.
#
# The folder gets Wine's drive C in `prefix`, Python for Windows in `python`, and the runtimes' wheels in `wheels`.
set -eu
"$(dirname "$0")/install_packages.sh" wine
runtimes="$(grep -E '^(numpy|onnx|onnxruntime|openvino|pillow)==' "$(dirname "$0")/../tests/requirements.txt")"
[ "$(cat "$1/ready" 2>/dev/null)" = "$runtimes" ] && exit 0
rm -rf "$1" && mkdir -p "$1" && cd "$1"

WINEPREFIX=$PWD/prefix WINEDEBUG=-all wine winecfg -v win10
micromamba create --quiet -y -p "$PWD/python" -c conda-forge --platform win-64 python=3.11
rm -rf python/bin python/lib # These are laid out for Linux, and Wine would take `lib` for `Lib`.
"$2" -m pip download --quiet --dest wheels --only-binary :all: --platform win_amd64 --python-version 3.11 $runtimes
echo "$runtimes" >ready
