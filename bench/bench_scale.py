"""Runs every command on inputs of two sizes, ten times apart, and compares what they cost."""

import argparse
import os
import random
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import synthetic
from arguments import repeat_count, require_build
from artifacts import Exported, delegated, exported, traced, traced_with_values
from bench_inspect import measure_upstream
from harness import (
    BENCH,
    ETLENS,
    Command,
    Cost,
    format_bytes,
    format_seconds,
    least,
    measure,
    print_table,
    progress,
)

GROWTH = 10
EXPORTS = ("perfetto", "chrome", "model-explorer", "dot")
PEER_MODEL, PEER_RUNS = "small_transformer", 30

# Each label with its arguments. They run in order, and the later read what the earlier wrote.
Steps = dict[str, Command]


@dataclass(frozen=True)
class Build(Exported):
    @property
    def trace(self) -> Path:
        return self.folder / "run.etdp"

    @property
    def values(self) -> Path:
        return self.folder / "run.bin"

    @property
    def scratch(self) -> Path:
        """For what no later step reads."""
        (self.folder / "scratch").mkdir(exist_ok=True)
        return self.folder / "scratch"

    def compile(self, *arguments: str | Path) -> Command:
        return ["compile", *arguments, "-o", self.program, "--record", self.record]

    def run(self, *options: str | Path) -> Command:
        # One thread, because a pool that waits for work would count as CPU time.
        return ["run", self.program, "--threads", "1", *options]

    def run_with_values(self, *options: str | Path) -> Command:
        return self.run("--trace", self.trace, "--values", self.values, *options)


def program_steps(build: Build) -> Steps:
    files = build.program, build.record
    return {
        "show": ["show", build.program, "--format", "json"],
        "show --memory": ["show", build.program, "--memory"],
        "show, the record": ["show", build.record],
        "verify": ["verify", *files],
        "plan": ["plan", *files, "-o", build.scratch / "planned.pte"],
        "size": ["size", *files, "--by", "module"],
    }


def trace_steps(build: Build) -> Steps:
    files, output = (build.program, build.record, build.trace), build.scratch / "output"
    return {
        "show, the trace": ["show", build.trace],
        "inspect": ["inspect", *files, "--format", "json"],
        "inspect --by module": ["inspect", build.trace, build.record, "--by", "module"],
        "compare": ["compare", *files],
        "doctor": ["doctor", *files],
        "diff": ["diff", build.folder, build.folder],
        "report": ["report", *files, "-o", output],
        **{f"export, {to}": ["export", *files, "--to", to, "-o", output] for to in EXPORTS},
    }


def graph_steps(write: synthetic.Writer, build: Build, operators: int) -> Steps:
    source = build.scratch / "model.pt2"
    write(source, operators)
    return {
        "compile --target xnnpack": build.compile(source, "--target", "xnnpack"),
        "run, delegated": build.run(),
        "compile": build.compile(source),
        "run": build.run(),
        "run --values": build.run_with_values(),
        **program_steps(build),
        **trace_steps(build),
    }


def method_steps(build: Build, methods: int) -> Steps:
    source = build.scratch / "model.pt2"
    synthetic.transformer(source, synthetic.OPERATORS_PER_BLOCK)
    names = ["forward", *(f"method_{number}" for number in range(1, methods))]
    return {
        "compile": build.compile(*(f"{name}={source}" for name in names)),
        "run --values": build.run_with_values(),
        **program_steps(build),
        **trace_steps(build),
    }


def run_steps(build: Build, runs: int) -> Steps:
    source = build.scratch / "model.pt2"
    synthetic.transformer(source, 5 * synthetic.OPERATORS_PER_BLOCK)
    measure([ETLENS, *build.compile(source)])
    repeat = "--repeat", str(runs - 1)
    return {
        "run --on": build.run(*repeat, "--on", "executorch", "--trace", build.scratch / "on.etdp"),
        "run --values": build.run_with_values(*repeat),
        **trace_steps(build),
        "inspect --events": ["inspect", build.trace, build.record, "--events", "--format", "csv"],
    }


def write_calls(root: Path, count: int) -> list[Path]:
    folders = [root / str(call) for call in range(count)]
    generator = np.random.default_rng(0)
    for folder in folders:
        folder.mkdir(parents=True)
        x = generator.standard_normal((synthetic.ROWS, synthetic.WIDTH), np.float32)
        np.save(folder / "input_0.npy", x)
    return folders


