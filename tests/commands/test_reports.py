"""`--report`: the JSON, and the page as a real browser draws it."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import harness
import nnferry
import onnx_text
from nnferry.runtimes import tflite
from verifying import DIGITS, WITH_PYTHON, archive

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!--{{report}}"

pytestmark = pytest.mark.usefixtures("in_process")


def conversions(path):
    report = json.loads(path.read_text())
    assert report["schema_version"] == 1
    return report["conversions"]


def drawn(page, folder):
    """The page's markup once its script has run, without the scripts."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or "google-chrome"
    flags = "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"
    offline = "--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"
    line = [browser, *flags, *offline, f"--user-data-dir={folder}/profile", page.as_uri()]
    markup = subprocess.run(line, capture_output=True, text=True, check=True, timeout=120).stdout
    return re.sub(r"<script.*?</script>", "", markup, flags=re.DOTALL)


def test_coverage_and_counters(tmp_path):
    harness.convert(DIGITS, tmp_path, "onnx", "--report", tmp_path / "r.json")
    [made] = conversions(tmp_path / "r.json")
    nodes = {node["name"]: node for node in made["coverage"]["nodes"]}
    assert (made["status"], made["accuracy"], made["coverage"]["total"]) == ("converted", None, len(nodes))
    assert (nodes["batch_norm"]["module"], nodes["batch_norm"]["status"]) == ("features.1", "absorbed")
    assert (nodes["relu"]["inputs"], nodes["relu"]["emitted"]) == (["batch_norm"], ["Relu"])
    assert sum(rule["changes"] for rule in made["rules"]) >= sum(step["changes"] for step in made["passes"]) > 0


def test_every_output_is_reported_and_so_is_a_refusal(tmp_path):
    graph = "(float[2] x) => (float[2] y) <float[2] a> { a = mine.Op(x) y = Relu(a) }"
    source = onnx_text.save(onnx_text.parse(graph, domains=["mine"]), tmp_path)
    harness.nnferry("convert", source, "-o", "a.tflite", "-o", "b.onnx", "--report", "r.json", status=3, cwd=tmp_path)
    refused, made = conversions(tmp_path / "r.json")
    assert (refused["status"], made["status"], made["output"]) == ("refused", "converted", "b.onnx")
    assert [node["status"] for node in refused["coverage"]["nodes"]] == ["refused", "converted"]
    assert refused["coverage"]["nodes"][0]["reason"] in refused["error"] and not (tmp_path / "a.tflite").exists()


def test_a_bundle_says_where_each_node_runs(tmp_path):
    harness.convert(DIGITS, tmp_path, "nnf", "--skip-op", "Softmax", "--report", tmp_path / "r.json")
    nodes = {node["name"]: node for node in conversions(tmp_path / "r.json")[0]["coverage"]["nodes"]}
    assert [nodes[name]["runs_on"] for name in ("relu", "softmax")] == [["openvino, step 1"], ["evaluator, step 2"]]
    assert "--skip-op" in nodes["softmax"]["reason"]


def test_permutations_are_exact(tmp_path):
    path, x = tmp_path / "m.tflite", [onnx_text.noise(1, 3, 8, 9), onnx_text.noise(1, 7)]
    nnferry.convert(archive("net"), path, channels_last="image", report=tmp_path / "r.json")
    tensors = {t["source"]: t for t in conversions(tmp_path / "r.json")[0]["tensors"] if t["emitted"]}
    assert [tensors[name]["permutation"] for name in ("image", "conv2d_1", "gain")] == [[0, 2, 3, 1]] * 2 + [None]
    emitted = {t["emitted"] for t in tensors.values()}
    held = tflite.tensors(path, [[np.moveaxis(x[0], 1, -1), x[1]]], lambda name: name in emitted)
    for name in tensors.keys() - {"image", "gain"}:
        want = nnferry.Model(archive("net"), cut_outputs=[name, "mul_1"] if name != "mul_1" else name).run(x)[0]
        got = held[tensors[name]["emitted"]]
        harness.assert_close(
            [got], [want.transpose(tensors[name]["permutation"] or range(want.ndim)).reshape(got.shape)]
        )


def test_the_name_must_give_a_format(tmp_path):
    assert ".json or .html" in harness.refusal(DIGITS, tmp_path, "onnx", "--report", "r.txt", status=2)


def test_accuracy_is_added_for_each_output(tmp_path):
    flags = "--verify", "--reference", "eval", "--report", "r.json"
    harness.nnferry("convert", DIGITS, "-o", "a.onnx", "-o", "./b.onnx", *flags, cwd=tmp_path, env=WITH_PYTHON)
    for made in conversions(tmp_path / "r.json"):
        assert made["accuracy"]["passed"] and made["accuracy"]["converted"] == made["output"]
        assert len(made["accuracy"]["layers"]) > 5


def test_the_page_of_a_mismatch_keeps_names_as_text(tmp_path):
    def save(op, name):
        model = onnx_text.parse(f"(float[2,3] x) => (float[2,3] y) {{ a = Relu(x) b = {op}(a) y = Neg(b) }}")
        model.graph.node[1].output[0] = model.graph.node[2].input[0] = model.graph.node[1].name = HOSTILE
        return onnx_text.save(model, tmp_path, name)

    page = tmp_path / "out/r.html"
    assert not nnferry.verify(save("Tanh", "<b>.onnx"), save("Sigmoid", "wrong.onnx"), report=page, check=False)[
        "passed"
    ]
    markup = drawn(page, tmp_path)
    assert "<img" not in markup and "<title>&lt;b&gt;.onnx" in markup
    assert f"The first tensor that differs is {HOSTILE} (Tanh)" in html.unescape(markup)
    assert re.findall(r'<circle [^>]*class="(\w*)"', markup) == ["", "bad", "bad"]


def test_the_page_needs_no_python_and_no_other_file(tmp_path):
    harness.nnferry("convert", DIGITS, "-o", tmp_path / "m.tflite", "--report", tmp_path / "r.html", env={})
    assert not re.search(r"(src|href)=|url\(|@import", (tmp_path / "r.html").read_text())
    text = re.sub(r"<[^>]*>", "", drawn(tmp_path / "r.html", tmp_path))
    assert all(words in text for words in ("digits.pt2", "features", "CONV_2D", "What each pass did", "legalize"))


def test_the_page_lists_what_the_device_declines(tmp_path):
    model = onnx_text.parse("(float[2,3,2,3,2] x) => (float[2,3,2,3,2] y) { y = Tanh(x) }")
    model.graph.node[0].name = HOSTILE
    harness.convert(
        onnx_text.save(model, tmp_path), tmp_path, "tflite", "--device", "gpu", "--report", tmp_path / "r.html"
    )
    markup = drawn(tmp_path / "r.html", tmp_path)
    assert "<img" not in markup and "On the GPU accelerator" in markup and "more than four axes" in markup
