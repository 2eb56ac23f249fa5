"""Measures `etlens compile --llm` beside upstream's `export_llm` on upstream's runtime, and
`etlens generate` beside llama.cpp, all on SmolLM2-135M."""

import argparse
import importlib
import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from arguments import repeat_count, require_build
from artifacts import Quantized
from executorch.runtime import Method
from harness import (
    BENCH,
    ETLENS,
    Command,
    format_bytes,
    format_seconds,
    output_of,
    print_table,
    progress,
)
from llm_artifacts import LanguageModel, exported_llm, made_by_export_llm
from running import THREADS
from turns import forward_on_executorch, wait_until_idle

PROMPT_TOKENS = 127
STEPS = 256

UPSTREAM = "export_llm"
BEST = "int4"
SAME_RECIPE = "export_llm's recipe"
UNCALIBRATED = "the same, no samples"
INT8 = "int8-dynamic"


@dataclass
class Rates:
    """Tokens a second. Noise only ever slows, so each is the best that was seen."""

    prefill: float = 0
    decode: float = 0

    def add(self, prefill: float, decode: float) -> None:
        self.prefill, self.decode = max(self.prefill, prefill), max(self.decode, decode)

    def cells(self) -> list[str]:
        return [f"{self.prefill:,.0f}", f"{self.decode:,.1f}"]

    def against(self, peer: "Rates") -> str:
        return (
            f"prefills {self.prefill / peer.prefill:.2f}x and "
            f"decodes {self.decode / peer.decode:.2f}x as fast"
        )


@dataclass(frozen=True)
class Compiled(Quantized):
    cache_bytes: int
    peak_bytes: int


def compiled(etlens: Path, model: LanguageModel, program: Path, *flags: str | Path) -> Compiled:
    progress(f"compiling {program.name}")
    options: Command = ["--llm", "--target", "xnnpack", "--format", "json", "-o", program]
    text, cost = output_of([etlens, "compile", model.graph, *options, *flags], cpu_time=True)
    with program.open("rb") as file:
        os.fsync(file.fileno())  # Or the kernel would write it out while the calls are timed.
    return Compiled(program, cost.seconds, json.loads(text)["llm"]["cache_bytes"], cost.peak_bytes)


def our_programs(etlens: Path, model: LanguageModel, folder: Path) -> dict[str, Compiled]:
    samples: Command = ["--calibrate", model.samples]
    recipe = folder / "recipe.json"
    flags: Command = ["--quantize", "int4", "--save-recipe", recipe]
    best = compiled(etlens, model, folder / "int4.pte", *flags, *samples)
    layers = json.loads(recipe.read_text())["layers"]
    linear = {name: "int4" for name in layers if "embed_tokens" not in name}
    recipe.write_text(json.dumps({"version": 1, "scheme": "int4", "layers": linear}))
    return {
        BEST: best,
        SAME_RECIPE: compiled(etlens, model, folder / "same.pte", "--recipe", recipe, *samples),
        UNCALIBRATED: compiled(etlens, model, folder / "plain.pte", "--recipe", recipe),
        INT8: compiled(etlens, model, folder / "int8.pte", "--quantize", INT8, *samples),
    }


def logits_after(method: Method, tokens: list[int], start: int) -> torch.Tensor:
    takes_all = method.metadata.input_tensor_meta(1).sizes()[0] > 1
    positions = torch.arange(start, start + (len(tokens) if takes_all else 1))
    return method.execute([torch.tensor([tokens]), positions])[0].flatten()


def accuracy_cells(method: Method, model: LanguageModel) -> list[str]:
    tokens = np.load(model.unseen_tokens).tolist()
    rows = [logits_after(method, [token], start) for start, token in enumerate(tokens)]
    actual = torch.stack(rows).log_softmax(-1)
    expected = torch.from_numpy(np.load(model.unseen_logits)).log_softmax(-1)
    kl = (expected.exp() * (expected - actual)).sum(-1).mean()
    return [f"{kl:.4f}", f"{(actual.argmax(-1) == expected.argmax(-1)).float().mean():.0%}"]


def time_on_stock(method: Method, prompt: list[int], rates: Rates) -> None:
    wait_until_idle()
    for _ in range(3):
        start = time.perf_counter()
        token = int(logits_after(method, prompt, 0).numpy().argmax())
        middle = time.perf_counter()
        rates.add(len(prompt) / (middle - start), 0)
    for position in range(len(prompt), len(prompt) + STEPS):
        token = int(logits_after(method, [token], position).numpy().argmax())
    rates.add(0, STEPS / (time.perf_counter() - middle))


