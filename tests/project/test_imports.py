"""What tests share lives in `tests/support`, and is found through the configured path alone."""

import ast
import re

import harness

MODULES = sorted(path for folder in ("tests", "bench", "tools") for path in (harness.ROOT / folder).rglob("*.py"))


def imported(path):
    """Each part of each dotted name that the module imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from node.module.split(".")
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (part for alias in node.names for part in alias.name.split("."))


def test_no_module_imports_a_test():
    tests = {path.stem for path in MODULES if path.stem.startswith("test_")}
    assert __name__ in tests
    assert [(path.name, name) for path in MODULES for name in imported(path) if name in tests] == []


def test_no_module_edits_the_import_path():
    edit = re.compile(r"^\s*sys\.path\b", re.MULTILINE)
    assert [path.name for path in MODULES if edit.search(path.read_text())] == []
