"""Exports and traces benchmark models with upstream, once, into the cache.

Upstream is imported only on a cache miss, because that takes seconds and a gigabyte.
"""

import json
import math
import shutil
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness import BENCH, CACHE, Command, output_of, progress

# The real models among `networks.NETWORKS`.
MODELS = (
    "resnet18",
    "mobilenet_v2",
    "minilm_l6",
    "distilgpt2",
    "whisper_tiny_encoder",
    "smollm2_135m",
)
DYNAMIC_SUFFIX = "_dynamic"
MOST_TOKENS = 256
FEED_FORWARD_WIDTH = 768
WIDEST_ELEMENT_BYTES = 8
VALUE_ALIGNMENT_BYTES = 64


@dataclass(frozen=True)
class Exported:
    folder: Path

    @property
    def program(self) -> Path:
        return self.folder / "model.pte"

    @property
    def record(self) -> Path:
        return self.folder / "model.etrecord"

    @property
    def delegated_program(self) -> Path:
        """Exists once `delegated` or `lowering_seconds` has run."""
        return self.folder / "xnnpack.pte"

    @property
    def delegated_record(self) -> Path:
        """Exists once `delegated` has run."""
        return self.folder / "xnnpack.etrecord"

    @property
    def graph(self) -> Path:
        return self.folder / "model.pt2"

    @property
    def expected(self) -> Path:
        """PyTorch's output."""
        return self.folder / "expected.npy"

    @property
    def inputs(self) -> list[Path]:
        return arrays_in(self.folder, "input")


@dataclass(frozen=True)
class WithRealInputs(Exported):
    """The graph's example inputs are its first sample."""

    @property
    def samples(self) -> Path:
        """A folder of call folders, to calibrate on."""
        return self.folder / "samples"

    @property
    def unseen(self) -> Path:
        """A folder of other call folders, with PyTorch's outputs."""
        return self.folder / "unseen"


@dataclass(frozen=True)
class Quantized:
    program: Path
    cpu_seconds: float


def arrays_in(call: Path, kind: str) -> list[Path]:
    """A call folder's files of one kind, "input" or "output", in order."""
    count = len(list(call.glob(f"{kind}_*.npy")))
    return [call / f"{kind}_{index}.npy" for index in range(count)]


def captured(name: str) -> Exported:
    """The graph of `networks.NETWORKS[name]`, with its inputs and output.

    After a name, `DYNAMIC_SUFFIX` leaves the second dimension of every input free.
    """
    folder = CACHE / f"executorch-{version('executorch')}" / name
    export_once(folder, lambda partial: _capture(name, Exported(partial)))
    return Exported(folder)


def with_real_inputs(name: str) -> WithRealInputs:
    """The graph of `networks.NETWORKS[name]`, with the calls of `real_inputs.REAL_INPUTS[name]`."""
    folder = CACHE / f"executorch-{version('executorch')}" / "real_inputs" / name
    export_once(folder, lambda partial: _capture_with_real_inputs(name, WithRealInputs(partial)))
    return WithRealInputs(folder)


def quantized_by_upstream(model: WithRealInputs, scheme: str, reuse: bool = True) -> Quantized:
    """`scheme` is as for `--quantize`. The ETRecord lies beside the program."""
    program = model.folder / f"upstream_{scheme}.pte"
    files: Command = [model.folder, scheme, program, program.with_suffix(".etrecord")]
    activity = f"quantizing {model.folder.name} to {scheme} with upstream"
    return made_by_script(program, [BENCH / "upstream_quantizer.py", *files], activity, reuse)


def made_by_script(program: Path, command: Command, activity: str, reuse: bool) -> Quantized:
    """The Python script writes `program`, and prints its CPU seconds last."""
    note = program.with_suffix(".seconds")
    if not (reuse and note.exists()):
        progress(activity)
        note.unlink(missing_ok=True)  # Written last, it marks the other files as whole.
        text, _ = output_of([sys.executable, *command])
        note.write_text(text.splitlines()[-1])
    return Quantized(program, float(note.read_text()))


