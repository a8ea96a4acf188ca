"""A result, as lines for a terminal and as part of the reports."""

import collections
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import printable
from .reference import TITLES

INSIDE_PAGE = re.compile(r'(?<=<script id="report" type="application/json">)[^<]*')
LISTED_LAYERS = 5


def place_text(layer: Mapping[str, Any]) -> str:
    module = f" in {layer['module']}" if layer["module"] else ""
    location = f" ({layer['location']})" if layer["location"] and not layer["location"].startswith("output") else ""
    others = dict.fromkeys(node["module"] or node["node"] or node["op"] for node in layer["after"])
    after = ", ".join(other for other in others if other != layer["module"])
    return f"'{layer['tensor']}', made by {layer['op']}{module}{location}" + (f" after {after}" if after else "")


def figures_text(found: Mapping[str, Any], with_agreement: bool) -> str:
    if found.get("problem"):
        return str(found["problem"])
    if found.get("random"):
        return "is random, so only its dtype and static sizes were checked"
    if found.get("discrete"):
        return f"{100 * found['error']:.3g}% of its elements differ" if found["error"] else "exact"
    text = f"error {found['error']:.2g}"
    if with_agreement and found.get("cosine") is not None:
        text += f", cosine {found['cosine']:.6f}"
    if with_agreement and found.get("top1") is not None:
        text += f", top-1 agreement {found['top1']:.0%}"
    return text


def verdict_text(result: Mapping[str, Any]) -> str:
    source = f"the source in {TITLES[result['reference']]}"
    if not result["exercised"]:
        return f"could not be judged against {source}"
    if not result["passed"]:
        return f"differs from {source}"
    is_partial = any(output["idle"] for output in result["outputs"])
    return f"agrees with {source} as far as it was exercised" if is_partial else f"matches {source}"


def output_text(output: Mapping[str, Any], is_reduced: bool) -> str:
    if output["idle"]:
        return f"?      {output['name']}: not exercised, since it was {output['idle']} on every run"
    mark = "ok    " if output["passed"] else "WRONG "
    return f"{mark} {output['name']}: {figures_text(output, is_reduced or not output['passed'])}"


def summary_text(result: Mapping[str, Any]) -> str:
    lines = [f"{result['converted']}, in {result['runtime']}, {verdict_text(result)}"]
    if not result["outputs"]:
        return printable("\n  ".join([f"{result['converted']} fails in {result['runtime']}", *result["remarks"]]))
    kinds = collections.Counter(run["inputs"] for run in result["runs"])
    lines.append(
        f"{len(result['runs'])} {'step' if result['stateful'] else 'run'}{'s' * (len(result['runs']) > 1)} on "
        f"{' and '.join(kinds)} inputs; the tolerance is {result['tolerance']:g} of each output's range "
        f"({result['precision']})"
    )
    is_reduced = result["precision"] != "fp32"
    lines += [output_text(output, is_reduced) for output in result["outputs"]]
    if any(output["idle"] for output in result["outputs"]):
        lines.append("give real inputs with -i, on which the model has something to find")
    if layer := result["first_difference"]:
        lines.append(f"the first tensor that differs is {place_text(layer)}: {figures_text(layer, False)}")
    if is_reduced and result["ranking"]:
        lines.append("the layers that add the most error:")
        lines += [f"  {layer['added']:.2g}  {place_text(layer)}" for layer in result["ranking"][:LISTED_LAYERS]]
    return printable("\n  ".join(lines + result["remarks"]))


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
        part.write_text(text, "utf-8")
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
