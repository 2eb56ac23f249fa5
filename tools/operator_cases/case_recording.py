"""Makes a case's call in PyTorch, and describes it in the JSON that tests/ops/cases.cpp reads."""

from typing import Any

import torch
from operator_case import Case
from torch_schemas import graph_overload, is_mutated, overload_named, parameters

# ExecuTorch numbers dtypes and memory formats as PyTorch does inside.
CODES = {
    torch.uint8: 0,
    torch.int8: 1,
    torch.int16: 2,
    torch.int32: 3,
    torch.int64: 4,
    torch.float16: 5,
    torch.float32: 6,
    torch.float64: 7,
    torch.complex32: 8,
    torch.complex64: 9,
    torch.complex128: 10,
    torch.bool: 11,
    torch.bfloat16: 15,
    torch.uint16: 27,
    torch.uint32: 28,
    torch.uint64: 29,
    torch.contiguous_format: 0,
    torch.preserve_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
}
REFUSALS = (RuntimeError, IndexError, ValueError, AssertionError)


def encode_tensor(tensor: torch.Tensor) -> dict[str, Any]:
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    span = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    storage = tensor.detach().as_strided([span], [1]).view(torch.uint8)
    encoded = {"dtype": CODES[tensor.dtype], "sizes": list(tensor.shape)}
    if not tensor.is_contiguous():
        encoded["strides"] = list(tensor.stride())
    return encoded | {"hex": storage.numpy().tobytes().hex()}


def encode(value: Any, declared_type: str = "") -> Any:
    """JSON has one kind of number and of list, so all but integers and their lists are tagged."""
    if isinstance(value, torch.Tensor):
        return encode_tensor(value)
    if isinstance(value, torch.dtype | torch.memory_format):
        return CODES[value]
    if isinstance(value, list | tuple):
        if "Tensor" in declared_type:
            return {"tensors": [encode(item) for item in value]}
        are_reals = "float" in declared_type or "bool" in declared_type
        return {"reals": [float(x) for x in value]} if are_reals else list(value)
    if isinstance(value, bool):
        return {"flag": value}
    if isinstance(value, float) or (isinstance(value, int) and "float" in declared_type):
        return {"real": float(value).hex()}
    return value


def record(case: Case) -> dict[str, Any] | None:
    declared = parameters(overload_named(case.operator))
    given = dict(zip((p.name for p in declared), case.args, strict=False)) | case.kwargs
    arguments = [encode(given.get(p.name, p.default_value), str(p.type)) for p in declared]
    updated = {p.name: given[p.name].clone() for p in declared if is_mutated(p)}
    args = [updated.get(p.name, value) for p, value in zip(declared, case.args, strict=False)]
    kwargs = {name: updated.get(name, value) for name, value in case.kwargs.items()}
    try:
        returned = (case.reference or graph_overload(case.operator))(*args, **kwargs)
    except REFUSALS as refusal:
        if case.raises:
            return {"arguments": arguments, "raises": str(refusal).splitlines()[0][:80]}
        if case.if_supported and isinstance(refusal, NotImplementedError):
            return None
        refusal.add_note(f"in {case}")
        raise
    if case.raises:
        raise ValueError(f"PyTorch accepts {case}")

    # As from `evaluate`: the results, and then whatever else was updated in place.
    results = list(returned) if isinstance(returned, list | tuple) else [returned]
    result_count = len(results)
    results += [tensor for tensor in updated.values() if all(tensor is not r for r in results)]
    if not case.compare_values:
        results = [torch.zeros_like(result) for result in results]
    return {
        "arguments": arguments,
        "results": [encode(r.contiguous() if torch.is_tensor(r) else r) for r in results],
        "result_count": result_count,
        "give_dtypes": case.give_dtypes,
        "compare_values": case.compare_values,
        "shape_from_values": case.shape_from_values,
    }
