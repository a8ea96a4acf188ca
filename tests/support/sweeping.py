"""Takes many cases through several targets, and holds the refusals against the lists in `tests/sweeps/refusals`.

A verdict is a word and a detail. A word in capitals is a failure. A sweep also fails on a refusal that is not listed,
on a listed one that did not happen, and where a target has compared nothing.
"""

import argparse
import fnmatch
import functools
import multiprocessing
import signal
import tempfile
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import harness
import nnferry

LISTS = harness.ROOT / "tests/sweeps/refusals"
TARGETS = [*harness.SUFFIXES, "run"]
PATIENCE = 120  # seconds for one verdict


def commas(text):
    return text.split(",")


def parser(description, targets=TARGETS):
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("--to", type=commas, default=targets, help=f"some of {','.join(targets)}")
    made.add_argument("--only", type=commas, default=["*"], help="globs of names, with commas between them")
    made.add_argument("--update", action="store_true", help="rewrite the lists of refusals, for the cases that ran")
    return made


def matches(name, globs):
    return any(fnmatch.fnmatchcase(name, glob) for glob in globs)


def judged(check, *arguments):
    """The verdict on `check(folder, *arguments)`, which converts and compares, and may return a verdict of its own."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return check(Path(folder), *arguments) or ("ok", "")
        except harness.Refused as error:
            return "refused", str(error)
        except (harness.Fault, nnferry.InternalError) as error:
            return "FAULT", str(error)
        except AssertionError as error:
            return "WRONG", str(error)
        except Exception as error:
            return "BROKEN", f"{type(error).__name__}: {error}"


@functools.cache
def resident_bundle():
    """Keeps OpenVINO's CPU plugin in memory, which each bundle would otherwise load anew."""
    return nnferry.Model(harness.ROOT / "tests/data/version_1.nnf")


def judged_in_time(check, target, *trial):
    signal.alarm(PATIENCE)
    if target == "nnf":
        resident_bundle()
    verdict = judged(check, target, *trial)
    signal.alarm(0)
    return verdict


class Judge:
    """Calls `judged` in another process, which a runtime may crash."""

    pool = None

    def __call__(self, *arguments):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        try:
            return self.pool.submit(judged_in_time, *arguments).result()
        except BrokenExecutor:
            self.pool = None
            return "BROKEN", "the runtime crashed, or does not end"


class Ledger:
    """The verdicts of one sweep on one target. `known` holds the names that may differ, as the manual admits."""

    def __init__(self, path, known=()):
        self.path, self.known = path, known
        self.listed = set(path.read_text().splitlines()) if path.exists() else set()
        self.counts, self.refused = Counter(), {}

    def say(self, word, name, detail=""):
        print(f"{self.path.stem}: {word} {name}: {' '.join(detail.split())[:400]}", flush=True)

    def add(self, name, word, detail):
        if word == "WRONG" and name in self.known:
            word = "known"
        self.counts[word] += 1
        if word == "refused":
            self.refused[name] = detail
        if word.isupper():
            self.say(word, name, detail)

    def rewrite(self, names):
        self.listed = names
        self.path.unlink(missing_ok=True)
        if names:
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_text("".join(f"{name}\n" for name in sorted(names)))

    def passes(self, only, update):
        """Listed names that the globs in `only` leave out are neither checked nor rewritten."""
        left_out = {name for name in self.listed if not matches(name, only)}
        if update:
            self.rewrite(left_out | set(self.refused))
        unlisted, gone = set(self.refused) - self.listed, self.listed - left_out - set(self.refused)
        for name in sorted(unlisted):
            self.say("UNLISTED", name, self.refused[name])
        for name in sorted(gone):
            self.say("LISTED", name, "it is not refused; --update takes it off the list")
        print(f"{self.path.stem}: {', '.join(f'{n} {word}' for word, n in self.counts.most_common()) or 'no cases'}")
        return self.counts["ok"] > 0 and not (unlisted or gone or any(word.isupper() for word in self.counts))


def gravity(verdict):
    """Any other failure outweighs a wrong result, which may be a known one."""
    word = verdict[0]
    return word.isupper(), word not in ("WRONG", "ok")


def sweep(title, cases, check, options, known=None):
    """Returns the exit status. `cases` gives (name, trials), and `check(folder, target, *trial)` runs a trial.

    A case gets the gravest verdict of its trials. `title` names the lists, so it must tell apart the options that
    change the cases. `known` maps a target to its `Ledger.known`.
    """
    ledgers = {target: Ledger(LISTS / f"{title}.{target}.txt", (known or {}).get(target, ())) for target in options.to}
    judges = {target: Judge() for target in options.to}
    for name, trials in cases:
        for target, ledger in ledgers.items():
            ledger.add(name, *max((judges[target](check, target, *trial) for trial in trials), key=gravity))
    passed = [ledger.passes(options.only, options.update) for ledger in ledgers.values()]
    return int(not all(passed))


def title(name, parser, options):
    """`aten-dtype=int64-dynamic`: the name, and each of the sweep's own options that departs from its default."""
    own = {key: value for key, value in vars(options).items() if key not in ("to", "only", "update")}
    given = {key: value for key, value in own.items() if value != parser.get_default(key)}
    return "-".join([name, *(key if value is True else f"{key}={value}" for key, value in given.items())])
