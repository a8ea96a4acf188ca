"""Writes what is derived from the command: the man page, the shell completion and the support matrix.

python tools/manual.py build/nnferry
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

MAN_HEAD = """.TH NNFERRY 1
.SH NAME
nnferry \\- convert neural networks from PyTorch and ONNX to ONNX, TFLite, ncnn, PNNX and OpenVINO
.SH SYNOPSIS
.B nnferry
.IR COMMAND " [" options ]
.SH DESCRIPTION
An input's format is told from its content, and an output's from its name:
.BR X.onnx ", " X.tflite ", " X.ncnn.param ", " X.pnnx.param " or " X.nnf .
An output appears whole or not at all.
"""
STATUSES = (
    "Done.",
    "The input is unreadable or malformed, or a write failed; or nnferry met an internal error, and says so.",
    "Wrong usage.",
    "The model is valid, but the target cannot express it.",
    "Verification failed.",
    "A runtime that the command needs is not installed.",
)
COMPLETION = """# Written by tools/manual.py. For bash, and for zsh after `autoload bashcompinit; bashcompinit`.
_nnferry() {{
    local typed=${{COMP_WORDS[COMP_CWORD]}} words=
    if [ "$COMP_CWORD" = 1 ]; then
        words="{commands} --help --version"
    elif [[ $typed == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{options}
        esac
    else
        case ${{COMP_WORDS[COMP_CWORD - 1]}} in
{values}
        esac
    fi
    COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _nnferry nnferry
"""
MATRIX_HEAD = """# Support matrix

nnferry translates every model into the core ops that this table lists. `nnferry ops` prints the same table, and the
{count} PyTorch overloads that are lowered to these ops. `tools/manual.py` writes this page from its output.

Each cell is measured. nnferry takes a small sample model of the op through the target's conversion, without
optimization, and looks at the result:

- `native` means that the target has an operator or a layer of its own for the op, and that the result uses it.
- `decomposed` means that the sample converts, but the op is built from other operators.
- `no` means that the sample is refused.

A sample takes its data from the model's inputs, and has constant weights and usual attributes. Other attributes, dtypes
or sizes may give another answer, so ask `nnferry inspect MODEL` about your own model. An op whose inputs are all
constants is usually computed during the conversion, even where its cell says `no`.

The column `run` is for nnferry's own evaluator. The column `onnx` gives the better answer of two opsets: the default
one, and the newest that ONNX Runtime loads. The column `pnnx` is for ONNX input, since PNNX takes every operator of a
`.pt2` as it is. In the column `nnf`, a native op stays one node, which either OpenVINO or the evaluator runs.

"""


@dataclass(frozen=True)
class Option:
    flag: str
    value: str
    help: str


@dataclass
class Command:
    name: str
    usage: str
    help: str
    options: list[Option]


def output_of(program: Path, *words: str) -> str:
    return subprocess.run([program, *words], capture_output=True, text=True, check=True).stdout


def read_commands(program: Path) -> list[Command]:
    commands = []
    for name, about in re.findall(r"^  (\w+) +(.+)$", output_of(program, "--help"), re.MULTILINE):
        text = output_of(program, name, "--help")
        options = [Option(*row) for row in re.findall(r"^  (--[\w-]+|-O) (\S*) +(.+)$", text, re.MULTILINE)]
        commands.append(Command(name, text.splitlines()[0].removeprefix("usage: "), about, options))
    return commands


def entry(title: str, text: str) -> str:
    return f".TP\n.B {title.strip()}\n\\&{text}\n".replace("-", "\\-")


def man_page(commands: list[Command]) -> str:
    page = MAN_HEAD + ".SH COMMANDS\n" + "".join(entry(c.usage, c.help) for c in commands) + ".SH OPTIONS\n"
    for option in dict.fromkeys(option for c in commands for option in c.options):
        takers = ", ".join(c.name for c in commands if option in c.options)
        page += entry(f"{option.flag} {option.value}", f"{option.help} ({takers})")
    return page + ".SH EXIT STATUS\n" + "".join(entry(str(i), text) for i, text in enumerate(STATUSES))


def completion(commands: list[Command]) -> str:
    arm = '        {}) words="{}" ;;'.format
    choices = {
        o.flag: o.value for c in commands for o in c.options if re.fullmatch(r"[a-z0-9]+(\|[a-z0-9]+)+", o.value)
    }
    return COMPLETION.format(
        commands=" ".join(c.name for c in commands),
        options="\n".join(arm(c.name, " ".join(["--help", *(o.flag for o in c.options)])) for c in commands),
        values="\n".join(arm(flag, value.replace("|", " ")) for flag, value in choices.items()),
    )


def matrix(program: Path) -> str:
    facts = json.loads(output_of(program, "ops", "--json"))
    columns = list(next(iter(facts["ops"].values())))
    rows = [["Op", *columns], ["---"] * (1 + len(columns)), *([op, *row.values()] for op, row in facts["ops"].items())]
    return MATRIX_HEAD.format(count=len(facts["pytorch"])) + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def files(program: Path) -> dict[Path, str]:
    commands = read_commands(program)
    return {
        ROOT / "share/nnferry.1": man_page(commands),
        ROOT / "share/nnferry.bash": completion(commands),
        ROOT / "docs/ops.md": matrix(program),
    }


if __name__ == "__main__":
    for path, text in files(Path(sys.argv[1]).resolve()).items():
        path.write_text(text)
