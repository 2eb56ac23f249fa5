"""Every command in every format, on a folder that holds one build."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, IS_WINDOWS, environment_with

PLAIN = ("table", "json")
TABULAR = (*PLAIN, "csv", "tsv")


@dataclass
class Outcome:
    arguments: list[str]
    format: str
    status: int
    stdout: bytes
    stderr: bytes
    written: dict[str, bytes]  # By the path within the output folder.


def _commands(folder, other, out):
    program, record, trace = (folder / name for name in ("model.pte", "model.etrecord", "run.etdp"))
    inputs = ["--inputs", folder / "io" / "0"] if (folder / "io").exists() else []
    for file in sorted([*folder.glob("model.*"), trace]):
        yield PLAIN, ["show", file]
    yield PLAIN, ["show", program, record, "--memory"]
    yield PLAIN, ["show", program, record, "--instruction", 0]
    for grouping in "event", "op", "module", "backend", "line":
        yield TABULAR, ["inspect", folder, "--by", grouping]
    yield (
        TABULAR,
        ["inspect", folder, "--events", "--outputs", "--tsv_path", out / "événements.tsv"],
    )
    yield TABULAR, ["inspect", trace]
    for grouping in "kind", "module", "tensor", "method":
        yield TABULAR, ["size", folder, "--by", grouping]
    yield TABULAR, ["verify", folder]
    yield TABULAR, ["plan", folder, "-o", out / "plus petit.pte"]
    yield TABULAR, ["doctor", folder]
    yield TABULAR, ["compare", folder, *inputs, "--all", "--reduce", out / "réduit.bpte"]
    yield (
        (*TABULAR, "markdown"),
        ["diff", other, folder, "--max-arena", "1", "--max-latency", "1ns"],
    )
    yield (*TABULAR, "markdown"), ["diff", folder, other]
    yield PLAIN, ["report", folder, *inputs, "-o", out / "отчёт 1.html"]
    if not IS_WINDOWS:  # Wine lets no test choose the temporary folder.
        yield PLAIN, ["view", folder, "--no-browser"]
    for target, name in {"perfetto": "pftrace", "chrome": "json", "dot": "dot"}.items():
        yield PLAIN, ["export", folder, "--to", target, "-o", out / f"图 1.{name}"]
    yield PLAIN, ["export", folder, "--to", "model-explorer", "-o", out / "图 2.json"]
    tracing = ["--trace", out / "é 1.etdp", "--values", out / "é 1.bin"]
    yield PLAIN, ["run", folder, *inputs, *tracing, "--output-dir", out / "résultats 1"]
    if inputs:
        yield PLAIN, ["bundle", program, *inputs, "-o", out / "é 1.bpte"]
    outputs = [
        "-o",
        out / "é 1.pte",
        "--record",
        out / "é 1.etrecord",
        "--weights",
        out / "é 1.ptd",
    ]
    for source in record, *folder.glob("model.pt2"):
        yield PLAIN, ["compile", source, *outputs]
        yield PLAIN, ["compile", source, "--dump-after", "schedule"]


def outcome_of(arguments, format_name, out):
    words = [*map(str, arguments), "--format", format_name]
    result = subprocess.run(
        [BUILD / "etlens", *words], capture_output=True, env=environment_with({"TMPDIR": str(out)})
    )
    written = {}
    for path in filter(Path.is_file, list(out.rglob("*"))):
        written[str(path.relative_to(out))] = path.read_bytes()
        path.unlink()
    return Outcome(words, format_name, result.returncode, result.stdout, result.stderr, written)


def run_every_command(folder, other, out):
    """`other` is the build that diff takes as well, and `out` an empty folder to write into."""
    out.mkdir(exist_ok=True)
    return [
        outcome_of(arguments, format_name, out)
        for formats, arguments in _commands(folder, other, out)
        for format_name in formats
    ]
