"""Adds a result to the reports of a conversion."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UnsupportedError
from ..library import encode
from ..settings import Settings
from .preparation import context_for

INSIDE_PAGE = re.compile(r'(?<=<script id="report" type="application/json">)[^<]*')


def add_to_report(written: Path, path: Path, output: str, result: Mapping[str, Any]) -> None:
    """Stores at `path` the report `written`, with the result beside its conversion to `output`."""
    text = written.read_text("utf-8")
    inside = INSIDE_PAGE.search(text) if path.name.endswith(".html") else None
    report = json.loads(inside[0] if inside else text)
    for conversion in report["conversions"]:
        if conversion["output"] == os.fsencode(output).decode(errors="replace"):
            conversion |= {"output": result["converted"], "accuracy": result}
            (conversion["summary"] or {})["output"] = result["converted"]
    data = json.dumps(report, allow_nan=False)
    text = text[: inside.start()] + data.replace("<", "\\u003c") + text[inside.end() :] if inside else data + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        part.write_text(text, "utf-8", newline="\n")
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def report_afresh(source: Path, settings: Settings, reports: Sequence[Path], result: Mapping[str, Any]) -> None:
    """The rest of a report comes from converting the source once more."""
    with tempfile.TemporaryDirectory(prefix="nnferry-") as folder:
        output = Path(folder, Path(result["converted"]).name)
        written = [Path(folder, f"report{i}{report.suffix}") for i, report in enumerate(reports)]
        settings = [item for item in settings if item[0] != "report"] + [("report", str(path)) for path in written]
        with context_for(source, str(output), settings) as context, contextlib.suppress(UnsupportedError):
            context.call("convert", encode(source), encode(output))
        for path, report in zip(written, reports):
            add_to_report(path, report, str(output), result)
