"""Exports, compiles, verifies and runs a model, and holds its results against eager PyTorch's."""

import copy
import functools
import itertools
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_map_only, tree_unflatten

import etlens
from etlens import _native
from etlens._requests import OnDevice, on_device
from etlens._sources import PathLike
from etlens._values import native_value
from etlens.compiler import Target
from etlens.testing.export_gap import find_departure, run_graph
from etlens.testing.random_inputs import inputs_like

_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
_FLOAT_TOLERANCE = 1e-4


class Mismatch(AssertionError):
    """The program's results are not the eager model's.

    `comparison` is against the export. It is None if nothing could be checked.
    """

    def __init__(
        self, message: str, comparison: etlens.Comparison | None, report_path: Path
    ) -> None:
        super().__init__(message)
        self.comparison = comparison
        self.report_path = report_path


@dataclass(frozen=True)
class _Trial:
    module: nn.Module
    method: str
    call_tree: TreeSpec
    exported: ExportedProgram
    compile: Callable[..., etlens.Program]
    place: OnDevice | None
    rtol: float
    atol: float

    def run_eagerly(self, module: nn.Module, inputs: Sequence[Any]) -> list[Any]:
        args, kwargs = tree_unflatten(_copies(list(inputs)), self.call_tree)
        with torch.no_grad():
            call = module if self.method == "forward" else getattr(module, self.method)
            return _copies(tree_leaves(call(*args, **kwargs)))

    def run_program(
        self, program: etlens.Program, cases: Sequence[etlens.TestCase]
    ) -> Iterable[list[Any]]:
        if self.place is None:
            loaded = etlens.load(program.buffer).method(self.method)
            return (loaded.run_flat(case.inputs) for case in cases)
        ran = etlens.run(program, method=self.method, inputs=cases, **self.place)
        # NumPy has no bfloat16, so those come back as float32.
        return (
            [*map(_narrowed_like, outputs, case.expected), *outputs[len(case.expected) :]]
            for outputs, case in zip(ran.outputs, cases, strict=True)
        )

    def trace_program(self, cases: Sequence[etlens.TestCase], folder: Path) -> list[Any]:
        """The program, with its record and a trace of its values."""
        if self.place is None:
            traced = self.compile(values=True)
            for case in cases:
                traced.method(self.method).run_flat(case.inputs)
            return [traced]
        program, trace = self.compile(), folder / "run.etdp"
        files: dict[str, Any] = {"trace": trace, "values": trace.with_suffix(".bin")}
        etlens.run(program, method=self.method, inputs=cases, **files, **self.place)
        return [program, trace]

    def difference(self, expected: Sequence[Any], actual: Sequence[Any]) -> str:
        wanted, found = ([*map(native_value, values)] for values in (expected, actual))
        return _native.output_problem(wanted, found, self.rtol, self.atol)


