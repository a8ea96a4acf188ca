"""The source's folders include one another only as the table in `docs/architecture.md` allows."""

import fnmatch
import re
from pathlib import PurePosixPath

import harness

SOURCE = harness.ROOT / "src"
CELLS = re.findall(r"^\| (`src/.*?) \|", (harness.ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
ROWS = [re.findall(r"`src/(.*?)`", cell) for cell in CELLS]
FILES = sorted(SOURCE.rglob("*.[ch]"))


def folder_of(path):
    return path.parent.relative_to(SOURCE).as_posix()


def row_of(folder):
    (row,) = (i for i, names in enumerate(ROWS) if any(fnmatch.fnmatch(folder, name) for name in names))
    return row


def may_include(own, other):
    if other in (own, "nnferry"):
        return True
    if own == "cli":
        return other == "os"
    return row_of(other) < row_of(own) or {own, other} <= set(ROWS[row_of(own)])


def test_the_table_has_a_row_for_each_folder_and_no_other():
    assert {row_of(folder_of(path)) for path in FILES} == set(range(len(ROWS)))


def test_includes_go_upward():
    includes = [
        (path, PurePosixPath(name).parent.as_posix())
        for path in FILES
        for name in re.findall(r'^#include "(\S+/\S+\.h)"', path.read_text(), re.MULTILINE)
    ]
    assert len(includes) > len(FILES)
    assert [f"{path} includes {other}" for path, other in includes if not may_include(folder_of(path), other)] == []


def test_sources_and_targets_keep_apart():
    assert not may_include("write/tflite", "write/ncnn")
    assert not may_include("read/pt2", "read/onnx")
    assert not may_include("read/onnx", "write/onnx")
