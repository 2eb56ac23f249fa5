"""Exports and traces benchmark models with upstream, once, into the cache.

Upstream is imported only on a cache miss, because that takes seconds and a gigabyte.
"""

import json
import math
import shutil
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness import CACHE, progress

# The real models among `networks.NETWORKS`.
MODELS = (
    "resnet18",
    "mobilenet_v2",
    "minilm_l6",
    "distilgpt2",
    "whisper_tiny_encoder",
    "smollm2_135m",
)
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
        count = len(list(self.folder.glob("input_*.npy")))
        return [self.folder / f"input_{index}.npy" for index in range(count)]


def exported(name: str) -> Exported:
    """The undelegated program of `networks.NETWORKS[name]`, and what it was made from."""
    folder = CACHE / f"executorch-{version('executorch')}" / name
    if not _holds_inputs(Exported(folder).record):
        progress(f"exporting {name}")
        # Renamed at the end, so that an interrupted export is not taken for a finished one.
        partial = folder.with_name(f"{name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        _export(name, Exported(partial))
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    return Exported(folder)


def delegated(model: Exported) -> Path:
    """The same graph as a program that is delegated to XNNPACK."""
    program = model.folder / "xnnpack.pte"
    if not (program.exists() and model.delegated_record.exists()):
        progress(f"delegating {model.folder.name}")
        partial = program.with_suffix(".partial")
        _delegate(model, partial)
        partial.rename(program)
    return program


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
    record.save(str(path))


def _export(name: str, target: Exported) -> None:
    import numpy as np
    import torch
    from executorch.exir import to_edge
    from networks import NETWORKS

    torch.manual_seed(0)
    module, inputs = NETWORKS[name]()
    for index, tensor in enumerate(inputs):
        np.save(target.folder / f"input_{index}.npy", tensor.numpy())
    program = torch.export.export(module.eval(), inputs)
    torch.export.save(program, target.graph)
    with torch.no_grad():
        np.save(target.expected, module(*inputs).numpy())
    lowered = to_edge(program, generate_etrecord=True).to_executorch()
    with target.program.open("wb") as file:
        lowered.write_to_file(file)
    _save_record(lowered, target, target.record)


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
    partial_record = target.with_suffix(".record.partial")
    _save_record(lowered, model, partial_record)
    partial_record.rename(model.delegated_record)


def _trace(model: Exported, path: Path, runs: int, trace: Path, value_bytes: int = 0) -> None:
    from executorch.runtime import Runtime

    inputs = _input_tensors(model)
    program = Runtime.get().load_program(path, enable_etdump=True, debug_buffer_size=value_bytes)
    method = program.load_method("forward")
    for _ in range(runs):
        method.execute(inputs)
    # The binding wants a path for the debug buffer, but writes none when no values are logged.
    program.write_etdump_result_to_file(str(trace), str(trace.with_suffix(".bin")))