def check(
    module: nn.Module,
    inputs: Sequence[Any] | Tensor,
    *,
    kwargs: Mapping[str, Any] | None = None,
    method: str = "forward",
    dynamic_shapes: Any = None,
    target: Target = "portable",
    runtime_version: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    input_sets: int = 3,
    seed: int = 0,
    on_graph: Callable[[ExportedProgram], object] | None = None,
    report_dir: PathLike | None = None,
    on: str | None = None,
    runner: PathLike | None = None,
) -> etlens.Program:
    """Raises `Mismatch`, which names the first bad operator, unless the program matches eager.

    The module is left as it was. Calls are made in order on both sides, so state carries over.

    Args:
        inputs, kwargs: The example to export on, which is also the first set to be tried.
        method: The module's method to export. The program's has the same name.
        dynamic_shapes: As for `torch.export.export`. The random sets then vary in size.
        target, runtime_version: As for `etlens.compile`.
        rtol, atol: By default 1e-4, or more for float16 and bfloat16.
        input_sets: How many calls to make. All but the first are random, and like the example.
        on_graph: Sees the ExportedProgram before it is compiled.
        report_dir: Where a mismatch leaves report.html; by default a new temporary folder.
        on, runner: As for `etlens.run`. The program then runs on ExecuTorch's own runtime.

    Returns:
        The program, in its initial state.
    """
    if input_sets < 1:
        raise ValueError("input_sets must be at least 1")
    args = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    example, call_tree = tree_flatten((args, dict(kwargs or {})))
    exported = _export(
        copy.deepcopy(module), method, _copies(args), _copies(kwargs), dynamic_shapes
    )
    if on_graph is not None:
        on_graph(exported)
    compile_export = functools.partial(
        etlens.compile, exported, method=method, target=target, runtime_version=runtime_version
    )
    program = compile_export()
    verification = etlens.verify(program)
    if not verification.ok:
        raise AssertionError(f"The program is unsound.\n{verification}")

    dtypes = {getattr(node.meta.get("val"), "dtype", None) for node in exported.graph.nodes}
    usual = max(_TOLERANCES.get(dtype, _FLOAT_TOLERANCE) for dtype in dtypes)
    tolerances = (usual if given is None else given for given in (rtol, atol))
    place = None if on is None and runner is None else on_device(on, runner)
    trial = _Trial(module, method, call_tree, exported, compile_export, place, *tolerances)
    eager = copy.deepcopy(module)
    sets = itertools.islice(
        itertools.chain([example], inputs_like(example, exported, seed)), input_sets
    )
    cases = [etlens.TestCase(flat, trial.run_eagerly(eager, flat)) for flat in sets]
    for count, outputs in enumerate(trial.run_program(program, cases), start=1):
        if problem := trial.difference(cases[count - 1].expected, outputs):
            raise _mismatch(trial, cases[:count], problem, report_dir)
    return program


def _copies(tree: Any) -> Any:
    return tree_map_only(Tensor, lambda tensor: tensor.detach().clone(), tree)


def _narrowed_like(output: Any, expected: Any) -> Any:
    is_bfloat16 = isinstance(expected, Tensor) and expected.dtype == torch.bfloat16
    return torch.tensor(output).bfloat16() if is_bfloat16 else output


def _export(
    module: nn.Module, method: str, args: Any, kwargs: Any, dynamic_shapes: Any
) -> ExportedProgram:
    """torch exports only `forward`, so that stands for the method, which may itself call it."""
    if method != "forward":
        target, forward = getattr(module, method), module.forward

        @functools.wraps(target)
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            module.forward = forward
            try:
                return target(*args, **kwargs)
            finally:
                module.forward = stand_in

        module.forward = stand_in
    return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)


def _mismatch(
    trial: _Trial, cases: Sequence[etlens.TestCase], problem: str, report_dir: PathLike | None
) -> Mismatch:
    folder = Path(report_dir or tempfile.mkdtemp(prefix="etlens-"))
    folder.mkdir(parents=True, exist_ok=True)
    files = [trial.compile(), trial.exported]
    comparison = None
    try:
        files = [*trial.trace_program(cases, folder), trial.exported]
        comparison = etlens.compare(*files, inputs=cases)
        if not any(found.node for found in comparison.divergences):
            # The tolerance that was asked for may be the tighter one.
            comparison = etlens.compare(*files, inputs=cases, rtol=trial.rtol, atol=trial.atol)
        verdict = comparison.verdict
    except etlens.Error as error:
        verdict = f"No operator can be named: {error}"

    verdict = _export_verdict(trial, cases) or verdict
    path = folder / "report.html"
    etlens.report(*files, inputs=cases, output=path, title=type(trial.module).__name__)
    message = f"On input set {len(cases) - 1}, {problem}.\n{verdict}\nThe report is {path}"
    return Mismatch(message, comparison, path)


def _export_verdict(trial: _Trial, cases: Sequence[etlens.TestCase]) -> str | None:
    """None if the export, as PyTorch runs it, gives what the eager model does."""
    eager, graph = copy.deepcopy(trial.module), copy.deepcopy(trial.exported.module())
    for case in cases[:-1]:
        trial.run_eagerly(eager, case.inputs)
        run_graph(graph, _copies(case.inputs))
    found = find_departure(
        lambda: trial.run_eagerly(eager, cases[-1].inputs),
        graph,
        _copies(cases[-1].inputs),
        lambda expected, actual: not trial.difference([expected], [actual]),
    )
    return found and (
        f"{found}: the export itself departs from the eager model there. Does the module keep "
        "state in Python, draw random numbers, or behave differently under export?"
    )
