"""`cmake --install` and the wheel, used from outside the checkout."""

import re
import subprocess
import sys

import pytest

import harness
from other_systems import run_outside

DIGITS = harness.ROOT / "examples/digits/digits.pt2"
EXAMPLE = harness.ROOT / "examples/convert.c"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run_outside("cmake", "--install", harness.BUILD, "--prefix", folder, folder=folder)
    return folder


def test_pkg_config(prefix, tmp_path):
    described = next(prefix.rglob("nnferry.pc")).parent
    flags = run_outside("pkg-config", "--cflags", "--libs", "nnferry", folder=tmp_path, PKG_CONFIG_PATH=str(described))
    run_outside("cc", "-std=c99", "-pedantic-errors", EXAMPLE, *flags.split(), "-o", "example", folder=tmp_path)
    run_outside("./example", DIGITS, "a.onnx", folder=tmp_path, LD_LIBRARY_PATH=str(described.parent))
    run_outside(prefix / "bin/nnferry", "convert", DIGITS, "-o", "b.onnx", "--opset", 18, folder=tmp_path)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize("library", ["nnferry", "static"])
def test_cmake_package(library, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(nnferry 0.1 REQUIRED)
        add_executable(example "{EXAMPLE}")
        target_link_libraries(example nnferry::{library})"""
    )
    run_outside("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", folder=tmp_path)
    run_outside("cmake", "--build", "out", folder=tmp_path)
    assert "11 -> 9 nodes" in run_outside("out/example", DIGITS, "a.onnx", folder=tmp_path)


def defined_names(library, *flags):
    lines = run_outside(
        "nm", "--defined-only", "--extern-only", "--portability", *flags, library, folder=library.parent
    )
    return {line.split()[0] for line in lines.splitlines() if " " in line}


def test_only_the_public_names_are_exported(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    public = set(re.findall(r"^NNFERRY_API [^(]*\b(nnferry_\w+)\(", headers, re.MULTILINE))
    assert "nnferry_convert" in public
    assert defined_names(next(prefix.rglob("libnnferry.so")), "-D") == public
    assert defined_names(next(prefix.rglob("libnnferry.a"))) == public


def test_an_app_may_use_the_static_librarys_inner_names(prefix, tmp_path):
    """It neither clashes with these, nor calls them."""
    names = "format", "fail", "note", "now", "os_write", "libdeflate_crc32"
    (tmp_path / "app.c").write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    described = next(prefix.rglob("nnferry.pc")).parent
    asking = "pkg-config", "--static", "--cflags", "--libs", "nnferry"
    flags = run_outside(*asking, folder=tmp_path, PKG_CONFIG_PATH=str(described)).replace(
        "-lnnferry", "-l:libnnferry.a"
    )
    run_outside("cc", EXAMPLE, "app.c", *flags.split(), "-o", "example", folder=tmp_path)
    run_outside("./example", DIGITS, "a.onnx", folder=tmp_path)
    assert (tmp_path / "a.onnx").read_bytes() == harness.convert(DIGITS, tmp_path, "onnx", "--opset", 18).read_bytes()


def test_wheel_needs_no_pytorch(tmp_path):
    """It is built without optimization, which is quicker, and has to write the same bytes all the same."""
    run_outside(sys.executable, "-m", "venv", "--without-pip", "env", folder=tmp_path)
    pip = sys.executable, "-m", "pip", "--quiet"
    run_outside(*pip, "wheel", harness.ROOT, "--no-deps", "-C", "cmake.build-type=None", folder=tmp_path)
    run_outside(
        *pip,
        "--python",
        "env/bin/python",
        "install",
        "--no-compile",
        next(tmp_path.glob("nnferry-*.whl")),
        folder=tmp_path,
    )
    assert (tmp_path / "env/bin/nnferry").read_bytes()[:2] != b"#!"
    run_outside("env/bin/nnferry", "convert", DIGITS, "-o", "a.onnx", folder=tmp_path)
    script = "import importlib.util as u, nnferry, sys; assert not u.find_spec('torch'); nnferry.convert(*sys.argv[1:])"
    run_outside("env/bin/python", "-c", script, DIGITS, "b.onnx", folder=tmp_path)
    verified = subprocess.run(
        ["env/bin/nnferry", "verify", DIGITS, "a.onnx"], cwd=tmp_path, env={}, capture_output=True
    )
    assert verified.returncode == 5 and b"pip install" in verified.stderr
    expected = harness.convert(DIGITS, tmp_path).read_bytes()
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes() == expected