def exported(name: str) -> Exported:
    """The graph, and upstream's undelegated program and record of it."""
    model = captured(name)
    if not _holds_inputs(model.record):
        progress(f"compiling {name} with upstream")
        _compile(model)
    return model


def delegated(model: Exported) -> Path:
    """The same graph as a program that is delegated to XNNPACK."""
    program = model.delegated_program
    if not (program.exists() and model.delegated_record.exists()):
        progress(f"delegating {model.folder.name}")
        partial = program.with_suffix(".partial")
        _delegate(model, partial)
        partial.rename(program)
    return program


def lowering_seconds(model: Exported, reuse: bool) -> float:
    """Upstream's CPU time to make `model.delegated_program`. With `reuse`, as last measured."""
    note = model.folder / "xnnpack_seconds.txt"
    if not (reuse and note.exists() and model.delegated_program.exists()):
        progress(f"lowering {model.folder.name} with upstream")
        partial = model.delegated_program.with_suffix(".partial")
        text, _ = output_of([sys.executable, BENCH / "upstream_lowering.py", model.graph, partial])
        # Cached traces were made with the program that is there.
        if model.delegated_program.exists():
            partial.unlink()
        else:
            partial.rename(model.delegated_program)
        note.write_text(text.splitlines()[-1])
    return float(note.read_text())


def converted_to_onnx(model: Exported) -> Path:
    folder = model.folder / f"onnx-{version('onnxscript')}"
    if not folder.exists():
        import torch

        progress(f"converting {model.folder.name} to ONNX")
        partial = model.folder / "onnx.partial"
        partial.mkdir(exist_ok=True)
        torch.onnx.export(torch.export.load(model.graph), f=partial / "model.onnx", verbose=False)
        partial.rename(folder)
    return folder / "model.onnx"


def delegated_for_any_length() -> Path:
    """`networks.feed_forward` on XNNPACK, with a dynamic count of rows."""
    program = CACHE / f"executorch-{version('executorch')}" / "feed_forward.pte"
    if not program.exists():
        import torch
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
        from executorch.exir import to_edge_transform_and_lower
        from networks import feed_forward

        progress("exporting feed_forward")
        module, inputs = feed_forward(FEED_FORWARD_WIDTH)
        rows = {0: torch.export.Dim("rows", max=256)}
        graph = torch.export.export(module.eval(), inputs, dynamic_shapes=(rows,))
        lowered = to_edge_transform_and_lower(graph, partitioner=[XnnpackPartitioner()])
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(".partial")
        partial.write_bytes(lowered.to_executorch().buffer)
        partial.rename(program)
    return program


def traced(model: Exported, runs: int) -> Path:
    """An ETDump of `runs` calls on upstream's runtime, with times but no values."""
    trace = model.folder / f"runs_{runs}.etdp"
    if not trace.exists():
        progress(f"tracing {runs:,} runs of {model.folder.name}")
        partial = trace.with_suffix(".partial")
        _trace(model, model.program, runs, partial)
        partial.rename(trace)
    return trace


def traced_with_values(model: Exported, program: Path, record: Path) -> Path:
    """An ETDump of one call on upstream's runtime. Its values lie beside it, in a `.bin`."""
    trace = model.folder / f"{program.stem}_values.etdp"
    if not trace.exists():
        progress(f"tracing the values of {model.folder.name}/{program.name}")
        partial = trace.with_suffix(".partial")
        _trace(model, program, 1, partial, _room_for_values(record))
        values = trace.with_suffix(".bin")
        # Upstream saves the whole buffer. The margin covers an output that ends in zeros.
        used = len(values.read_bytes().rstrip(b"\0")) + model.expected.stat().st_size
        with values.open("r+b") as file:
            file.truncate(used)
        partial.rename(trace)
    return trace


def _holds_inputs(record: Path) -> bool:
    if not record.exists():
        return False
    with zipfile.ZipFile(record) as archive:
        return "representative_inputs" in archive.namelist()


