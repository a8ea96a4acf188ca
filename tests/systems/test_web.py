"""The web page, in Chromium: `make test-web`. It leaves pictures of the page in the build folder's `screenshots`."""

import base64
import filecmp
import gzip
import os
import random
import shutil
import subprocess

import numpy as np
import onnx
import pytest

import damage
import harness
import web_page
import zoo
from builds import compare
from onnx_text import noise, parse, save
from other_systems import DIGITS, assert_same_files, phone_targets, zoo_models


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with web_page.serving() as server, web_page.browser(tmp_path_factory.mktemp("profile")) as context:
        yield context, server


@pytest.fixture
def page(place):
    opened = web_page.Page(*place)
    yield opened
    opened.close()


@pytest.fixture
def folder(tmp_path):
    """Where the user's files are."""
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


def copied(path, folder):
    return shutil.copy(path, folder / path.name)


def assert_same_as_its_command(page, folder):
    page.download_all(folder.parent / "downloaded")
    assert_same_files(folder.parent / "downloaded", page.run_command(folder))


def test_the_folder_is_small_and_has_its_notices():
    assert sum(len(gzip.compress(path.read_bytes())) for path in web_page.FOLDER.iterdir()) < 1_500_000
    notices = (web_page.FOLDER / "licences.txt").read_text()
    assert all(f"= {name} =" in notices for name in ("nnferry", "libdeflate", "zig", "musl", "wasi-libc"))


@zoo_models
@phone_targets
def test_the_zoo_gives_the_same_bytes(model, target, page, folder, tmp_path):
    page.choose(copied(zoo.build(model)[0], folder))
    assert page.convert(target).startswith("Converted")
    assert '"converted"' in page.download_each(tmp_path / "downloaded").read_text()
    assert_same_files(tmp_path / "downloaded", page.run_command(folder))
    for each in (folder, tmp_path / "downloaded"):
        shutil.rmtree(each)


CONVERT = """async ([model, output, words, sources]) => {
    const [{run}, {parseSettings}] = await Promise.all([import("./engine.js"), import("./words.js")]);
    window.known ??= (await run({kind: "describe"})).json.options;
    const files = sources.map(([name, data]) => ({name, blob: new Blob([Uint8Array.fromBase64(data)])}));
    const settings = parseSettings(words, known);
    const {written, ...outcome} = await run({kind: "convert", files, model, output, settings});
    const texts = written.map(async ({name, blob}) => [name, (await blob.bytes()).toBase64()]);
    return {...outcome, written: await Promise.all(texts)};
}"""


def outcome_in(page, line):
    """Of a `convert` command line, through the page's worker, without its form."""
    _, model, _, output, *flags = line
    sources = [(str(model)[1:], base64.b64encode(model.read_bytes()).decode())]
    done = page.tab.evaluate(CONVERT, [str(model), output, " ".join(f"'{word}'" for word in flags), sources])
    said = "".join(f"nnferry: note: {note}\n" for note in done["notes"])
    said += f"nnferry: {done['error']}\n" if done["status"] else done["text"]
    files = {name: base64.b64decode(data) for name, data in done["written"]}
    return done["status"], compare.without_timings(said), files


def test_every_program_gives_the_same_bytes(page, tmp_path):
    lines = [line for line in compare.all_lines(tmp_path) if line[0] == "convert" and "--quantize" not in line]
    assert [(line, found) for line in lines if (found := compare.difference(line, outcome_in(page, line)))] == []


@pytest.mark.parametrize(
    ("suffix", "ways"),
    [(".pt2", ["in_json", "in_member"]), (".onnx", ["in_proto"]), (".tflite", [])],
    ids=["pt2", "onnx", "tflite"],
)
def test_damaged_files_get_the_same_answer(suffix, ways, page, tmp_path):
    """A size has 32 bits in WebAssembly."""
    whole = DIGITS if suffix == ".pt2" else harness.convert(DIGITS, tmp_path, suffix[1:])
    for seed, way in enumerate(["cut", "flip", "inflate", *ways] * int(os.environ.get("DAMAGES", 10))):
        (path := tmp_path / f"damaged{suffix}").write_bytes(
            getattr(damage, way)(whole.read_bytes(), random.Random(seed))
        )
        line = compare.conversion(path, "ncnn")
        got, want = outcome_in(page, line), compare.outcome(harness.COMMAND, line)
        assert (got[0], got[2]) == (want[0], want[2]), f"{way} {seed}: {got[1]}"


