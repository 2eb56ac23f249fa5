"""`etlens plan` beside OmniMalloc on tables of buffers, and beside upstream's plans on programs."""

import csv
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import omnimalloc
from artifacts import MODELS, delegated, exported
from harness import BENCH, ETLENS, format_seconds, print_table, progress

CORPUS = BENCH.parent.parent / "shared" / "corpus"
FIXTURES = BENCH.parent / "tests" / "fixtures" / "models"
HARD_CAPACITY = 1_048_576


@dataclass(frozen=True)
class Result:
    arena_bytes: int
    seconds: float


@dataclass(frozen=True)
class OurResult(Result):
    bound: int
    bytes_before: int


def run_etlens(path: Path, *options: str, repeats: int = 3) -> OurResult:
    """Times the whole process. Missing a capacity is a result, not a failure."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.run(
            [ETLENS, "plan", path, "--format", "json", *options], capture_output=True, text=True
        )
        times.append(time.perf_counter() - start)
        if process.returncode not in (0, 1):
            raise SystemExit(process.stderr)
    methods = json.loads(process.stdout)["methods"]

    def total(key: str) -> int:
        return sum(method[key] or 0 for method in methods)

    return OurResult(
        total("arena_bytes"), min(times), total("lower_bound_bytes"), total("arena_bytes_before")
    )


def run_omnimalloc(path: Path, allocator: str) -> Result:
    """Times only the allocator, with its default settings."""
    progress(f"{allocator} on {path.name}")
    with path.open(newline="") as file:
        allocations = tuple(
            omnimalloc.Allocation(
                id=index, size=int(row["size"]), start=int(row["lower"]), end=int(row["upper"])
            )
            for index, row in enumerate(csv.DictReader(file))
        )
    start = time.perf_counter()
    pool = omnimalloc.allocate(omnimalloc.Pool(id="pool", allocations=allocations), allocator)
    return Result(pool.size, time.perf_counter() - start)


def excess(arena_bytes: int, bound: int) -> float:
    return arena_bytes / bound - 1 if bound else 0


def compare_tables(paths: list[Path], allocator: str, *options: str) -> list[tuple[Result, Result]]:
    rows = []
    pairs: list[tuple[Result, Result]] = []
    for path in paths:
        ours = run_etlens(path, *options)
        theirs = run_omnimalloc(path, allocator)
        pairs.append((ours, theirs))
        row = [path.stem]
        for result in (theirs, ours):
            row += [
                f"{result.arena_bytes:,}",
                f"{excess(result.arena_bytes, ours.bound):.2%}",
                format_seconds(result.seconds),
            ]
        rows.append(row)
    print_table(
        ["Problem", allocator, "Above bound", "Time", "etlens", "Above bound", "Time"], rows
    )
    return pairs


def write_random_table(path: Path, count: int) -> Path:
    generator = random.Random(0)
    with path.open("w") as file:
        file.write("id,lower,upper,size\n")
        for index in range(count):
            lower = generator.randrange(count)
            upper = lower + generator.randint(1, 50)
            file.write(f"{index},{lower},{upper},{16 * generator.randint(1, 65_536)}\n")
    return path


def straight_line_programs() -> Iterator[Path]:
    root = CORPUS if CORPUS.exists() else FIXTURES
    for path in sorted(root.rglob("*.pte")):
        shown = subprocess.run([ETLENS, "show", path, "--format", "json"], capture_output=True)
        if shown.returncode != 0:
            progress(f"passing over {path}, which does not load")
            continue
        methods = json.loads(shown.stdout)["methods"]
        if all(step["kind"] != "jump" for method in methods for step in method["instructions"]):
            yield path


def program_row(label: str, results: list[OurResult]) -> list[str]:
    return [
        label,
        f"{max(excess(x.bytes_before, x.bound) for x in results):.2%}",
        f"{max(excess(x.arena_bytes, x.bound) for x in results):.2%}",
        format_seconds(max(x.seconds for x in results)),
    ]


def compare_programs() -> None:
    rows = []
    for name in MODELS:
        model = exported(name)
        rows.append(program_row(name, [run_etlens(model.program)]))
        rows.append(program_row(f"{name}, XNNPACK", [run_etlens(delegated(model))]))
    small = [run_etlens(path, repeats=1) for path in straight_line_programs()]
    rows.append(program_row(f"the worst of {len(small)} small programs", small))
    print_table(["Above the bound", "Upstream", "etlens", "Time"], rows)


def speed_up(pairs: list[tuple[Result, Result]]) -> str:
    ours, theirs = (sum(x.seconds for x in side) for side in zip(*pairs, strict=True))
    return f"{format_seconds(ours)} against {format_seconds(theirs)}, {theirs / ours:.1f}x as fast"


def main() -> None:
    compare_programs()
    hard = sorted(CORPUS.glob(f"planner/*.{HARD_CAPACITY}.csv"))
    large = sorted(set(CORPUS.glob("planner/*.csv")) - set(hard))
    with tempfile.TemporaryDirectory() as folder:
        large.append(write_random_table(Path(folder) / "random_200000.csv", 200_000))
        pairs = compare_tables(large, "omni")
    if not hard:
        print(f"Planning beside OmniMalloc: {speed_up(pairs)}")
        return
    options = ["--capacity", str(HARD_CAPACITY), "--time-limit", "10"]
    pairs = compare_tables(hard, "supermalloc", *options)
    ours, theirs = (
        sum(x.arena_bytes <= HARD_CAPACITY for x in side) for side in zip(*pairs, strict=True)
    )
    print(
        f"Of {len(hard)} hard problems, etlens fits {ours} and OmniMalloc {theirs}: "
        f"{speed_up(pairs)}"
    )


if __name__ == "__main__":
    main()