def _room_for_values(record: Path) -> int:
    """An upper bound, because upstream aborts when its debug buffer is full."""
    with zipfile.ZipFile(record) as archive:
        graph = json.loads(archive.read("edge_dialect_exported_program/forward"))
    tensors = graph["graph_module"]["graph"]["tensor_values"].values()
    elements = sum(math.prod(size["as_int"] for size in tensor["sizes"]) for tensor in tensors)
    return elements * WIDEST_ELEMENT_BYTES + VALUE_ALIGNMENT_BYTES * len(tensors)


def _input_tensors(model: Exported) -> list[Any]:
    import numpy as np
    import torch

    return [torch.from_numpy(np.load(path)) for path in model.inputs]


def _save_record(lowered: Any, model: Exported, path: Path) -> None:
    """With the inputs, on which upstream's `calculate_numeric_gap` runs the graph."""
    record = lowered.get_etrecord()
    record.update_representative_inputs(_input_tensors(model))
    partial = path.with_suffix(".record.partial")
    record.save(str(partial))
    partial.rename(path)


def export_once(folder: Path, fill: Callable[[Path], None]) -> None:
    if folder.exists():
        return
    progress(f"exporting {folder.name}")
    # Renamed at the end, so that an interrupted export is not taken for a finished one.
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    fill(partial)
    partial.rename(folder)


def _save_arrays(call: Path, kind: str, tensors: Any) -> None:
    import numpy as np

    call.mkdir(parents=True, exist_ok=True)
    for index, tensor in enumerate(tensors):
        np.save(call / f"{kind}_{index}.npy", tensor.numpy())


def _save_graph(module: Any, inputs: Any, target: Exported, shapes: Any = None) -> None:
    import numpy as np
    import torch

    _save_arrays(target.folder, "input", inputs)
    program = torch.export.export(module.eval(), inputs, dynamic_shapes=shapes)
    torch.export.save(program, target.graph)
    with torch.no_grad():
        np.save(target.expected, module(*inputs).numpy())


def _capture(name: str, target: Exported) -> None:
    import torch
    from networks import NETWORKS

    torch.manual_seed(0)
    module, inputs = NETWORKS[name.removesuffix(DYNAMIC_SUFFIX)]()
    shapes = torch.export.ShapesCollection()
    length = torch.export.Dim("length", min=2, max=MOST_TOKENS)
    if name.endswith(DYNAMIC_SUFFIX):
        for tensor in inputs:
            shapes[tensor] = {1: length}
    _save_graph(module, inputs, target, shapes or None)


def _capture_with_real_inputs(name: str, target: WithRealInputs) -> None:
    import torch
    from networks import NETWORKS
    from real_inputs import REAL_INPUTS

    module, _ = NETWORKS[name]()
    calls = REAL_INPUTS[name](module)
    _save_graph(module, calls.samples[0], target)
    for number, inputs in enumerate(calls.samples):
        _save_arrays(target.samples / f"{number:02}", "input", inputs)
    for number, inputs in enumerate(calls.unseen):
        _save_arrays(target.unseen / f"{number:02}", "input", inputs)
        with torch.no_grad():
            _save_arrays(target.unseen / f"{number:02}", "output", [module(*inputs)])


def _compile(model: Exported) -> None:
    import torch
    from executorch.exir import to_edge

    lowered = to_edge(torch.export.load(model.graph), generate_etrecord=True).to_executorch()
    with model.program.open("wb") as file:
        lowered.write_to_file(file)
    _save_record(lowered, model, model.record)


def _delegate(model: Exported, target: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    program = torch.export.load(model.graph)
    lowered = to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()], generate_etrecord=True
    ).to_executorch()
    with target.open("wb") as file:
        lowered.write_to_file(file)
    _save_record(lowered, model, model.delegated_record)


def _trace(model: Exported, path: Path, runs: int, trace: Path, value_bytes: int = 0) -> None:
    from executorch.runtime import Runtime

    inputs = _input_tensors(model)
    program = Runtime.get().load_program(path, enable_etdump=True, debug_buffer_size=value_bytes)
    method = program.load_method("forward")
    for _ in range(runs):
        method.execute(inputs)
    # The binding wants a path for the debug buffer, but writes none when no values are logged.
    program.write_etdump_result_to_file(str(trace), str(trace.with_suffix(".bin")))
