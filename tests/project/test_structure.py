"""The source's folders include one another only in the documented order."""

import re

import harness

SOURCE = harness.ROOT / "src"
ORDER = re.findall(r"^\| `src/(\w+)`", (harness.ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def test_includes_go_upward():
    wrong = []
    for path in SOURCE.rglob("*.[ch]"):
        own = path.relative_to(SOURCE).parts[0]
        allowed = {"nnferry", own, *(() if own == "cli" else ORDER[: ORDER.index(own)])}
        included = re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        wrong += [f"{path} includes {folder}" for folder in included if folder not in allowed]
    assert not wrong