def report_on_stock(
    programs: dict[str, Quantized],
    model: LanguageModel,
    prompt: list[int],
    options: argparse.Namespace,
) -> dict[str, Rates]:
    importlib.import_module("executorch.kernels.quantized")
    importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
    torch.set_num_threads(1)  # Torch only holds the tensors.
    methods = {
        name: forward_on_executorch(made.program, options.threads)
        for name, made in programs.items()
    }
    rates = {name: Rates() for name in programs}
    for turn in range(options.turns):
        progress(f"timing on upstream's runtime, turn {turn + 1}")
        for name, method in methods.items():
            time_on_stock(method, prompt, rates[name])
    print_table(
        ["on upstream's runtime", "KL", "same top", "size", "prefill/s", "decode/s", "CPU time"],
        [
            [
                name,
                *accuracy_cells(methods[name], model),
                format_bytes(made.program.stat().st_size),
                *rates[name].cells(),
                format_seconds(made.cpu_seconds),
            ]
            for name, made in programs.items()
        ],
    )
    return rates


def report_generate(
    programs: dict[str, Quantized],
    cache_bytes: int,
    gguf: Path,
    prompt: list[int],
    options: argparse.Namespace,
) -> str:
    rates = {name: Rates() for name in programs}
    peaks, peer = {}, Rates()
    threads = str(options.threads)
    flags = ["--tokens", ",".join(map(str, prompt)), "--max-new", str(STEPS + 1), "--ignore-eos"]
    flags += ["--repeat", "1", "--threads", threads, "--format", "json"]
    for turn in range(options.turns):
        progress(f"timing generate, turn {turn + 1}")
        for name, made in programs.items():
            text, cost = output_of([options.etlens, "generate", made.program, *flags])
            result, peaks[name] = json.loads(text), cost.peak_bytes
            rates[name].add(result["prefill_per_s"], result["decode_per_s"])
        numbers = [threads, *map(str, [STEPS, *prompt])]
        text, _ = output_of([sys.executable, BENCH / "llama_cpp_peer.py", gguf, *numbers])
        peer.add(*map(float, text.split()[-2:]))

    def row(name: str) -> list[str]:
        budget = int(1.5 * programs[name].program.stat().st_size) + cache_bytes
        return [name, *rates[name].cells(), format_bytes(peaks[name]), format_bytes(budget)]

    print_table(
        ["etlens generate", "prefill/s", "decode/s", "peak memory", "budget"],
        [*map(row, programs), ["llama.cpp's Q4_0", *peer.cells(), "-", "-"]],
    )
    return f"`etlens generate` at {BEST} {rates[BEST].against(peer)} as llama.cpp's Q4_0"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remake", action="store_true", help="run and time export_llm anew")
    parser.add_argument("--turns", type=repeat_count, default=3)
    parser.add_argument("--threads", type=repeat_count, default=THREADS)
    parser.add_argument("--etlens", type=Path, default=ETLENS, help="another build to measure")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    require_build(options.etlens)
    model = exported_llm()
    upstream = made_by_export_llm(model, reuse=not options.remake)
    prompt = np.load(model.unseen_tokens)[:PROMPT_TOKENS].tolist()
    with tempfile.TemporaryDirectory() as scratch:
        ours = our_programs(options.etlens, model, Path(scratch))
        rates = report_on_stock({UPSTREAM: upstream, **ours}, model, prompt, options)
        generated = {BEST: ours[BEST], SAME_RECIPE: ours[SAME_RECIPE], UPSTREAM: upstream}
        gguf = model.folder / "q4_0.gguf"
        print(report_generate(generated, ours[BEST].cache_bytes, gguf, prompt, options))

    peak = max(each.peak_bytes for each in ours.values())
    print(f"Compiling takes at most {peak / model.graph.stat().st_size:.2f}x the export in memory")
    with_samples, without = (
        upstream.cpu_seconds / ours[name].cpu_seconds for name in (SAME_RECIPE, UNCALIBRATED)
    )
    print(f"It takes {with_samples:.1f}x less CPU time with samples, {without:.0f}x less without")
    for name in BEST, SAME_RECIPE:
        print(f"With {name}, the program {rates[name].against(rates[UPSTREAM])} as export_llm's")


if __name__ == "__main__":
    main()
