"""Exports and traces benchmark models with upstream, once, into the cache.

Upstream is imported only on a cache miss, because that takes seconds and a gigabyte.
"""

import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from harness import CACHE, progress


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
    if not Exported(folder).expected.exists():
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
    if not program.exists():
        progress(f"delegating {model.folder.name}")
        partial = program.with_suffix(".partial")
        _delegate(model, partial)
        partial.rename(program)
    return program


def traced(model: Exported, runs: int) -> Path:
    """An ETDump of `runs` calls on upstream's runtime, with times but no values."""
    trace = model.folder / f"runs_{runs}.etdp"
    if not trace.exists():
        progress(f"tracing {runs:,} runs of {model.folder.name}")
        partial = trace.with_suffix(".partial")
        _trace(model, runs, partial)
        partial.rename(trace)
    return trace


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
    lowered.get_etrecord().save(str(target.record))


def _delegate(model: Exported, target: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    program = torch.export.load(model.graph)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    with target.open("wb") as file:
        lowered.to_executorch().write_to_file(file)


def _trace(model: Exported, runs: int, trace: Path) -> None:
    import numpy as np
    import torch
    from executorch.runtime import Runtime

    inputs = [torch.from_numpy(np.load(path)) for path in model.inputs]
    program = Runtime.get().load_program(model.program, enable_etdump=True)
    method = program.load_method("forward")
    for _ in range(runs):
        method.execute(inputs)
    # The binding wants a path for the debug buffer, but writes none when no values are logged.
    program.write_etdump_result_to_file(str(trace), str(trace.with_suffix(".bin")))
