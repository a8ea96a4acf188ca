"""Writes the tables that come from the installed onnx and ONNX Runtime: `python tools/onnx_tables.py`.

The runtime's releases are those that `install_rigs.sh` lists. Each describes itself in its rig: see `make rigs`.
"""

import json
import os
import re
import string
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import onnx.parser
import onnxruntime
from onnxruntime.capi import _pybind_state as runtime

ROOT = Path(__file__).resolve().parent.parent
OLDEST_OPSET = 7
NEWEST_LOADED = 28  # by ONNX Runtime
IN_FUNCTIONS = frozenset({"F32", "I32", "I64", "U8", "BOOL"})  # What the ops in any function's body have kernels for.
LONG_NAMES = {"float": "f32", "double": "f64", "bfloat16": "bf16"}
PREFIXES = {"float": "f", "uint": "u", "int": "i", "complex": "c"}
ML_DOMAIN = "ai.onnx.ml"
OTHER_DOMAINS = (ML_DOMAIN, "com.microsoft")

DTypes = frozenset[str]


def dtypes_of(types: Iterable[str]) -> DTypes:
    """Our names for the element types in `tensor(float)`, `seq(tensor(int8))` and the like."""
    names = (match[1] for text in types if (match := re.search(r"tensor\((\w+)\)", text)))
    pattern = "^(" + "|".join(PREFIXES) + ")"
    return frozenset((LONG_NAMES.get(n) or re.sub(pattern, lambda m: PREFIXES[m[1]], n)).upper() for n in names)


class Sets:
    """Names each set of dtypes, and defines it by the largest smaller one."""

    def __init__(self) -> None:
        self.names: dict[DTypes, str] = {}

    def name(self, dtypes: DTypes) -> str:
        if len(dtypes) < 2:
            return "".join(f"D({dtype})" for dtype in dtypes) or "0"
        return self.names.setdefault(dtypes, f"S{len(self.names)}")

    def definitions(self) -> Iterator[str]:
        yield "#define D DTYPE_BIT"
        for dtypes, name in self.names.items():
            base = max((other for other in self.names if other < dtypes), key=len, default=frozenset())
            parts = ([self.names[base]] if base else []) + [f"D({dtype})" for dtype in sorted(dtypes - base)]
            yield f"#define {name} ({' | '.join(parts)})"


def schemas() -> list[Any]:
    """Each form of each op in the default domain that an opset from the oldest on can see."""
    everything = [s for s in onnx.defs.get_all_schemas_with_history() if not s.domain]
    everything.sort(key=lambda s: (s.name, s.since_version))
    return [
        s
        for s, later in zip(everything, [*everything[1:], None], strict=True)
        if not later or later.name != s.name or later.since_version > OLDEST_OPSET
    ]


def variables(schema: Any) -> dict[str, DTypes]:
    """The schema's types in order of first use, which gives them their letters."""
    return {slot.type_str: dtypes_of(slot.types) for slot in (*schema.inputs, *schema.outputs)}


def letters(schema: Any, slots: list[Any]) -> str:
    text = ""
    for slot in slots:
        letter = string.ascii_lowercase[list(variables(schema)).index(slot.type_str)]
        text += {"Single": letter.upper(), "Optional": letter, "Variadic": letter + "*"}[slot.option.name]
    return text


def row(**fields: object) -> str:
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "},"


def quoted(text: str) -> str:
    return f'"{text}"'


def set_list(sets: Sets, dtypes: Iterable[DTypes]) -> str:
    return "{" + ", ".join(map(sets.name, dtypes)) + "}"


def schema_row(schema: Any, sets: Sets) -> str:
    if schema.deprecated:
        return row(name=quoted(schema.name), since=schema.since_version)
    attributes = "".join(f" {name}" for name in sorted(schema.attributes)) + " " * bool(schema.attributes)
    return row(
        name=quoted(schema.name),
        since=schema.since_version,
        inputs=quoted(letters(schema, schema.inputs)),
        outputs=quoted(letters(schema, schema.outputs)),
        attributes=quoted(attributes),
        dtypes=set_list(sets, variables(schema).values()),
    )


