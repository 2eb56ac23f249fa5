"""Programs for XNNPACK, on the AArch64 wheel's runtime under QEMU, against eager PyTorch.

XNNPACK picks other kernels, and packs weights in other ways, on each of these processors.
"""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from compile_check import sample, saved
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from harness import etlens, etlens_json
from model_zoo import Function
from quantize_check import write_samples
from torch import Tensor, nn
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.utils import unwrap_tensor_subclass

WHEEL = Path(os.environ["ETLENS_ARM_WHEEL"])
PROCESSORS = [
    "cortex-a53",  # NEON alone
    "cortex-a76",  # float16 arithmetic and int8 dot products
    "max,sme=off",  # int8 matrix products and SVE
]
LIBRARIES = ["", "_threadpool", "_kernels_optimized", "_kernels_quantized", "_backend_xnnpack"]
WIDTH = 64
VOCABULARY = 50


@dataclass(frozen=True)
class Case:
    module: nn.Module
    calls: list[tuple[Tensor, ...]]
    tolerance: float  # of the largest expected magnitude
    stored_type: str = ""  # of the delegate's filters, as `etlens size` names it
    dynamic_shapes: tuple | None = None
    scheme: str = ""  # for --quantize, with the calls as its samples


class Encoder(nn.Module):
    """A transformer's layer with a padding mask, and a head that is tied to the embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.feed_forward = nn.Sequential(
            nn.RMSNorm(WIDTH), nn.Linear(WIDTH, 96), nn.GELU(), nn.Linear(96, WIDTH)
        )
        for weight in (self.norm.weight, self.norm.bias, self.feed_forward[0].weight):
            nn.init.normal_(weight)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        x = self.embedding(tokens)
        parts = self.qkv(self.norm(x)).chunk(3, dim=-1)
        heads = (part.unflatten(-1, (4, -1)).transpose(1, 2) for part in parts)
        mixed = nn.functional.scaled_dot_product_attention(*heads, mask[:, None, None, :])
        x = x + mixed.transpose(1, 2).flatten(2)
        return nn.functional.linear(x + self.feed_forward(x), self.embedding.weight)


def encoder(module: nn.Module, tolerance: float, stored_type: str) -> Case:
    """The second sequence is padded, and the third is wholly masked."""
    calls = [
        (torch.randint(VOCABULARY, (3, n)), torch.arange(n) < torch.tensor([[n], [n // 2], [0]]))
        for n in (9, 2, 33)
    ]
    length = {1: torch.export.Dim("length", min=2, max=33)}
    return Case(module, calls, tolerance, stored_type, (length, length))


def convolutional(dtype: torch.dtype, tolerance: float) -> Case:
    module = nn.Sequential(
        nn.Conv2d(3, 12, 3, stride=2, padding=1),
        nn.BatchNorm2d(12),
        nn.ReLU(),
        nn.Conv2d(12, 12, 3, padding=1, groups=12),
        nn.ReLU6(),
        nn.MaxPool2d(2),
        nn.Conv2d(12, 20, 1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(20, 7),
    )
    calls = [(sample(2, 3, 21, 18, seed=seed).to(dtype),) for seed in range(2)]
    return Case(module.eval().to(dtype), calls, tolerance, str(dtype).removeprefix("torch."))


def static_int8() -> Case:
    case = convolutional(torch.float32, 0)
    settings = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(settings)
    observed = prepare_pt2e(torch.export.export(case.module, case.calls[0]).module(), quantizer)
    for inputs in case.calls:
        observed(*inputs)
    return Case(convert_pt2e(observed), case.calls, 2e-2, "int8")


def int4_groups() -> Case:
    module = Encoder().eval()
    quantize_(module, Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32)))
    return encoder(unwrap_tensor_subclass(module), 1e-2, "int4")


def quantized_here(case: Case, scheme: str, tolerance: float, stored_type: str) -> Case:
    return replace(case, scheme=scheme, tolerance=tolerance, stored_type=stored_type)


def activations() -> Case:
    kinds = nn.GELU, nn.Hardswish, nn.SiLU
    layers = [layer for kind in kinds for layer in (kind(), nn.Linear(WIDTH, WIDTH))]
    calls = [(sample(256, WIDTH, seed=seed),) for seed in range(3)]
    return Case(nn.Sequential(*layers).eval(), calls, 0)


CASES: dict[str, Callable[[], Case]] = {
    "cnn": lambda: convolutional(torch.float32, 1e-5),
    "cnn_float16": lambda: convolutional(torch.float16, 1e-2),
    "cnn_int8": static_int8,
    "transformer": lambda: encoder(Encoder().eval(), 1e-5, "float32"),
    "transformer_float16": lambda: encoder(Encoder().eval().half(), 1e-2, "float16"),
    "transformer_int4": int4_groups,
    "our_f16": lambda: quantized_here(convolutional(torch.float32, 0), "f16", 1e-3, "float16"),
    "our_dynamic": lambda: quantized_here(
        convolutional(torch.float32, 0), "int8-dynamic", 2e-2, "int8"
    ),
    "our_int8": lambda: quantized_here(activations(), "int8", 5e-2, "int8"),
}


@pytest.fixture(scope="session")
def runner(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("runner") / "runner"
    command = ["aarch64-linux-gnu-g++", "-std=c++20", "-Wall", "-Wextra", "-Werror"]
    command += ["-DC10_USING_CUSTOM_GENERATED_MACROS", f"-isystem{WHEEL}/include"]
    command += [f"-isystem{WHEEL}/include/executorch/runtime/core/portable_type/c10"]
    # Kernels and backends register themselves as their libraries load.
    linking = [f"-L{WHEEL}/lib", f"-Wl,-rpath,{WHEEL}/lib,--no-as-needed"]
    linking += [f"-lexecutorch{library}" for library in LIBRARIES]
    source = Path(__file__).with_name("runner.cpp")
    subprocess.run([*command, source, "-o", program, *linking], check=True)
    return program


@pytest.fixture(scope="module", params=CASES)
def compiled(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> tuple[Case, Path]:
    """The folder has whole.pte, and split.pte with split.ptd."""
    torch.manual_seed(0)
    case, folder = CASES[request.param](), tmp_path_factory.mktemp(request.param)
    source = saved(folder, case.module, *case.calls[0], dynamic_shapes=case.dynamic_shapes)
    command = "compile", source, "--target", "xnnpack"
    if case.scheme:
        samples = write_samples(folder / "samples", case.calls)
        command += "--quantize", case.scheme, "--calibrate", samples
    etlens(*command, "-o", folder / "whole.pte")
    etlens(*command, "-o", folder / "split.pte", "--weights", folder / "split.ptd")
    return case, folder


def write_tensor(path: Path, tensor: Tensor) -> None:
    header = np.array([tensor.dim(), *tensor.shape], np.int32)
    path.write_bytes(header.tobytes() + tensor.numpy().tobytes())


def read_tensor(path: Path, dtype: np.dtype) -> np.ndarray:
    (rank,) = np.fromfile(path, np.int32, 1)
    header = np.fromfile(path, np.int32, 1 + rank)
    return np.fromfile(path, dtype, offset=header.nbytes).reshape(header[1:])


def check_calls(case: Case, folder: Path, processor: str, arguments: list[str | Path]) -> None:
    for call, inputs in enumerate(case.calls):
        (folder / str(call)).mkdir()
        for index, tensor in enumerate(inputs):
            write_tensor(folder / str(call) / f"input_{index}", tensor)
    emulator = ["qemu-aarch64", "-cpu", processor, "-L", "/usr/aarch64-linux-gnu"]
    subprocess.run([*emulator, *arguments], check=True)
    for call, inputs in enumerate(case.calls):
        with torch.no_grad():
            expected = case.module(*inputs).numpy()
        found = read_tensor(folder / str(call) / "output_0", expected.dtype)
        limit = case.tolerance * np.abs(expected).max()
        np.testing.assert_allclose(found, expected, 0, limit, equal_nan=False, strict=True)


def test_the_filters_are_xnnpacks_in_their_own_precision(compiled):
    """Or the other tests would try the portable kernels instead."""
    case, folder = compiled
    rows = etlens_json("size", folder / "whole.pte")["parts"]
    kinds = [row["name"] for row in rows if row["name"].startswith("XNNPACK weights")]
    assert any(case.stored_type in kind for kind in kinds), kinds


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize("loader", ["file", "mmap"])
def test_the_outputs_are_pytorchs(compiled, runner, processor, loader, tmp_path):
    case, folder = compiled
    check_calls(case, tmp_path, processor, [runner, loader, folder / "whole.pte", tmp_path])


@pytest.mark.parametrize("loader", ["file", "mmap"])
def test_weights_in_a_file_of_their_own(compiled, runner, loader, tmp_path):
    case, folder = compiled
    arguments = [runner, loader, folder / "split.pte", tmp_path, folder / "split.ptd"]
    check_calls(case, tmp_path, PROCESSORS[1], arguments)


def check_with_float16_arithmetic(case: Case, runner: Path, folder: Path) -> None:
    source = saved(folder, case.module, *case.calls[0])
    etlens("compile", source, "--target", "xnnpack", "-o", folder / "model.pte")
    check_calls(case, folder, PROCESSORS[1], [runner, "file", folder / "model.pte", folder])


def test_float16_functions_of_large_numbers(runner, tmp_path):
    """XNNPACK's own float16 kernels for these are wrong where the processor has such arithmetic."""
    module = Function(lambda x: torch.stack([x.sin(), x.cos(), x.log()]))
    case = Case(module, [(torch.linspace(1, 65000, 256).half(),)], 2e-3)
    check_with_float16_arithmetic(case, runner, tmp_path)


def test_a_float16_epsilon_keeps_its_effect(runner, tmp_path):
    module = Function(lambda x: (x + 1e-5).log() + x / x.clamp(min=1e-6))
    case = Case(module, [(torch.zeros(64).half(),)], 2e-3)
    check_with_float16_arithmetic(case, runner, tmp_path)


@pytest.mark.parametrize(
    ("layer", "sizes"),
    [
        (nn.Linear(4096, 8), (2, 4096)),
        (nn.Conv2d(512, 8, 3), (1, 512, 4, 4)),
        (Function(lambda x: x @ x.T), (2, 4096)),
    ],
    ids=["linear", "convolution", "product"],
)
def test_a_long_float16_sum_does_not_stall(layer, sizes, runner, tmp_path):
    for weight in layer.parameters():
        weight.data = sample(*weight.shape, seed=1).abs() / 64
    case = Case(layer.half(), [(sample(*sizes).abs().half(),)], 2e-2)
    check_with_float16_arithmetic(case, runner, tmp_path)
