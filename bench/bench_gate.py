"""Counts the wrong verdicts of a 5% latency gate, while other work comes and goes on the machine.

`etlens diff --on` takes turns. Its peer is the usual way: trace one build, then the other, and
compare their medians. Both run on ExecuTorch's own runtime.
"""

import argparse
import contextlib
import json
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from arguments import repeat_count, require_build
from harness import ETLENS, print_table, progress
from torch import nn

GATE = "+5%"
OLD_LAYERS, NEW_LAYERS = 20, 22
TRACED_CALLS = 200
ON = ["--on", "executorch", "--threads", "1"]
VERDICTS = ["passed", "failed", "not judged"]  # By exit status.


def build(folder: Path, layers: int) -> Path:
    """The layers are alike, so two more take a tenth longer."""
    torch.manual_seed(0)
    blocks = ((nn.Conv2d(32, 32, 3, padding=1), nn.ReLU()) for _ in range(layers))
    model = nn.Sequential(*(layer for block in blocks for layer in block)).eval()
    folder.mkdir()
    source = folder.with_suffix(".pt2")
    torch.export.save(torch.export.export(model, (torch.randn(1, 32, 24, 24),)), source)
    etlens("compile", source, "--target", "xnnpack", "-o", folder / "model.pte")
    return folder


def etlens(*arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    return subprocess.run([ETLENS, *arguments], capture_output=True, text=True, check=check)


def disturb(seed: int) -> None:
    """Bursts of up to two seconds, which take a core and empty the caches."""
    generator, memory = random.Random(seed), np.zeros(1 << 23)
    while True:
        end = time.monotonic() + 2 * generator.random()
        while time.monotonic() < end:
            memory += 1
        time.sleep(2 * generator.random())


@contextlib.contextmanager
def noisy_machine() -> Iterator[None]:
    with multiprocessing.Pool() as pool:
        pool.map_async(disturb, range(multiprocessing.cpu_count()), chunksize=1)
        yield


def in_turns(old: Path, new: Path, ratios: list[float]) -> str:
    result = etlens("diff", old, new, *ON, "--max-latency", GATE, "--format", "json", check=False)
    ratios.append(json.loads(result.stdout)["methods"][0]["latency"]["turns"]["ratio"])
    return VERDICTS[result.returncode]


def one_after_the_other(old: Path, new: Path) -> str:
    for folder in old, new:
        etlens("run", folder, *ON, "--repeat", str(TRACED_CALLS), "--trace", folder / "run.etdp")
    return VERDICTS[etlens("diff", old, new, "--max-latency", GATE, check=False).returncode]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=repeat_count, default=20)
    trials = parser.parse_args().trials
    require_build()
    right = {"the same build": "passed", "10% more layers": "failed"}
    counts = {(way, case): Counter[str]() for way in ("turns", "traces") for case in right}
    ratios: dict[str, list[float]] = {case: [] for case in right}
    with tempfile.TemporaryDirectory() as name:
        old = build(Path(name) / "old", OLD_LAYERS)
        builds = build(Path(name) / "same", OLD_LAYERS), build(Path(name) / "new", NEW_LAYERS)
        with noisy_machine():
            for trial in range(trials):
                progress(f"trial {trial + 1} of {trials}")
                for case, new in zip(right, builds, strict=True):
                    counts["turns", case][in_turns(old, new, ratios[case])] += 1
                    counts["traces", case][one_after_the_other(old, new)] += 1

    rows = [
        [f"{way}, {case}", *(str(n[each]) for each in VERDICTS)]
        for (way, case), n in counts.items()
    ]
    print(f"A gate of {GATE}: each kind of wrong verdict should come at most once in 20")
    print_table(["", *VERDICTS], rows)
    for case, found in ratios.items():
        low, median, high = (
            f"{each - 1:+.1%}" for each in (min(found), statistics.median(found), max(found))
        )
        print(f"In turns, {case} measures {median}, from {low} to {high}.")
    wrong = {
        way: sum(trials - counts[way, case][right[case]] for case in right)
        for way in ("turns", "traces")
    }
    print(f"Wrong or missing verdicts of {2 * trials}, in turns against one after the other:")
    print(f"{wrong['turns']} to {wrong['traces']}")


if __name__ == "__main__":
    main()