def test_a_dropped_model_is_described_and_converted_with_options(page, folder):
    facts = page.drop(copied(DIGITS, folder))
    for shown in ("digits.pt2, 52.9 kB", "6.2 k parameters", "image float32[1, 1, 8, 8]", "TFLite, micro\tyes"):
        assert shown in facts
    for label, value in {"Format": "tflite", "Device": "gpu", "Weights": "fp16", "Channels last": True}.items():
        page.set(label, value)
    assert page.tab.is_disabled("[name=opset]")
    assert "image float32[1, 8, 8, 1]" in page.facts()
    assert page.convert().startswith("Converted")
    assert page.text("command") == (
        "nnferry convert digits.pt2 -o converted/digits.tflite --device gpu --weights fp16 --channels-last all "
        "--report converted/digits.report.html"
    )
    page.photograph("converted")
    assert_same_as_its_command(page, folder)


@pytest.mark.parametrize("target", harness.SUFFIXES)
@pytest.mark.parametrize("source", ["onnx", "tflite", "pnnx"])
def test_each_source_to_each_target(source, target, page, folder, tmp_path):
    harness.nnferry("convert", DIGITS, "-o", folder / f"source{harness.SUFFIXES[source]}")
    page.drop(*folder.iterdir())
    assert page.convert(target).startswith("Converted")
    assert_same_as_its_command(page, folder)


def test_quantizing_on_samples(page, folder, tmp_path):
    """WebAssembly has no fused multiply-add, so the ranges that it measures differ in their last bits."""
    page.choose(seven := copied(DIGITS.with_name("seven.npy"), folder), copied(DIGITS, folder))
    page.set("Quantize", "seven.npy")
    assert page.convert("ncnn").startswith("Converted")
    assert "--quantize int8 --calibrate seven.npy" in page.text("command")
    page.download_all(tmp_path / "downloaded")
    results = tmp_path / "downloaded", page.run_command(folder)
    got, want = (harness.load(each / "digits.ncnn.param", "ncnn")([np.load(seven)]) for each in results)
    assert got[0].argmax() == 7
    harness.assert_close(got, want, 1e-2)


def with_data(folder, location, seed=0):
    model = parse("(float[N, 40] x) => (float[N, 30] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(noise(40, 30, seed=seed), "w"))
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location=location)
    return folder / "model.onnx", folder / location


def test_a_data_file_may_follow_its_model_but_never_serves_the_next(page, folder, tmp_path):
    model, data = with_data(folder, "weights.bin")
    facts = page.choose(model)
    assert "weights.bin" in facts and "Add that file too" in facts
    assert "x float32[N, 40]" in page.choose(data)
    page.set("Input sizes", " x = 3, 40 ")
    assert "y float32[3, 30]" in page.facts()
    page.convert("tflite")
    assert_same_as_its_command(page, folder)
    assert "Add that file too" in page.choose(with_data(tmp_path / "other", "weights.bin", seed=1)[0])
    assert not page.text("result")


@pytest.mark.parametrize("way", ["choose", "drop"])
def test_a_folder(way, page, folder):
    with_data(folder / "my model", "weights/w.bin")
    (folder / "my model/._model.onnx").write_bytes(bytes(4096))
    assert "2 files" in getattr(page, way)(folder / "my model")
    page.set("More options", "—external-data  --output_names=“the result” -O1")
    assert "the result" in page.convert("onnx")
    assert_same_as_its_command(page, folder)


def test_a_hugging_face_folder_is_sent_to_the_command(page, folder):
    for name in ("config.json", "model.safetensors"):
        (folder / name).write_text("{}")
    assert "exported with PyTorch" in page.choose(folder)
    assert page.text("command").startswith("nnferry convert mine -o converted/mine.onnx")
    assert "exported with PyTorch" in page.convert()


