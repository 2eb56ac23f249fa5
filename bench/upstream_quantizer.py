"""Usage: upstream_quantizer.py FOLDER SCHEME OUTPUT.pte OUTPUT.etrecord

Quantizes and lowers the model of `artifacts.with_real_inputs` in FOLDER, and prints the CPU
seconds. They leave out the imports, and reading and writing the files.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from artifacts import WithRealInputs, arrays_in
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import to_edge_transform_and_lower
from networks import NETWORKS
from torch import Tensor, nn
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from upstream_lowering import cpu_seconds

GROUP_SIZE = 32


def by_pt2e(module: nn.Module, calls: list[tuple[Tensor, ...]], is_dynamic: bool) -> nn.Module:
    config = xnnpack_quantizer.get_symmetric_quantization_config(True, is_dynamic=is_dynamic)
    observed = prepare_pt2e(module, xnnpack_quantizer.XNNPACKQuantizer().set_global(config))
    with torch.no_grad():
        # Dynamic quantization observes only the weights, for which one call is enough.
        for call in calls[:1] if is_dynamic else calls:
            observed(*call)
    return convert_pt2e(observed)


def main() -> None:
    folder, scheme, program_path, record_path = sys.argv[1:]
    torch.set_num_threads(1)  # Idle threads spin, which would count as work.
    model = WithRealInputs(Path(folder))
    calls = [
        tuple(torch.from_numpy(np.load(path)) for path in arrays_in(call, "input"))
        for call in sorted(model.samples.iterdir())
    ]
    if scheme == "int4":
        module = NETWORKS[model.folder.name]()[0].eval()  # `quantize_` takes no exported graph.
        start = cpu_seconds()
        quantize_(module, Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(GROUP_SIZE)))
    else:
        module = torch.export.load(model.graph).module()
        start = cpu_seconds()
        module = by_pt2e(module, calls, is_dynamic=scheme == "int8-dynamic")
    lowered = to_edge_transform_and_lower(
        torch.export.export(module, calls[0]),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    ).to_executorch()
    seconds = cpu_seconds() - start

    with open(program_path, "wb") as file:
        lowered.write_to_file(file)
    lowered.get_etrecord().save(record_path)
    print(seconds)


if __name__ == "__main__":
    main()
