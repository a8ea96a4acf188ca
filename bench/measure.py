"""What the benchmarks share: the cost of a command, and a table that ends with geometric means."""

import argparse
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import harness
import zoo
from nnferry.runtimes import Run, ncnn

NCNN_OPTIONS = {"num_threads": 1} | {
    f"use_{name}": False for name in ("fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage")
}


@dataclass
class Cost:
    seconds: float
    megabytes: float


def cost(command: Sequence[object], folder: Path, rounds: int = 7) -> Cost:
    """The best time of several runs in an emptied folder, and the peak of one more, under GNU time."""
    words, best = [str(word) for word in command], float("inf")
    for _ in range(rounds):
        for old in folder.iterdir():
            old.unlink()
        start = time.perf_counter()
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        best = min(best, time.perf_counter() - start)
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], cwd=folder, check=True, capture_output=True)
    return Cost(best, int(done.stderr.split()[-1]) / 1024)


def load_for_timing(path: Path, target: str) -> Run:
    """Each runtime gets one thread, and float32."""
    return ncnn.load(path, NCNN_OPTIONS) if target == "ncnn" else harness.load(path, target)


def best_seconds(calls: Sequence[Callable[[], object]], rounds: int = 7, budget: float = 3.0) -> list[float]:
    """They take turns, so that a busy moment of the machine meets all, and go on for as long as the budget lasts."""
    best, end = [float("inf")] * len(calls), time.perf_counter() + budget
    while (rounds := rounds - 1) >= 0 or time.perf_counter() < end:
        best = [min(old, timeit.timeit(call, number=1)) for old, call in zip(best, calls)]
    return best


def scratch() -> "tempfile.TemporaryDirectory[str]":
    """On the same disk as the zoo, so that a copy and a conversion meet the same file system."""
    return tempfile.TemporaryDirectory(dir=harness.BUILD)


def print_table(names: Iterable[str], measure: Callable[[str], Mapping[str, float]]) -> None:
    """A name for which there are no figures is left out."""
    rows: list[Mapping[str, float]] = []

    def show(name: str, row: Mapping[str, float]) -> None:
        figures = (
            f"{key} {value:.{0 if value >= 100 or isinstance(value, int) else 2}f}" for key, value in row.items()
        )
        print(f"{name:30}", *(f"{figure:20}" for figure in figures), flush=True)

    for name in names:
        if row := measure(name):
            rows.append(row)
            show(name, row)
    keys = dict.fromkeys(key for row in rows for key in row)
    show(
        f"geometric mean of {len(rows)}",
        {key: statistics.geometric_mean(row[key] for row in rows if key in row) for key in keys},
    )


def zoo_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", type=zoo.names, default="*", metavar="GLOB", dest="names", help="which zoo models")
    return parser
