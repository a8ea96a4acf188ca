"""The Windows build and its wheel, under Wine: `make test-windows`."""

import ctypes
import json
import os
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from PIL import Image

import harness
import programs
import rigs
import zoo
from builds import compare
from other_systems import (
    DIGITS,
    INSTALLED,
    OUTSIDE,
    assert_installed_wrote_the_same,
    assert_same_files,
    files_in,
    phone_targets,
    wheel_for,
    zoo_models,
)

RIG = rigs.HOME / "windows"
BUILD = harness.BUILD / "windows"
COMMAND = BUILD / "nnferry.exe"
PYTHON = RIG / "python/python.exe"
SEVEN = DIGITS.with_name("seven.npy")
NO_RANDOM_ADDRESSES = 0x40000
WINE = {"WINEPREFIX": str(RIG / "prefix"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
VARIABLES = OUTSIDE | WINE
# Python came with Microsoft's C library, which then serves in place of Wine's.
MICROSOFTS = {"WINEDLLOVERRIDES": "ucrtbase=n,b"}


def wine(*line, status=0, cwd=None, **variables):
    """Python does not start under Wine unless its three streams are pipes."""
    line = ["wine", *map(str, line)]
    pipes = {"input": "", "capture_output": True, "errors": "replace"}
    done = subprocess.run(line, cwd=cwd, env=VARIABLES | variables, timeout=600, **pipes)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session", autouse=True)
def running_wine():
    """Wine's own processes start with the first program, and would hold its pipes open.

    Debian's Wine fails to start, about once in 5,000 times, where a randomized heap lies on an address that it needs.
    """
    ctypes.CDLL(None).personality(NO_RANDOM_ADDRESSES)
    quiet = {"env": VARIABLES, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["wine", "cmd", "/c", "ver"], check=True, **quiet)
    with subprocess.Popen(["wine", "cmd"], stdin=subprocess.PIPE, **quiet):
        yield


def on_drive_z(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture
def drive_c(tmp_path):
    """A folder as Windows names it, and as Linux does."""
    folder = RIG / "prefix/drive_c" / f"{os.getpid()}-{tmp_path.name}"
    folder.mkdir()
    yield f"C:\\{folder.name}", folder
    shutil.rmtree(folder)


@pytest.fixture
def usual(tmp_path):
    """The folder of the Linux build's `converted.ncnn.param` and its two companions."""
    return harness.convert(DIGITS, tmp_path / "usual", "ncnn").parent


def test_the_c_tests_and_the_golden_cases():
    done = subprocess.run(["ctest", "--output-on-failure", "--no-tests=error"], cwd=BUILD, env=VARIABLES)
    assert done.returncode == 0


@zoo_models
@phone_targets
def test_the_zoo_gives_the_same_bytes(model, target, tmp_path):
    source = zoo.build(model)[0]
    output = harness.convert(source, tmp_path / "linux", target)
    wine(COMMAND, "convert", on_drive_z(source), "-o", f"windows\\{output.name}", cwd=tmp_path)
    assert_same_files(tmp_path / "windows", output.parent)


@pytest.fixture
def with_microsofts_library(tmp_path):
    """A script that stands in for the Linux command."""
    for file in (COMMAND, RIG / "python/ucrtbase.dll"):
        shutil.copy(file, tmp_path)
    settings = shlex.join(f"{name}={value}" for name, value in (WINE | MICROSOFTS).items())
    (script := tmp_path / "nnferry").write_text(f'#!/bin/sh\nexec env {settings} wine "$0.exe" "$@"\n')
    script.chmod(0o755)
    return script


# A C library gives NaN either sign. Its Bessel functions differ in their last digits, and so do the polynomials that
# are fitted to them.
OTHER_BITS = {"elementwise.not_finite": ["run"], "numerics.special_functions": ["onnx", "tflite", "ncnn"]}


def test_every_program_gives_the_same_bytes(with_microsofts_library, tmp_path):
    def difference(line):
        return compare.difference(line, compare.outcome(with_microsofts_library, line))

    lines = compare.all_lines(tmp_path)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        differences = [(line, found) for line, found in zip(lines, pool.map(difference, lines)) if found]
    for line, found in differences:
        assert line[1].name.startswith(tuple(OTHER_BITS)) and found.startswith("other bytes"), f"{line}: {found}"


@pytest.mark.parametrize(
    ("name", "target"), [(name, each) for name in programs.names() for each in OTHER_BITS.get(name, [])]
)
def test_the_programs_with_other_bits_are_right(name, target, with_microsofts_library, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "COMMAND", with_microsofts_library)
    programs.check(name, target, tmp_path)


LONG = "\\".join(["a folder with a long name"] * 14)


@pytest.mark.parametrize(
    ("typed", "where"),
    [
        ("{C}\\new\\modèle 模型 🙂", "new/modèle 模型 🙂"),
        ("{C}/mixed\\slashes/", "mixed/slashes"),
        ("{c}\\a.b\\..\\.\\c", "c"),
        ("\\\\?\\{C}\\exact", "exact"),
        ("C:on the drive", "on the drive"),
        ("{rooted}\\from the root", "from the root"),
        (LONG, LONG.replace("\\", "/")),
    ],
    ids=["non-ascii", "mixed", "dots", "long-form", "drive-relative", "rooted", "long"],
)
def test_paths(typed, where, drive_c, usual):
    root, folder = drive_c
    typed = typed.format(C=root, c=root.lower(), rooted=root[2:])
    wine(COMMAND, "convert", on_drive_z(DIGITS), "-o", f"{typed}\\converted.ncnn.param", cwd=folder)
    assert_same_files(folder / where, usual)
    said = wine(COMMAND, "convert", DIGITS, "-o", f"{typed}\\é.pnnx.param", cwd=folder).stderr
    assert said.startswith(f"{typed}\\é.pnnx.param: ")
    wine(COMMAND, "run", f"{typed}\\é.pnnx.param", "-i", on_drive_z(SEVEN), "-o", f"{typed}\\", cwd=folder)
    assert np.load(folder / where / "output_0.npy").argmax() == 7


def test_a_bare_drive_is_no_part_of_a_name(drive_c, usual):
    _, folder = drive_c
    wine(COMMAND, "convert", DIGITS, "-o", "C:converted.ncnn.param", cwd=folder)
    assert_same_files(folder, usual)


def test_external_data(drive_c, tmp_path):
    root, folder = drive_c
    linux = harness.convert(DIGITS, tmp_path / "linux", "onnx", "--external-data")
    for _ in range(2):
        wine(COMMAND, "convert", DIGITS, "-o", f"{root}\\données\\converted.onnx", "--external-data")
    assert_same_files(folder / "données", linux.parent)
    wine(COMMAND, "convert", f"{root}\\données\\converted.onnx", "-o", f"{root}\\converted.tflite")
    assert (folder / "converted.tflite").read_bytes() == harness.convert(linux, tmp_path, "tflite").read_bytes()


@pytest.mark.parametrize("location", ["..\\secret", "a\\..\\..\\secret", "C:secret", "\\secret", "Z:\\secret"])
def test_external_data_stays_in_its_folder(location, tmp_path):
    path = harness.convert(DIGITS, tmp_path / "model", "onnx", "--external-data")
    shutil.copy(f"{path}.data", tmp_path / "secret")
    model = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = location if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())
    assert "is outside the model's folder" in wine(COMMAND, "inspect", path, status=1).stderr


def test_a_script_finds_its_weights_on_another_drive(drive_c, tmp_path):
    root, folder = drive_c
    shutil.copy(DIGITS, tmp_path / "my-model.pt2")
    wine(COMMAND, "pnnx", on_drive_z(tmp_path / "my-model.pt2"), f"ncnnbin={root}\\weights\\x.bin")
    script = (tmp_path / "my_model_ncnn.py").read_text()
    assert f'"C:/{folder.name}/weights/x.bin"' in script and '"my_model.ncnn.param"' in script


def test_the_input_is_not_replaced_under_another_spelling(tmp_path):
    before = harness.convert(DIGITS, tmp_path).read_bytes()
    said = wine(COMMAND, "convert", "converted.onnx", "-o", ".\\CONVERTED.onnx", status=2, cwd=tmp_path).stderr
    assert "would replace the input" in said and files_in(tmp_path) == {"converted.onnx": before}


HOLD = "import sys; file = open(sys.argv[1]); print(flush=True); sys.stdin.read()"


@pytest.mark.parametrize("held", ["converted.ncnn.param", "converted.ncnn.bin", "converted_ncnn.py"])
def test_no_file_is_replaced_while_one_is_open_elsewhere(held, usual):
    before = files_in(usual)
    line = COMMAND, "convert", DIGITS, "-o", "converted.ncnn.param", "--weights", "fp16"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(["wine", PYTHON, "-c", HOLD, held], cwd=usual, env=VARIABLES, **pipes) as holder:
        assert holder.stdout.readline()
        said = wine(*line, status=1, cwd=usual).stderr
    assert f"cannot write '{held}': another program has it open" in said
    assert files_in(usual) == before
    wine(*line, cwd=usual)
    assert files_in(usual).keys() == before.keys() and files_in(usual) != before


def test_conversions_to_one_name_take_turns(tmp_path):
    def convert(weights):
        wine(COMMAND, "convert", DIGITS, "-o", tmp_path / "shared/converted.ncnn.param", "--weights", weights)

    kinds = ["fp32", "int8"]
    whole = [files_in(harness.convert(DIGITS, tmp_path / kind, "ncnn", "--weights", kind).parent) for kind in kinds]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(convert, kinds * 6))
    assert files_in(tmp_path / "shared") in whole


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (["inspect", "Q:\\model.onnx"], "cannot read 'Q:\\model.onnx': No such file or directory"),
        (["inspect", "NUL"], "it is not a regular file"),
        (["convert", DIGITS, "-o", "Q:\\a\\b.onnx"], "cannot write 'Q:\\a\\b.onnx'"),
        (["convert", DIGITS, "-o", "what?.onnx"], "cannot write 'what?.onnx'"),
    ],
)
def test_a_path_that_leads_nowhere(line, message, tmp_path):
    assert message in wine(COMMAND, *line, status=1, cwd=tmp_path).stderr
    assert not files_in(tmp_path)


