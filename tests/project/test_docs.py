"""The manual's examples run, its links lead somewhere, and what is generated from the command is current."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import harness
import manual
import nnferry

PAGES = [*harness.ROOT.glob("*.md"), *sorted(harness.ROOT.glob("docs/**/*.md"))]
TUTORIAL = harness.ROOT / "docs/tutorial.md"
IMAGE = np.random.default_rng(0).random((1, 3, 32, 32), np.float32)
IDS, MASK = np.array([[3, 1, 4, 0]]), np.array([[1, 1, 1, 0]])


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Conv2d(3, 4, 3, padding=1), torch.nn.Conv2d(4, 6, 3, padding=1)

    def forward(self, image):
        for layer in (self.first, self.second):
            image = torch.max_pool2d(layer(image).relu(), 2)
        return image.mean((2, 3))


class Encoder(torch.nn.Embedding):
    def forward(self, input_ids, attention_mask):
        return (super().forward(input_ids) * attention_mask[..., None]).softmax(-1)


class Decoder(torch.nn.Embedding):
    def __init__(self):
        super().__init__(5, 6)
        self.register_buffer("total", torch.zeros(1, 1, 6))

    def forward(self, token):
        return self.total.add_(super().forward(token)) * 2


class Sum(torch.nn.Module):
    """Of a list's tensors, or along a tensor's first axis."""

    def forward(self, items):
        return sum(items)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    return [words[1:] for words in lines if words[0] == "nnferry"]


def pages_where(test):
    pages = [page for page in PAGES if test(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(harness.ROOT)))


@pytest.fixture(scope="module")
def named_files(tmp_path_factory):
    """A stand-in for each file that the examples take as given."""
    folder, image, free = tmp_path_factory.mktemp("docs"), torch.tensor(IMAGE), torch.export.Dim.AUTO
    torch.manual_seed(0)
    with torch.no_grad():
        for name, model, inputs, dynamic in (
            ("model", Classifier(), (image,), ({2: free, 3: free},)),
            ("bert", Encoder(5, 6), (torch.tensor(IDS), torch.tensor(MASK)), None),
            ("decoder", Decoder(), (torch.tensor([[1]]),), None),
        ):
            torch.export.save(torch.export.export(model.eval(), inputs, dynamic_shapes=dynamic), folder / f"{name}.pt2")
    samples = np.random.default_rng(1).random((8, 3, 32, 32), np.float32)
    for name, array in {"image": IMAGE, "ids": IDS, "mask": MASK, "samples": samples}.items():
        np.save(folder / name, array)
    (folder / "classes.txt").write_text("\n".join("abcdef"))
    np.savez(folder / "batch", input_ids=IDS, attention_mask=MASK)
    nnferry.convert(folder / "model.pt2", folder / "model.onnx")
    nnferry.convert(folder / "model.pt2", folder / "quantized.onnx", quantize="int8", calibrate=samples)
    return folder


@pytest.fixture
def workspace(named_files, tmp_path, monkeypatch):
    for path in named_files.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NNFERRY_PYTHON", sys.executable)


@pages_where(lambda page: page != TUTORIAL and (commands(page) or blocks(page, "python")))
def test_examples_run(page, workspace, in_process):
    """A page's Python may use what its commands wrote."""
    for words in commands(page):
        harness.nnferry(*words)
    given = {"nnferry": nnferry, "nn": torch.nn, "image": IMAGE, "ids": IDS, "mask": MASK, "model": Sum()}
    given |= {"tokens": IDS.reshape(-1, 1, 1), "x": torch.rand(2, 3), "a": torch.rand(3), "b": torch.rand(3)}
    for block in blocks(page, "python"):
        exec(block, given.copy())


@pytest.mark.parametrize(
    ("page", "language", "compiler"), [("c-api.md", "c", "cc"), ("serialization.md", "cpp", "c++")]
)
def test_compiled_examples_run(page, language, compiler, workspace):
    (block,) = blocks(harness.ROOT / "docs" / page, language)
    includes, body = re.fullmatch(r"((?:#.*\n)*)((?s:.*))", block).groups()
    link = [f"-L{harness.BUILD}", f"-Wl,-rpath,{harness.BUILD}", "-lnnferry"]
    command = [compiler, "-Werror", f"-I{harness.ROOT}/include", "-x", compiler.replace("cc", "c"), "-", *link]
    subprocess.run(command, input=f"{includes}int main(void) {{{body}}}", text=True, check=True)
    assert subprocess.run("./a.out", capture_output=True, text=True, check=True).stdout == ""