def table(declaration: str, rows: Iterable[str]) -> list[str]:
    return ["", f"static const {declaration}[] = {{", *(f"    {line}" for line in rows), "};"]


def file_text(origin: str, sets: Sets, body: list[str]) -> str:
    return "\n".join([f"/* Written by tools/onnx_tables.py from {origin}. */", *sets.definitions(), *body, ""])


def history() -> str:
    sets = Sets()
    body = table("Schema SCHEMAS", [schema_row(s, sets) for s in schemas()])
    firsts: dict[int, int] = {}
    for _, version, opset, *_ in onnx.helper.VERSION_TABLE:
        firsts.setdefault(version, opset)
    pairs = [row(opset=opset, version=version) for version, opset in firsts.items()]
    body += table("struct { int opset, version; } IR_VERSIONS", pairs)
    return file_text("onnx's schemas", sets, body)


def serves(kernel: Any, schema: Any) -> bool:
    """A kernel without a last version serves only the schema that it was written for."""
    first, last = kernel.version_range
    return bool(first == schema.since_version or first < schema.since_version <= last < 2**31 - 1)


def kernel_dtypes(schema: Any, kernels: list[Any]) -> list[DTypes]:
    """For each of the schema's types. The runtime expands a function that has no kernel, and widens f16 by itself."""
    kernels = [kernel for kernel in kernels if serves(kernel, schema)]
    if not kernels and not (schema.has_function or schema.has_context_dependent_function):
        return [frozenset()]
    result = []
    for name, allowed in variables(schema).items():
        listed = [dtypes_of(k.type_constraints[name]) for k in kernels if name in k.type_constraints]
        dtypes = frozenset().union(*listed) if listed else allowed if kernels else allowed & IN_FUNCTIONS or allowed
        result.append(dtypes | {"F16"} if "F32" in dtypes else dtypes)
    return result


def kernels() -> str:
    sets, rows = Sets(), []
    found = [k for k in runtime.get_all_opkernel_def() if k.provider == "CPUExecutionProvider" and not k.domain]
    for name, forms in groupby(schemas(), lambda s: s.name):
        own = [kernel for kernel in found if kernel.op_name == name]
        released = [s for s in forms if not s.deprecated and s.since_version <= NEWEST_LOADED]
        for dtypes, same in groupby(released, lambda s: kernel_dtypes(s, own)):  # noqa: B023
            rows.append(row(name=quoted(name), since=next(same).since_version, dtypes=set_list(sets, dtypes)))
    body = ["", f"#define NEWEST_LOADED {NEWEST_LOADED}", *table("Kernel KERNELS", rows)]
    return file_text("the kernels of ONNX Runtime's CPU provider", sets, body)


# Runs in a rig, whose NumPy may be too old for onnx. For each version number, it is given models that raise only that.
DESCRIBE = """
import json, sys, onnxruntime
from onnxruntime.capi import _pybind_state as runtime

def loads(model):
    try:
        return bool(onnxruntime.InferenceSession(bytes.fromhex(model)))
    except Exception:  # Its class differs between releases.
        return False

onnxruntime.set_default_logger_severity(4)
facts = {key: max(n for n, model in models if loads(model)) for key, models in json.load(sys.stdin).items()}
fields = "domain", "op_name", "version_range", "type_constraints", "provider"
facts["kernels"] = [{field: getattr(k, field) for field in fields} for k in runtime.get_all_opkernel_def()]
facts["forms"] = [
    [s.domain, s.name, s.since_version, len(s.inputs), len(s.outputs), sorted(s.attributes)]
    for s in runtime.get_all_operator_schema()
]
json.dump(facts, sys.stdout)
"""


def probe(ir: int = 7, opset: int = 13, ml: int = 1) -> str:
    header = f'<ir_version: {ir}, opset_import: ["": {opset}, "{ML_DOMAIN}": {ml}]>'
    model = onnx.parser.parse_model(header + "main (float[1] x) => (float[1] y) { y = Neg(x) }")
    return bytes(model.SerializeToString()).hex()


