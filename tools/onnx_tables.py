"""Writes the tables that come from the installed onnx and ONNX Runtime: `python tools/onnx_tables.py`."""

import re
import string
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.capi import _pybind_state as runtime

ROOT = Path(__file__).resolve().parent.parent
OLDEST_OPSET = 7
NEWEST_LOADED = 28  # by ONNX Runtime
IN_FUNCTIONS = frozenset({"F32", "I32", "I64", "U8", "BOOL"})  # What the ops in any function's body have kernels for.
LONG_NAMES = {"float": "f32", "double": "f64", "bfloat16": "bf16"}
PREFIXES = {"float": "f", "uint": "u", "int": "i", "complex": "c"}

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


def schema_row(schema: Any, sets: Sets) -> str:
    head = f'"{schema.name}", {schema.since_version}'
    if schema.deprecated:
        return f"{{{head}}},"
    attributes = "".join(f" {name}" for name in sorted(schema.attributes)) + " " * bool(schema.attributes)
    slots = f'"{letters(schema, schema.inputs)}", "{letters(schema, schema.outputs)}"'
    return f'{{{head}, {slots}, "{attributes}", {{{", ".join(map(sets.name, variables(schema).values()))}}}}},'


def table(declaration: str, rows: Iterable[tuple[str, str]]) -> list[str]:
    """Rows with the same key share a line."""
    lines = ["    " + " ".join(row for _, row in group) for _, group in groupby(rows, lambda row: row[0])]
    return ["", f"static const {declaration}[] = {{", *lines, "};"]


def file_text(origin: str, sets: Sets, body: list[str]) -> str:
    return "\n".join([f"/* Written by tools/onnx_tables.py from {origin}. */", *sets.definitions(), *body, ""])


def history() -> str:
    sets = Sets()
    body = table("Schema SCHEMAS", [(s.name, schema_row(s, sets)) for s in schemas()])
    firsts: dict[int, int] = {}
    for _, version, opset, *_ in onnx.helper.VERSION_TABLE:
        firsts.setdefault(version, opset)
    pairs = " ".join(f"{{{opset}, {version}}}," for version, opset in firsts.items())
    body += table("struct { int opset, version; } IR_VERSIONS", [("", pairs)])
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
            rows.append((name, f'{{"{name}", {next(same).since_version}, {{{", ".join(map(sets.name, dtypes))}}}}},'))
    body = ["", f"#define NEWEST_LOADED {NEWEST_LOADED}", *table("Kernel KERNELS", rows)]
    return file_text("the kernels of ONNX Runtime's CPU provider", sets, body)


TABLES = {ROOT / "src/onnx/history_table.inc": history, ROOT / "src/write/onnx/kernel_table.inc": kernels}

if __name__ == "__main__":
    for path, make in TABLES.items():
        path.write_text(make())