def session(page):
    """Each command of a page's console blocks, with the output that the page shows for it."""
    return re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)


def without_measurements(output):
    """Times and rounding errors differ between machines. So does the order of the layers that are ranked by error."""
    output = re.sub(r"[\d.]+ m?s$", "TIME", output, flags=re.MULTILINE)
    output = re.sub(r"(error |cosine |^ {4})\d[\d.e-]*", r"\1FIGURE", output, flags=re.MULTILINE)
    return re.sub(r"(^ {4}FIGURE .*\n)+", "RANKING\n", output, flags=re.MULTILINE)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which the tutorial was followed, and what each of its commands printed."""
    folder = shutil.copytree(harness.ROOT / "examples/digits", tmp_path_factory.mktemp("tutorial") / "digits")
    (folder / "app").mkdir()
    for script in blocks(TUTORIAL, "python"):
        (folder / script.split()[1]).write_text(script)  # Its first line is a comment that names it.
    path = os.pathsep.join([str(harness.BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "NNFERRY_PYTHON": sys.executable, "PYTHONWARNINGS": "ignore"}
    script = "exec 2>&1\n" + "".join(
        f"{command}\nstatus=$?; printf '\\0%d\\0' $status; (exit $status)\n" for command, _ in session(TUTORIAL)
    )
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True)
    return folder, re.findall(r"([^\0]*)\0(\d+)\0", done.stdout)


def test_the_tutorial_shows_what_its_commands_print(tutorial):
    folder, results = tutorial
    for (command, shown), (printed, _) in zip(session(TUTORIAL), results, strict=True):
        assert without_measurements(printed) == without_measurements(shown), command
    assert [status for _, status in results if status != "0"] == ["3"]
    assert (folder / "report.html").exists() and not list(folder.glob("app/shortlist*"))


def test_the_tutorials_ways_out_of_its_refusal_work(tutorial, tmp_path):
    folder, _ = tutorial
    harness.convert(folder / "shortlist.pt2", tmp_path, "ncnn", "--cut-outputs", "softmax")
    harness.convert(folder / "shortlist.pt2", tmp_path, "onnx")
    harness.convert(folder / "shortlist.pt2", tmp_path, "tflite")
    script = (folder / "shortlist.py").read_text().replace("torch.nonzero(scores[0] > 0.1)", "scores.topk(3).indices")
    subprocess.run([sys.executable, "-c", script.replace("shortlist.pt2", "best.pt2")], cwd=folder, check=True)
    harness.convert(folder / "best.pt2", tmp_path, "ncnn")


def links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    titles = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pages_where(lambda page: any(links(page)))
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{path}#{anchor}"


def source_paths(page):
    """The patterns for the project's own files that a page names. `{a,b}.c` stands for two of them."""
    for path in re.findall(r"`((?:src|tests|tools|bench|examples)/[\w./*{},]*)`", page.read_text()):
        before, choices, after = re.fullmatch(r"([^{]*)(?:{(.*)})?(.*)", path).groups("")
        yield from (before + choice + after for choice in choices.split(","))


@pages_where(lambda page: page.parent != harness.ROOT and any(source_paths(page)))
def test_named_sources_exist(page):
    assert [path for path in source_paths(page) if not any(harness.ROOT.glob(path))] == []


def test_the_readme_lists_every_page():
    readme = harness.ROOT / "README.md"
    assert {*PAGES} - {readme} <= {path for path, _ in links(readme)}


def test_generated_files_are_current():
    for path, text in manual.files(harness.COMMAND).items():
        assert path.read_text() == text, "run tools/manual.py"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("con", "convert"), ("convert a.pt2 --ops", "--opset"), ("convert a.pt2 --weights fp", "fp32 fp16")],
)
def test_completion(typed, offered):
    script = (
        'source "$0"; COMP_WORDS=(nnferry $1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _nnferry; echo ${COMPREPLY[*]}'
    )
    command = ["bash", "-c", script, harness.ROOT / "share/nnferry.bash", typed]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == offered
