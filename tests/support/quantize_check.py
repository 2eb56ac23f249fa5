"""Quantizes a PyTorch module, and measures the program on the stock runtime against eager."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from compile_check import run_on_etlens, run_on_upstream, saved
from harness import etlens, etlens_json
from torch.utils._pytree import tree_leaves

SAMPLES = 24
UNSEEN = 8


def snr_db(expected, found):
    """Over all calls, of the worst output. Each call is a list of arrays."""
    ratios = []
    for wanted, given in zip(zip(*expected, strict=True), zip(*found, strict=True), strict=True):
        pairs = [(np.float64(a), np.float64(b)) for a, b in zip(wanted, given, strict=True)]
        noise = sum(np.square(a - b).sum() for a, b in pairs)
        ratios.append(noise / sum(np.square(a).sum() for a, _ in pairs))
    return -10 * np.log10(max(*ratios, 1e-20))


def write_samples(folder, calls):
    for number, inputs in enumerate(calls):
        (folder / f"{number:03}").mkdir(parents=True)
        for index, value in enumerate(inputs):
            array = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
            np.save(folder / f"{number:03}" / f"input_{index}.npy", array)
    return folder


@dataclass
class Quantized:
    program: Path
    report: dict
    snr_db: float  # On the stock runtime, on inputs that the quantizer did not see.

    @property
    def layers(self):
        return self.report["quantization"]["layers"]

    @property
    def schemes(self):
        return {layer["name"]: layer["scheme"] for layer in self.layers}

    @property
    def size(self):
        return self.program.stat().st_size

    def filters(self):
        """The type of each weight that XNNPACK packs."""
        shown = etlens("show", self.program).stdout
        return re.findall(r"(?:Connected|Convolution)\(v\d+, const (\w+)", shown)

    def node_counts(self):
        calls = etlens_json("show", self.program)["methods"][0]["instructions"]
        return Counter(node["kind"] for call in calls for node in call.get("nodes", []))


class Subject:
    """An exported module with its samples. `make_inputs()` gives one call's, at random. The unseen
    calls are one sequence, so a module may have state."""

    def __init__(self, folder, module, make_inputs, dynamic_shapes=None):
        self.folder, self.count = folder, 0
        self.source = saved(folder, module.eval(), *make_inputs(), dynamic_shapes=dynamic_shapes)
        self.samples = write_samples(folder / "samples", [make_inputs() for _ in range(SAMPLES)])
        self.unseen = [make_inputs() for _ in range(UNSEEN)]
        with torch.no_grad():
            outputs = [tree_leaves(module(*inputs)) for inputs in self.unseen]
        self.expected = [[each.float().numpy() for each in call] for call in outputs]

    def arguments(self, *flags, calibrated=True):
        self.count += 1
        program = self.folder / f"{self.count}.pte"
        files = "-o", program, "--record", program.with_suffix(".etrecord")
        samples = ("--calibrate", self.samples) if calibrated else ()
        return program, ("compile", self.source, "--target", "xnnpack", *files, *samples, *flags)

    def quantized(self, scheme, *flags, calibrated=True):
        """Also requires that `etlens run` is as near to eager as the stock runtime is."""
        program, arguments = self.arguments("--quantize", scheme, *flags, calibrated=calibrated)
        report = etlens_json(*arguments)
        stock, ours = (
            snr_db(self.expected, list(run(program, self.unseen)))
            for run in (run_on_upstream, run_on_etlens)
        )
        assert abs(min(stock, 50) - min(ours, 50)) < 1.5
        return Quantized(program, report, stock)

    def require_no_false_alarm(self, quantized):
        record = quantized.program.with_suffix(".etrecord")
        for float_model in ((), (self.source,)):
            etlens(
                "compare", quantized.program, record, *float_model, "--inputs", self.folder / "0"
            )
