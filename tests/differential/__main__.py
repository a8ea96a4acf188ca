"""Tries many seeds, each batch in a process of its own. Exits with 1 if there was a mismatch."""

import argparse
import logging
import sys
import warnings
from collections import Counter

import onnxruntime as ort
import torch

from . import trial
from .comparing import FILES, caught, forked

BATCH = 10


def run_batch(source, seeds, targets):
    results = forked(lambda: [trial(source, seed, targets, caught) for seed in seeds], limit=300)
    if isinstance(results, Exception):  # A runtime crashed: again, with a process for each step.
        return [trial(source, seed, targets, forked) for seed in seeds]
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the next has the next")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--source", choices=["torch", "onnx"], default="torch")
    parser.add_argument("--to", default=",".join(FILES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    ort.set_default_logger_severity(4)
    torch.set_num_threads(1)
    trial(options.source, 0, [], caught)  # The first export imports much; do that before forking.
    tally, end = Counter(), options.seed + options.count
    for first in range(options.seed, end, BATCH):
        for outcomes, lines in run_batch(options.source, range(first, min(first + BATCH, end)), options.to.split(",")):
            tally.update(outcomes)
            print(*(f"{line}\n" for line in lines), sep="", end="", flush=True)
    print(", ".join(f"{count} {word}" for word, count in tally.most_common()))
    return int(any(word.isupper() for word in tally))


if __name__ == "__main__":
    sys.exit(main())