SHORTLIST = """(float[1, 10] logits) => (int64[2, ?] kept) {
    scores = Softmax(logits) limit = Constant<value = float {0.1}>()
    likely = Greater(scores, limit) kept = NonZero(likely)
}"""


def test_a_refusal_and_its_way_out(page, folder, tmp_path):
    model = parse(SHORTLIST)
    model.graph.node[-1].name = "shortlist"
    assert "ncnn\t\nno" in page.choose(save(model, folder))
    said = page.convert("ncnn")
    assert said.startswith("This format cannot express the model")
    item = page.tab.inner_text("#result li")
    assert "NonZero 'shortlist'" in item and "What to do: " in item and "--cut-outputs" in item
    page.photograph("refused")
    assert '"refused"' in page.download_each(tmp_path / "refused").read_text()
    assert not list((tmp_path / "refused").iterdir())
    page.set("More options", "--cut-outputs scores")
    assert "ncnn\tyes" in page.facts()
    assert page.convert().startswith("Converted")
    assert_same_as_its_command(page, folder)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("--opsett 13", "there is no option 'opsett'; the nearest are"),
        ("--opset", "--opset needs a value"),
        ("--labels x.txt", "--labels applies only to an output that ends with .tflite"),
        ("--fallback", "convert does not take --fallback"),
        ("--verify", "Verifying needs the installed command"),
        ("opset=13", "'opset=13' is no option"),
        ("--input-names 'a", "a quote is not closed"),
    ],
)
def test_mistakes_in_options(typed, message, page):
    page.choose(DIGITS)
    page.set("More options", typed)
    assert message in page.convert()
    assert not page.tab.locator("#result a").count()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"version https://git-lfs", "Git LFS pointer"), (DIGITS.read_bytes()[:30000], "ZIP")],
    ids=["empty", "pointer", "cut"],
)
def test_a_file_that_is_no_model(content, message, page, folder):
    assert "Choose a model first" in page.convert()
    (folder / "model.pt2").write_bytes(content)
    assert message in page.choose(folder / "model.pt2")
    assert message in page.convert()


def test_a_file_that_changed_since_it_was_chosen(page, folder):
    page.choose(path := copied(DIGITS, folder))
    path.unlink()
    assert "choose it again" in page.convert()


def test_names_stay_text(page, folder):
    markup = "<img src=x onerror=alert(1)><b>"
    model = parse(SHORTLIST)
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[-1].name = markup
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = markup
    name = f"-{markup} $(touch owned) `touch owned` it's; é.onnx"
    assert page.choose(save(model, folder, name)).count(markup) >= 3
    assert markup in page.convert("ncnn")
    assert not page.tab.locator("main :is(img, b)").count()
    assert markup in page.convert("onnx")
    assert not page.tab.locator("main :is(img, b)").count()
    line = f"{harness.BUILD}/{page.tab.text_content('#command')}"
    subprocess.run(["sh", "-c", line], cwd=folder, check=True)
    assert {path.name for path in folder.iterdir()} == {name, "converted"}
    assert (folder / "converted" / name).exists()


def test_quotes_for_powershell(page):
    words = ["a/b.onnx", "--weights", "x=1,3", "it's ‘$a’", "@a", "-a.b"]
    quoted = page.tab.evaluate(
        "async all => (await import('./words.js').then(m => all.map(w => m.quote(w, 'powershell'))))", words
    )
    assert quoted == ["a/b.onnx", "--weights", "'x=1,3'", "'it''s ‘‘$a’’'", "'@a'", "'-a.b'"]