def described(minor: int) -> SimpleNamespace:
    """What release 1.`minor` loads at most, and its CPU kernels by domain and op."""
    site = Path(sys.prefix, "rigs", f"onnx-1.{minor}", "site")
    if not site.exists():
        raise FileNotFoundError(f"the rig onnx-1.{minor} is missing; `make rigs` installs it")
    lasts = {"ir": onnx.IR_VERSION, "opset": onnx.defs.onnx_opset_version(), "ml": onnx.defs.onnx_ml_opset_version()}
    probes = json.dumps({key: [(n, probe(**{key: n})) for n in range(1, last + 1)] for key, last in lasts.items()})
    environment = os.environ | {"PYTHONPATH": str(site)}
    facts = json.loads(
        subprocess.check_output([sys.executable, "-c", DESCRIBE], input=probes.encode(), env=environment)
    )
    release = SimpleNamespace(minor=minor, by_op={}, **facts)
    for kernel in (SimpleNamespace(**fields) for fields in release.kernels):
        if kernel.provider == "CPUExecutionProvider":
            release.by_op.setdefault((kernel.domain, kernel.op_name), []).append(kernel)
    return release


def arrivals(schema: Any, releases: list[SimpleNamespace]) -> Iterator[tuple[int, int, DTypes]]:
    """A release, one of the schema's types, and the dtypes that it and all later releases have, but not the one before.

    A release that does not load the schema's opset is ruled out by that alone.
    """
    able = [release for release in releases if release.opset >= schema.since_version]
    had = [kernel_dtypes(schema, release.by_op.get(("", schema.name), [])) for release in able]
    for index, kept in enumerate(had[-1]):
        for release, before in zip(able[:0:-1], had[-2::-1], strict=True):
            if new := kept - (before[index] if index < len(before) else frozenset()):
                yield release.minor, index, new
            kept = kept - new


def definition(release: SimpleNamespace, domain: str, name: str) -> tuple[Any, ...]:
    kernels = release.by_op.get((domain, name), [])
    dtypes = {(*k.version_range, key, t) for k in kernels for key, types in k.type_constraints.items() for t in types}
    return bool(kernels), dtypes, sorted(form for form in release.forms if form[:2] == [domain, name])


def other_ops(releases: list[SimpleNamespace]) -> Iterator[str]:
    """These ops gain inputs and attributes without a new version, so each dates from its last change."""
    for domain, name in sorted(key for key in releases[-1].by_op if key[0] in OTHER_DOMAINS):
        newest = definition(releases[-1], domain, name)
        *_, first = takewhile(lambda release: definition(release, domain, name) == newest, releases[::-1])  # noqa: B023
        yield row(domain=quoted(domain), name=quoted(name), release=first.minor)


def rig_minors() -> list[int]:
    script = (ROOT / "tools/install_rigs.sh").read_text()
    return sorted(map(int, re.findall(r"^rig onnx-1\.(\d+) ", script, re.MULTILINE)))


def release_facts() -> str:
    sets, releases = Sets(), [described(minor) for minor in rig_minors()]
    assert onnxruntime.__version__.startswith(f"1.{releases[-1].minor}."), "the last rig must be the installed release"
    limits = [row(release=r.minor, ir_version=r.ir, opset=r.opset, ml_opset=r.ml) for r in releases]
    late = [
        row(name=quoted(s.name), since=s.since_version, type=index, dtypes=sets.name(dtypes), release=minor)
        for s in schemas()
        if not s.deprecated and s.since_version <= NEWEST_LOADED
        for minor, index, dtypes in arrivals(s, releases)
    ]
    body = table("Limits RELEASES", limits) + table("Arrival ARRIVALS", late)
    body += table("OtherOp OTHER_OPS", other_ops(releases))
    return file_text("the releases of ONNX Runtime", sets, body)


TABLES = {
    ROOT / "src/formats/onnx/history_table.inc": history,
    ROOT / "src/write/onnx/kernel_table.inc": kernels,
    ROOT / "src/write/onnx/release_table.inc": release_facts,
}

if __name__ == "__main__":
    for path, make in TABLES.items():
        path.write_text(make())