def quantize_steps(build: Build, operators: int, calls: int) -> Steps:
    source, samples = build.scratch / "model.pt2", build.scratch / "samples"
    synthetic.transformer(source, operators)
    write_calls(samples, calls)
    options = "--target", "xnnpack", "--calibrate", str(samples), "--quantize"
    judged: Command = [build.program, source, "--inputs", samples, "--min-snr", "0"]
    return {
        **{
            f"compile --quantize {scheme}": build.compile(source, *options, scheme)
            for scheme in ("auto", "int4", "int8-dynamic", "int8")
        },
        "run": build.run("--inputs", samples / "0"),
        "compare --min-snr": ["compare", *judged],
        "compare, with the record": ["compare", build.record, *judged],
    }


def lab_steps(build: Build, traces: int) -> Steps:
    source, lab = build.scratch / "model.pt2", build.scratch / "lab"
    synthetic.transformer(source, 5 * synthetic.OPERATORS_PER_BLOCK)
    measure([ETLENS, *build.compile(source)])
    measure([ETLENS, *build.run("--repeat", "20", "--trace", build.trace)])
    for index in range(traces):
        folder = lab / f"device={index % 10}"
        folder.mkdir(parents=True, exist_ok=True)
        os.link(build.trace, folder / f"{index}.etdp")
    grouped: Command = [lab, build.record, "--group-by", "device"]
    return {
        "inspect --group-by": ["inspect", *grouped],
        "report --group-by": ["report", *grouped, "-o", build.scratch / "report.html"],
    }


def generate_steps(build: Build, texts: int) -> Steps:
    source = BENCH.parent / "tests/fixtures/llm/model.pt2"
    measure([ETLENS, *build.compile(source, "--llm", "--target", "xnnpack")])
    options = "--tokens", "1,2,3", "--threads", "1", "--repeat", str(texts - 1)
    return {"generate": ["generate", build.program, *options]}


def test_case_steps(build: Build, cases: int) -> Steps:
    source, bundle = build.scratch / "model.pt2", build.scratch / "model.bpte"
    synthetic.transformer(source, synthetic.OPERATORS_PER_BLOCK)
    measure([ETLENS, *build.compile(source)])
    folders = write_calls(build.scratch, cases)
    inputs = [word for folder in folders for word in ("--inputs", str(folder))]
    measure([ETLENS, *build.run(*inputs, "--output-dir", build.scratch)])
    for folder in folders:
        (folder / "output_0.npy").rename(folder / "expected_0.npy")
    return {
        "bundle": ["bundle", build.program, *inputs, "-o", bundle],
        "run": ["run", bundle, "--threads", "1"],
        "show": ["show", bundle],
    }


def delegated_steps(network: str, build: Build, blocks: int) -> Steps:
    model = exported(f"{network}_{blocks}")
    program = delegated(model)
    trace = traced_with_values(model, program, model.delegated_record)
    shutil.copy(program, build.program)
    shutil.copy(model.delegated_record, build.record)
    shutil.copy(trace, build.trace)
    shutil.copy(trace.with_suffix(".bin"), build.values)
    return {"run": build.run(), **program_steps(build), **trace_steps(build)}


def table_steps(build: Build, buffers: int) -> Steps:
    table, generator = build.scratch / "buffers.csv", random.Random(0)
    with table.open("w") as file:
        file.write("id,lower,upper,size\n")
        for index in range(buffers):
            upper = index + generator.randint(1, 50)
            file.write(f"{index},{index},{upper},{16 * generator.randint(1, 65_536)}\n")
    return {"plan": ["plan", table, "-o", build.scratch / "placed.csv"]}


@dataclass(frozen=True)
class Case:
    unit: str
    smaller: int
    steps: Callable[[Build, int], Steps]


CASES = {
    "transformer": Case("operators", 1_400, partial(graph_steps, synthetic.transformer)),
    "one_module": Case("operators", 1_400, partial(graph_steps, synthetic.one_module)),
    "wide": Case("operators", 1_400, partial(graph_steps, synthetic.ensemble)),
    "loop": Case("operators run", 4_000, partial(graph_steps, synthetic.loop)),
    "methods": Case("methods", 100, method_steps),
    "runs": Case("runs", 100, run_steps),
    "test_cases": Case("test cases", 300, test_case_steps),
    "delegate_calls": Case("blocks", 10, partial(delegated_steps, "normed_stack")),
    "one_delegate": Case("blocks", 20, partial(delegated_steps, "plain_stack")),
    "quantized": Case("operators", 140, lambda build, size: quantize_steps(build, size, 8)),
    "samples": Case("calls", 30, lambda build, size: quantize_steps(build, 70, size)),
    "traces": Case("traces", 100, lab_steps),
    "texts": Case("texts", 100, generate_steps),
    "table": Case("buffers", 10_000, table_steps),
}


