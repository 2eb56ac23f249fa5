"""Compiles a PyTorch module, and compares each runtime with eager PyTorch."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from executorch.runtime import Runtime
from fixture_calls import with_inputs
from harness import etlens, etlens_json, refusal
from model_zoo import Function
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map_only

_CHANGED_INPUT = "changed input"
TARGETS = "portable", "xnnpack"


def sample(*sizes, seed=0):
    return torch.randn(sizes, generator=torch.Generator().manual_seed(seed))


def _copies(inputs):
    return tree_map_only(torch.Tensor, torch.clone, tuple(inputs))


def _array(value):
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    return (value.float() if value.dtype == torch.bfloat16 else value).detach().numpy().copy()


def _run_eagerly(module, calls):
    """For each call, the inputs that it changed and then its outputs, each by its place."""
    with torch.no_grad():
        for inputs in calls:
            copies = _copies(inputs)
            leaves, _ = tree_flatten_with_path(module(*copies))
            given, _ = tree_flatten_with_path({_CHANGED_INPUT: copies})
            leaves[:0] = [leaf for leaf in given if getattr(leaf[1], "_version", 0) > 0]
            yield {keystr(path): _array(value) for path, value in leaves if value is not None}


def run_on_etlens(program, calls):
    folder, flags = program.parent, []
    for call, inputs in enumerate(calls):
        (folder / str(call)).mkdir(exist_ok=True)
        for index, value in enumerate(tree_leaves(inputs)):
            np.save(folder / str(call) / f"input_{index}.npy", _array(value))
        flags += ["--inputs", folder / str(call)]
    etlens("run", program, *flags, "--output-dir", folder / "out")
    for call in range(len(calls)):
        paths = (folder / "out" / str(call)).glob("output_*.npy")
        yield [np.load(path) for path in sorted(paths, key=lambda path: int(path.stem[7:]))]


def _run_for_host(program, calls):
    return run_on_etlens(program.with_name("model.pt2"), calls)


def run_on_upstream(program, calls):
    loaded = Runtime.get().load_program(program)
    method = loaded.load_method("forward")
    for inputs in calls:
        leaves = tree_leaves(tree_map_only(torch.Tensor, torch.Tensor.contiguous, _copies(inputs)))
        yield [_array(value) for value in method.execute(leaves) if value is not None]


def _require_no_false_alarm(program, source, expected):
    """`compare` finds nothing in a sound program, but for NaNs and infinities in its results."""
    is_finite = all(np.isfinite(value).all() for call in expected for value in call.values())
    folders = [program.parent / str(call) for call in range(len(expected))]
    files = program, program.with_suffix(".etrecord"), source, *with_inputs(folders)
    report = etlens_json("compare", *files, status=(0, 1))
    # A result that the compiler folded into a constant is born in no operator.
    makes_one = any(row["nan_count"] or row["inf_count"] for row in report["rows"])
    assert bool(report["divergences"]) == (makes_one and not is_finite), report["verdict"]
    assert {found["kind"] for found in report["divergences"]} <= {"nan", "inf"}
    rows = [row for row in report["rows"] if not row["op"].startswith("aten.rand")]
    assert all(row["new_error"] <= row["tolerance"] for row in rows), report["notes"]


def _outputs_on(runtime, expected):
    """Upstream's runtime returns changed inputs among the outputs, and `etlens run` does not."""
    return {
        place: value
        for place, value in expected.items()
        if runtime == "upstream" or not place.startswith(f"[{_CHANGED_INPUT!r}]")
    }


def _differences(found, expected, tolerance):
    assert len(found) == len(expected) > 0
    for value, (place, wanted) in zip(found, expected.items(), strict=True):
        try:
            np.testing.assert_allclose(value, wanted, tolerance, tolerance, strict=True)
        except AssertionError as error:
            yield f"result{place}: {error}"


def export(module, *inputs, dynamic_shapes=None):
    """`module` may be a function. `dynamic_shapes` has an entry for each input."""
    if not isinstance(module, torch.nn.Module):
        module = Function(module)
        dynamic_shapes = dynamic_shapes and (tuple(dynamic_shapes),)
    return torch.export.export(module, _copies(inputs), dynamic_shapes=dynamic_shapes)


def saved(folder, module, *inputs, dynamic_shapes=None):
    torch.export.save(export(module, *inputs, dynamic_shapes=dynamic_shapes), folder / "model.pt2")
    return folder / "model.pt2"


def refusal_of_call(program, *inputs):
    """Requires that both runtimes fail the call, and returns what `etlens run` says."""
    with pytest.raises(RuntimeError):
        list(run_on_upstream(program, [inputs]))
    with tempfile.TemporaryDirectory() as folder:
        for index, value in enumerate(tree_leaves(inputs)):
            np.save(Path(folder, f"input_{index}.npy"), _array(value))
        return refusal("run", program, "--inputs", folder)


def check(
    module,
    *inputs,
    dynamic_shapes=None,
    more_inputs=(),
    tolerance=1e-4,
    decomposed=False,
    flags=(),
    targets=TARGETS,
):
    """Exports as `export` does, and compiles for each target.

    Each runtime makes all calls in order on one instance, so state carries over. A difference is
    reported by its place in the result, so a dict of results names its cases. Returns what
    `compile` and `show` say of the last target's method.
    """
    exported = export(module, *inputs, dynamic_shapes=dynamic_shapes)
    if decomposed:
        exported = exported.run_decompositions()
    calls = [inputs, *more_inputs]
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "model.pt2")
        torch.export.save(exported, source)
        expected = list(_run_eagerly(module, calls))
        for target in targets:
            program = Path(folder, f"{target}.pte")
            files = "-o", program, "--record", program.with_suffix(".etrecord")
            report = etlens_json("compile", source, "--target", target, *files, *flags)
            runtimes = {"etlens": run_on_etlens, "upstream": run_on_upstream}
            if not flags and target == "portable":  # `run` compiles with the default options.
                runtimes["host"] = _run_for_host
            problems += [
                f"{target} on {runtime}, call {call}, {difference}"
                for runtime, run in runtimes.items()
                for call, found in enumerate(run(program, calls))
                for difference in _differences(
                    found, _outputs_on(runtime, expected[call]), tolerance
                )
            ]
            assert not problems, "\n".join(problems)
            _require_no_false_alarm(program, source, expected)
        shown = etlens_json("show", program)["methods"][0]
        return report["methods"][0] | {"instructions": shown["instructions"]}


def delegated(module, *inputs, **options):
    """`check`, for XNNPACK alone."""
    return check(module, *inputs, targets=["xnnpack"], **options)


def node_counts(method):
    """Of what `check` returns: how many nodes of each kind its delegate calls have."""
    calls = method["instructions"]
    return Counter(node["kind"] for call in calls for node in call.get("nodes", []))
