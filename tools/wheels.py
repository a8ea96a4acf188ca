"""Builds the source distribution, and from that the wheels: `python tools/wheels.py FOLDER [SYSTEM...]`.

Any system builds all of them, with the packages of `tools/requirements.txt`.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
LARGEST = 4_000_000  # bytes


class System(NamedTuple):
    zig_target: str
    platform: str  # the wheel's tag


SYSTEMS = {
    "linux-x86_64": System("x86_64-linux-gnu.2.17", "manylinux_2_17_x86_64"),
    "linux-aarch64": System("aarch64-linux-gnu.2.17", "manylinux_2_17_aarch64"),
    "windows-x86_64": System("x86_64-windows-gnu", "win_amd64"),
    "macos-x86_64": System("x86_64-macos.11.0", "macosx_11_0_x86_64"),
    "macos-arm64": System("aarch64-macos.11.0", "macosx_11_0_arm64"),
}


def output_of(module: str, *words: str | Path) -> str:
    done = subprocess.run([sys.executable, "-m", module, *words], capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}")
    return done.stdout


def build(source: Path, kind: str, folder: Path, *settings: str) -> Path:
    output_of("build", source, f"--{kind}", "--no-isolation", "--outdir", folder, *(f"-C{each}" for each in settings))
    [made] = folder.iterdir()
    return made


def build_wheel(source: Path, system: System, folder: Path) -> Path:
    return build(
        source,
        "wheel",
        folder,
        "cmake.toolchain-file=cmake/zig.cmake",
        f"cmake.args=-GNinja;-DZIG_TARGET={system.zig_target};-DNNFERRY_WERROR=ON",
        f"wheel.tags=py3-none-{system.platform}",
    )


def check(wheel: Path, system: System) -> None:
    if wheel.stat().st_size >= LARGEST:
        sys.exit(f"{wheel.name} has {wheel.stat().st_size} bytes, where the limit is {LARGEST}")
    if system.platform.startswith("manylinux"):
        audit = json.loads(output_of("auditwheel", "show", "--json", wheel))
        if glibc_of(audit["overall_tag"]) > glibc_of(system.platform):
            sys.exit(f"{wheel.name} is only good for {audit['overall_tag']}")


def glibc_of(platform: str) -> float:
    """The second number of the oldest release that a tag allows. A wheel that needs other libraries has none."""
    return int(platform.split("_")[2]) if platform.startswith("manylinux_") else float("inf")


def deliver(made: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{shutil.copy(made, folder)}: {made.stat().st_size / 1e6:.1f} MB", flush=True)


def main(folder: Path, names: list[str]) -> None:
    if unknown := [name for name in names if name not in SYSTEMS]:
        sys.exit(f"there is no system '{unknown[0]}'; there are {', '.join(SYSTEMS)}")
    with tempfile.TemporaryDirectory() as temporary:
        sdist = build(ROOT, "sdist", Path(temporary, "sdist"))
        deliver(sdist, folder)
        shutil.unpack_archive(sdist, temporary)
        for name in names or SYSTEMS:
            source = Path(temporary, sdist.name.removesuffix(".tar.gz"))
            wheel = build_wheel(source, SYSTEMS[name], Path(temporary, name))
            check(wheel, SYSTEMS[name])
            deliver(wheel, folder)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