@dataclass(frozen=True)
class Growth:
    label: str
    small: Cost
    large: Cost

    @property
    def time(self) -> float:
        return self.large.seconds / self.small.seconds

    @property
    def memory(self) -> float:
        return self.large.peak_bytes / self.small.peak_bytes

    def cells(self) -> list[str]:
        times = (format_seconds(cost.seconds) for cost in (self.small, self.large))
        peaks = (format_bytes(cost.peak_bytes) for cost in (self.small, self.large))
        return [self.label, *times, f"{self.time:.1f}x", *peaks, f"{self.memory:.1f}x"]


def print_growths(title: str, growths: list[Growth]) -> None:
    print(title)
    header = ["", "time", "of the larger", "growth", "memory", "of the larger", "growth"]
    print_table(header, [growth.cells() for growth in growths])


def measure_round(label: str, small: Command, large: Command) -> Growth:
    """Ten runs of the smaller surround one of the larger, so both meet the same machine.

    A machine's speed drifts within seconds. The least of several short runs would catch a fast
    spell that no long run fits in.
    """
    half = [small] * (GROWTH // 2)
    costs = [measure([ETLENS, *command], cpu_time=True) for command in (*half, large, *half)]
    of_large = costs.pop(len(half))
    of_small = Cost(statistics.mean(x.seconds for x in costs), least(costs).peak_bytes)
    return Growth(label, of_small, of_large)


def measure_pair(label: str, small: Command, large: Command, repeats: int) -> Growth:
    """The round with the median growth in time."""
    rounds = [measure_round(label, small, large) for _ in range(repeats)]
    return sorted(rounds, key=lambda growth: growth.time)[repeats // 2]


def measure_case(case: Case, folder: Path, repeats: int) -> Iterator[Growth]:
    builds = {size: Build(folder / str(size)) for size in (case.smaller, GROWTH * case.smaller)}
    for build in builds.values():
        build.folder.mkdir(parents=True)
    small, large = (case.steps(build, size) for size, build in builds.items())
    for label in small:
        yield measure_pair(label, small[label], large[label], repeats)


def compare_with_upstream(repeats: int) -> None:
    model = exported(PEER_MODEL)
    traces = [traced(model, runs) for runs in (PEER_RUNS, GROWTH * PEER_RUNS)]
    theirs = (measure_upstream(trace, model.record, 1) for trace in traces)
    commands: list[Command] = [["inspect", x, model.record, "--format", "json"] for x in traces]
    growths = [
        Growth("upstream's Inspector", *(Cost(x.cost.seconds, x.net_bytes) for x in theirs)),
        measure_pair("inspect", commands[0], commands[1], repeats),
    ]
    print_growths(f"{PEER_MODEL}: {PEER_RUNS} and {GROWTH * PEER_RUNS} runs", growths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repeats", type=repeat_count, default=3, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the inputs in a new folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"{', '.join(sorted(unknown))} is not one of {', '.join(CASES)}")
    require_build()

    if not arguments.cases:
        compare_with_upstream(arguments.repeats)
    ratios: dict[str, float] = {}
    for name in arguments.cases or CASES:
        progress(f"measuring {name}")
        case = CASES[name]
        with tempfile.TemporaryDirectory() as temporary:
            folder = (arguments.keep or Path(temporary)) / name
            growths = list(measure_case(case, folder, arguments.repeats))
        sizes = f"{case.smaller:,} and {GROWTH * case.smaller:,} {case.unit}"
        print_growths(f"{name}: {sizes}", growths)
        ratios |= {f"the time of {x.label} on {name}": x.time for x in growths}
        ratios |= {f"the memory of {x.label} on {name}": x.memory for x in growths}
    steepest = max(ratios, key=lambda label: ratios[label])
    print(f"Nothing should grow much more than 12x. The steepest is {steepest}:")
    print(f"{ratios[steepest]:.1f}x for ten times the input, at worst")


if __name__ == "__main__":
    main()
