"""Compiles exports for ExecuTorch's stock runtime."""

import json
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal, TypeAlias

from etlens import _native
from etlens._samples import Samples, calibration_calls
from etlens._sources import PathLike, file_source, file_written_by, is_exported_program, path_text
from etlens.program import Mode, Program
from etlens.results import Compilation, parse_result

Target: TypeAlias = Literal["portable", "xnnpack"]
Scheme: TypeAlias = Literal["f16", "int8", "int8-dynamic", "int4", "auto"]


class BudgetError(_native.Error):
    """No quantization meets the budget. Its `compilation` describes the nearest program."""

    compilation: Compilation


def compile(
    source: PathLike | Mapping[str, Any] | Any,
    *,
    target: Target = "portable",
    runtime_version: str | None = None,
    output: PathLike | None = None,
    record: PathLike | None = None,
    weights: PathLike | None = None,
    method: str | None = None,
    optimize: bool = True,
    separate_state: bool = False,
    no_guards: bool = False,
    max_dim: Mapping[str, int] | None = None,
    dump_after: str | None = None,
    quantize: Scheme | None = None,
    calibrate: Samples | Mapping[str, Samples] | None = None,
    min_snr: float | None = None,
    max_kl: float | None = None,
    max_size: int | str | None = None,
    keep_float: str | Iterable[str] = (),
    recipe: PathLike | None = None,
    save_recipe: PathLike | None = None,
    llm: bool = False,
    no_llm_kernels: bool = False,
    constant: Mapping[str, Any] | None = None,
    trace: bool = False,
    values: bool = False,
    mode: Mode = "tuned",
    threads: int | None = None,
    max_steps: int | None = None,
) -> Program:
    """Compiles and loads a model. `Program.save` can write the .pte and its ETRecord later.

    Args:
        source: An ExportedProgram or an EdgeProgramManager; the path or the bytes of a .pt2 or an
            ETRecord; or a dict of those, by the names of their methods.
        target: "xnnpack" delegates all that XNNPACK can take, which is far faster on a device.
            The program's `compilation` lists what stays outside, and why.
        runtime_version: The oldest ExecuTorch that must run the program, such as "1.0".
        output, record, weights: Where to write the .pte, its ETRecord, and a .ptd that then keeps
            the weights.
        method: What to call a lone method, instead of "forward".
        optimize: False keeps the graph as it was exported.
        separate_state: True gives each method its own buffers. By default, buffers of the same
            name, type and initial value are one, as in PyTorch.
        no_guards: True leaves out the checks of inputs against the export's size rules.
        max_dim: The largest sizes of dynamic dimensions that the export left open, by input and
            dimension, as in {"tokens:1": 512}.
        dump_after: The name of a pass. The program's `dump` is then the graph after it.
        quantize: The scheme of the layers, or "auto" to choose each by the budget. The program's
            `compilation.quantization` says what that cost.
        calibrate: Real inputs: a folder of call folders, or any iterable with an item for each
            call. An item is an array or a tensor, a tuple of arguments, or a dict of keyword
            arguments. For several methods, give a dict of those by the methods' names.
        min_snr, max_kl, max_size: The budget: in dB, in nats, and as 4096 or "12MB". If it cannot
            be met, nothing is written, and `BudgetError` is raised.
        keep_float: Modules to leave as they are.
        recipe, save_recipe: A file with each layer's scheme to follow, and one to write.
        llm: Makes a program for ExecuTorch's TextLLMRunner. `compile_llm` also exports the model.
        no_llm_kernels: With `llm`, for an app that does not link the llama:: kernels.
        constant: Methods to add that return a value, as in {"get_eos_ids": [2]}.
        trace, values, mode, threads, max_steps: As for `load`.
    """
    named: Mapping[str, Any] = source if isinstance(source, Mapping) else {method or "": source}
    files = [(name, file_source(item, "model.pt2")) for name, item in named.items()]

    @cache
    def float_program() -> Program:
        return compile(dict(files), target=target)

    with tempfile.TemporaryDirectory() as scratch:
        samples = (
            [] if calibrate is None else [*calibration_calls(calibrate, scratch, float_program)]
        )
        if calibrate is not None and not samples:
            raise _native.Error("`calibrate` has no samples. Is it an iterator that is used up?")
        request = _native.CompileRequest(
            files=files,
            target=target,
            runtime_version=runtime_version,
            output=path_text(output),
            record=path_text(record),
            weights=path_text(weights),
            optimize=optimize,
            separate_state=separate_state,
            no_guards=no_guards,
            max_dim=[f"{place}={most}" for place, most in (max_dim or {}).items()],
            dump_after=dump_after,
            quantize=quantize,
            calibrate=samples,
            min_snr=min_snr,
            max_kl=max_kl,
            max_size=None if max_size is None else str(max_size),
            keep_float=[keep_float] if isinstance(keep_float, str) else list(keep_float),
            recipe=path_text(recipe),
            save_recipe=path_text(save_recipe),
            llm=llm,
            no_llm_kernels=no_llm_kernels,
            constant=[(name, json.dumps(value)) for name, value in (constant or {}).items()],
        )
        compiled, printed = _native.compile(request)
    compilation = parse_result(Compilation, printed)
    if message := compiled.unmet_budget():
        error = BudgetError(message)
        error.compilation = compilation
        raise error
    return Program(
        [compiled.program()],
        trace=trace,
        values=values,
        mode=mode,
        threads=threads,
        max_steps=max_steps,
        compilation=compilation,
        make_record=lambda: file_written_by("model.etrecord", compiled.write_record),
        output_specs={
            name or "forward": item.call_spec.out_spec
            for name, item in named.items()
            if is_exported_program(item)
        },
    )
