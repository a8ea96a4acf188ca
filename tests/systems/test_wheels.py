"""What `make wheels` leaves in `dist`, and an install from Git, used outside the checkout: `make test-wheels`."""

import os
import struct
import sys
import zipfile

import pytest

import harness
import rigs
from other_systems import INSTALLED, assert_installed_wrote_the_same, run_outside, wheel_for

EVERYWHERE = {"LICENSE", "LICENSE.libdeflate.txt", "LICENSE.musl.txt", "LICENSE.zig.txt"}

# By platform: the command, the library, and the notices beyond those that all have.
CONTENTS = {
    "manylinux_2_17_x86_64": ("nnferry", "libnnferry.so", {"LICENSE.glibc.txt"}),
    "manylinux_2_17_aarch64": ("nnferry", "libnnferry.so", {"LICENSE.glibc.txt"}),
    "win_amd64": ("nnferry.exe", "libnnferry.dll", {"LICENSE.mingw-w64.txt", "LICENSE.gdtoa.txt"}),
    "macosx_11_0_x86_64": ("nnferry", "libnnferry.dylib", set()),
    "macosx_11_0_arm64": ("nnferry", "libnnferry.dylib", set()),
}


def member(wheel, ending):
    [found] = (each for each in wheel.infolist() if each.filename.endswith(ending))
    return found


@pytest.mark.parametrize("platform", CONTENTS)
def test_contents(platform):
    command, library, notices = CONTENTS[platform]
    assert wheel_for(platform).stat().st_size < 4_000_000
    with zipfile.ZipFile(wheel_for(platform)) as wheel:
        assert member(wheel, f".data/scripts/{command}").external_attr >> 16 & 0o100
        assert b"nnferry_convert" in wheel.read(f"nnferry/{library}")
        licences = {name.rpartition("/")[2]: wheel.read(name) for name in wheel.namelist() if "/licenses/" in name}
        assert licences.keys() == EVERYWHERE | notices
        assert all(b"copyright" in text.lower() for text in licences.values())
        assert f"Tag: py3-none-{platform}\n" in wheel.read(member(wheel, "/WHEEL")).decode()


def load_commands(image):
    """The kind and the bytes of each, in a Mach-O file."""
    start = 32
    for _ in range(struct.unpack_from("<I", image, 16)[0]):
        kind, size = struct.unpack_from("<II", image, start)
        yield kind, image[start + 8 : start + size]
        start += size


@pytest.mark.parametrize(("platform", "cpu"), [("macosx_11_0_x86_64", 0x1000007), ("macosx_11_0_arm64", 0x100000C)])
def test_macos_files_are_what_their_tag_says(platform, cpu):
    """Nothing here runs them. An ARM Mac runs nothing that is unsigned."""
    loads_library, signature, build_version = 0xC, 0x1D, 0x32
    with zipfile.ZipFile(wheel_for(platform)) as wheel:
        images = [wheel.read(member(wheel, ending)) for ending in ("/scripts/nnferry", ".dylib")]
    for image in images:
        commands = list(load_commands(image))
        assert struct.unpack_from("<II", image) == (0xFEEDFACF, cpu)
        assert struct.unpack_from("<II", dict(commands)[build_version]) == (1, 11 << 16)
        needed = [body[16:].rstrip(b"\0") for kind, body in commands if kind == loads_library]
        assert needed == [b"/usr/lib/libSystem.B.dylib"]
        assert signature in dict(commands) or "x86_64" in platform


def test_the_linux_library_exports_only_the_public_names(tmp_path):
    with zipfile.ZipFile(wheel_for("manylinux_2_17_x86_64")) as wheel:
        library = wheel.extract("nnferry/libnnferry.so", tmp_path)
    symbols = run_outside("nm", "-D", "--defined-only", library, folder=tmp_path).splitlines()
    assert symbols and all(line.split()[-1].startswith("nnferry_") for line in symbols)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment(source, tmp_path):
    """Git gives the last commit, and not the working tree."""
    wanted = wheel_for("manylinux_2_17_x86_64") if source == "wheel" else f"git+{harness.ROOT.as_uri()}"
    run_outside(sys.executable, "-m", "venv", "env", folder=tmp_path)
    run_outside("env/bin/pip", "install", "--quiet", wanted, folder=tmp_path)
    run_outside("env/bin/python", INSTALLED, "out", "env/bin/nnferry", folder=tmp_path)
    assert_installed_wrote_the_same(tmp_path / "out", tmp_path / "usual")


def test_aarch64_under_qemu(tmp_path):
    platform = "manylinux_2_17_aarch64"
    (*qemu, python), variables = rigs.launcher("arm")
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"
    run_outside(*pip, "--platform", platform, "--target", "site", wheel_for(platform), folder=tmp_path)
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "site"), str(rigs.HOME / "arm/site")])
    run_outside(*qemu, python, INSTALLED, "out", *qemu, "site/bin/nnferry", folder=tmp_path, **variables)
    assert_installed_wrote_the_same(tmp_path / "out", tmp_path / "usual")
