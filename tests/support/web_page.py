"""Drives the page that `make web` builds, in Chromium, as a user would."""

import contextlib
import functools
import http.server
import shlex
import shutil
import threading
import zipfile

from playwright.sync_api import sync_playwright

import harness

FOLDER = harness.BUILD / "web"
PICTURES = harness.BUILD / "screenshots"
OFFLINE = (
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
PATIENCE = 120_000  # ms


class Files(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "no-store")  # The cache would hide a second request.
        super().end_headers()

    def log_message(self, *_):
        self.server.requests.append(self.path)


@contextlib.contextmanager
def serving():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=FOLDER)) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def browser(profile):
    """With a profile on disk, as users have. A private window keeps large results in memory, and has little room."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(profile, executable_path=program, args=OFFLINE)
        context.set_default_timeout(PATIENCE)
        with context:
            yield context


class Page:
    """`problems` gathers what no use of the page may cause: an error, a dialog, or a request after it has loaded."""

    def __init__(self, context, server):
        self.tab, self.server, self.problems = context.new_page(), server, []
        self.tab.on("filechooser", lambda _: None)  # A listener that comes later may miss the first one.
        self.tab.on("pageerror", self.problems.append)
        self.tab.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        self.tab.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        self.tab.goto(f"http://127.0.0.1:{server.server_port}/")
        self.tab.wait_for_selector("main")
        self.tab.on("request", lambda asked: asked.url.startswith("blob:") or self.problems.append(asked.url))
        server.requests.clear()

    def close(self):
        self.tab.close()
        assert self.problems + self.server.requests == []

    def text(self, part):
        return self.tab.inner_text(f"#{part}")

    def facts(self):
        self.tab.wait_for_selector("#facts:not([aria-busy]) :is(table, .bad)")
        return self.text("facts")

    def choose(self, *paths):
        """Files, or one folder. Returns what the page says of the model."""
        with self.tab.expect_file_chooser() as opened:
            self.tab.click("#choose-folder" if paths[0].is_dir() else "#choose-files")
        self.tab.evaluate("document.querySelector('#facts').replaceChildren()")
        opened.value.set_files(paths[0] if paths[0].is_dir() else paths)
        return self.facts()

    def drop(self, *paths):
        session = self.tab.context.new_cdp_session(self.tab)
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})
        return self.facts()

    def set(self, label, value):
        field = self.tab.locator("#form label", has_text=label).locator("input, select")
        if value is True:
            field.check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
            field.blur()

    def result(self):
        self.tab.wait_for_selector("#result h3")
        return self.text("result")

    def convert(self, target=None):
        if target:
            self.set("Format", target)
        self.tab.click("#convert")
        return self.result()

    def download(self, control, folder):
        with self.tab.expect_download() as started:
            control.click()
        started.value.save_as(path := folder / started.value.suggested_filename)
        started.value.delete()
        return path

    def download_each(self, folder):
        """Returns the report, which it puts beside the folder."""
        paths = [self.download(link, folder) for link in self.tab.locator("#result a").all()]
        [report] = (path for path in paths if path.name.endswith(".report.html"))
        return report.rename(folder.parent / report.name)

    def download_all(self, folder):
        """Unpacks the archive into the folder, and does the same with the report."""
        with zipfile.ZipFile(self.download(self.tab.get_by_text("Download all"), folder.parent)) as archive:
            archive.extractall(folder)
        [report] = folder.glob("*.report.html")
        return report.rename(folder.parent / report.name)

    def run_command(self, folder):
        """Runs the command that the page shows, in the user's folder. Returns the outputs' folder, less the report."""
        name, *words = shlex.split(self.tab.text_content("#command"))
        assert name == "nnferry"
        harness.nnferry(*words, cwd=folder)
        [report] = (folder / "converted").glob("*.report.html")
        report.unlink()
        return folder / "converted"

    def photograph(self, name):
        self.tab.screenshot(path=PICTURES / f"{name}.png", full_page=True)