def test_python_is_not_taken_from_the_working_folder_or_a_batch_file(tmp_path):
    shutil.copy(COMMAND, tmp_path / "python.exe")
    (tmp_path / "python.bat").write_text("exit 0\n")
    line = COMMAND, "verify", DIGITS, "a.onnx"
    assert "'python' cannot be started" in wine(*line, status=5, cwd=tmp_path).stderr
    assert "cannot be started" in wine(*line, status=5, cwd=tmp_path, NNFERRY_PYTHON=".\\python.bat").stderr


def test_the_wheel(tmp_path):
    """With Windows' own Python, ONNX Runtime and OpenVINO, under a name that needs quotes and is not ASCII."""
    home = shutil.copytree(RIG / "python", tmp_path / "Pythön 3")
    python, command = home / "python.exe", home / "Scripts/nnferry.exe"

    def run(*line, status=0):
        return wine(*line, status=status, cwd=tmp_path, **MICROSOFTS)

    wanted = f"{wheel_for('win_amd64')}[onnx,openvino,pictures]"
    run(python, "-m", "ensurepip")
    run(python, "-m", "pip", "install", "--no-compile", "--no-index", "-f", RIG / "wheels", wanted)
    run(python, INSTALLED, "out", on_drive_z(command))
    assert_installed_wrote_the_same(tmp_path / "out", tmp_path / "usual")

    said = run(command, "run", "out\\by command\\model.nnf", "-i", SEVEN, "-o", "bundle").stderr
    assert "openvino" in said.lower() and np.load(tmp_path / "bundle/output_0.npy").argmax() == 7

    name = 'say "é" \\"\\ 模型\\'
    line = "convert", DIGITS, "-o", "named.onnx", "--output-names", name, "--verify", "--reference", "eval"
    line += "--report", "reports/é.json"
    assert "é" in run(command, *line).stderr.rpartition("named.onnx")[2]
    assert onnx.load(tmp_path / "named.onnx").graph.output[0].name == name
    assert json.loads((tmp_path / "reports/é.json").read_bytes())["conversions"][0]["accuracy"]["passed"]

    for _ in range(2):
        run(command, "testcase", DIGITS, "--reference", "eval", "-o", "cases\\é")
    harness.nnferry("testcase", DIGITS, "--reference", "eval", "-o", tmp_path / "case")
    assert subprocess.run(["diff", "-r", tmp_path / "case", tmp_path / "cases/é"]).returncode == 0

    (tmp_path / "images").mkdir()
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 255, (4, 8, 8), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"images/{i}é.png")
    flags = "--image", "image=0/255", "--quantize", "int8", "--calibrate", tmp_path / "images"
    run(command, "convert", DIGITS, "-o", "small\\converted.onnx", *flags)
    assert_same_files(tmp_path / "small", harness.convert(DIGITS, tmp_path / "linux", "onnx", *flags).parent)
    assert not list((RIG / "prefix/drive_c/users").rglob("nnferry-*"))