def test_by_keyboard_alone(page, folder, tmp_path):
    keys = page.tab.keyboard

    def tab_to(selector):
        for _ in range(30):
            keys.press("Tab")
            if page.tab.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#choose-files")
    with page.tab.expect_file_chooser() as opened:
        keys.press("Enter")
    opened.value.set_files(copied(DIGITS, folder))
    page.facts()
    tab_to("#target")
    keys.press("ArrowDown")
    tab_to("[name=channels-last]")
    keys.press("Space")
    tab_to("#convert")
    keys.press("Enter")
    assert "digits.tflite" in page.result()
    tab_to("#result a[download$=tflite]")
    with page.tab.expect_download() as started:
        keys.press("Enter")
    assert "--channels-last" in page.text("command")
    assert filecmp.cmp(started.value.path(), page.run_command(folder) / "digits.tflite", shallow=False)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_narrow_window(scheme, page, folder):
    page.tab.set_viewport_size({"width": 320, "height": 640})
    page.tab.emulate_media(color_scheme=scheme)
    model = parse(SHORTLIST.replace("logits", "a_long_name_" * 8))
    page.choose(save(model, folder, f"{'model_' * 12}.onnx"))
    for target in ("onnx", "ncnn"):
        page.convert(target)
        page.tab.evaluate("document.querySelector('details').open = true")
        edges = "[...document.querySelectorAll('main *')].map(each => each.getBoundingClientRect().right)"
        assert page.tab.evaluate(f"Math.max(document.documentElement.scrollWidth, ...{edges})") <= 320
    page.photograph(f"narrow-{scheme}")


def products(folder, layers, size, filled=True):
    """A chain of square matrices, each in a data file of its own."""
    steps = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Relu(p{i})" for i in range(layers))
    model = parse(f"(float[1, {size}] x0) => (float[1, {size}] x{layers}) {{ {steps} }}")
    for i in range(layers):
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[size, size], data_type=onnx.TensorProto.FLOAT)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=f"w{i}.bin")
        with open(folder / f"w{i}.bin", "wb") as file:
            if filled:
                (np.random.default_rng(i).standard_normal((size, size), np.float32) / size**0.5).tofile(file)
            file.truncate(4 * size * size)
    (folder / "large.onnx").write_bytes(model.SerializeToString())
    return sorted(folder.iterdir())


WATCH = """() => {
    window.seen = new Set();
    const stage = document.querySelector("#stage");
    new MutationObserver(() => seen.add(stage.textContent)).observe(stage, {childList: true});
}"""


@pytest.fixture(scope="module")
def gigabyte(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gigabyte")
    parts = products(tmp_path_factory.mktemp("parts"), 16, 4096)
    harness.nnferry("convert", parts[0], "-o", folder / "large.onnx")
    shutil.rmtree(parts[0].parent)
    assert (folder / "large.onnx").stat().st_size > 1 << 30
    yield folder / "large.onnx"
    shutil.rmtree(folder)


@phone_targets
def test_a_gigabyte(target, gigabyte, page, tmp_path):
    assert "268.4 M parameters" in page.choose(gigabyte)
    page.tab.evaluate(WATCH)
    assert page.convert(target).startswith("Converted")
    assert len([stage for stage in page.tab.evaluate("[...seen]") if stage.startswith("Writing, ")]) > 1
    (page.download_all if target == "ncnn" else page.download_each)(tmp_path / "downloaded")
    expected = page.run_command(gigabyte.parent)
    names = [path.name for path in expected.iterdir()]
    assert filecmp.cmpfiles(expected, tmp_path / "downloaded", names, shallow=False) == (names, [], [])
    for each in (expected, tmp_path):
        shutil.rmtree(each)


def test_the_page_answers_and_stops_while_it_converts(gigabyte, page):
    page.choose(gigabyte)
    page.set("Weights", "int8")
    page.tab.click("#convert")
    page.tab.wait_for_selector("#progress[value]")
    page.photograph("working")
    page.tab.click("#stop")
    assert page.tab.is_hidden("#working") and not page.text("result")
    page.tab.click("#convert")
    page.set("Format", "tflite")
    assert page.tab.is_hidden("#working") and "the options changed" in page.text("result")
    page.choose(DIGITS)
    assert page.convert().startswith("Converted")


@pytest.mark.parametrize(("layers", "size"), [(1, 24_000), (5, 16_000)], ids=["one file", "in all"])
def test_what_the_browser_cannot_hold(layers, size, page, folder):
    assert "more than the browser can hold" in page.choose(*products(folder, layers, size, filled=False))
    assert "more than the browser can hold" in page.convert()
    assert not page.tab.locator("#result a").count()
    page.choose(DIGITS)
    assert page.convert().startswith("Converted")
