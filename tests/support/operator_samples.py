"""Exports PyTorch's own samples of its operators, each with eager's results."""

import functools
import random
import warnings

import torch
from differential import SavedCall
from model_zoo import Function
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

# The second number scales the inputs. At 40, samples reach 360, whose square overflows float16.
# A negative one also changes the result in place.
WRITES = -1
VARIANTS = (
    (torch.float32, WRITES),
    (torch.float32, 1),
    (torch.float16, 1),
    (torch.bfloat16, 1),
    (torch.int64, 1),
    (torch.float16, 40),
    (torch.float32, 40),
)
_MOST_ELEMENTS = 20_000
# Among equal elements, PyTorch does not say whose index these give.
_ANY_OF_EQUALS = ("kthvalue", "median", "topk")


@functools.cache
def operators():
    return {op.full_name: op for op in op_db}


def _array(value):
    tensor = torch.as_tensor(value).detach().resolve_conj().resolve_neg()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).contiguous().numpy()


def _as_function(op, sample, writes):
    """The sample's tensors, and the operator as a function of them alone.

    With `writes`, it changes its first result and also returns its operands, which may be aliases.
    """
    leaves, spec = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def call(*tensors):
        filled = list(leaves)
        for place, tensor in zip(places, tensors, strict=True):
            filled[place] = tensor.clone()
        first, args, kwargs = tree_unflatten(filled, spec)
        results = op.op(first, *args, **kwargs)
        if not writes:
            return results
        tree_leaves(results)[0].add_(1)
        return [filled[place] for place in places], results

    return call, [leaves[i].contiguous() for i in places]


def _results(call, tensors, seed=0):
    torch.manual_seed(seed)
    return [_array(leaf) for leaf in tree_leaves(call(*tensors)) if leaf is not None]


def _in_float64(call, tensors):
    try:
        return _results(call, [x.double() if x.is_floating_point() else x for x in tensors])
    except RuntimeError:
        return None


def _is_repeatable(op, exported):
    """Whether its results are defined: neither random nor what memory happened to hold."""
    targets = [node.target for node in exported.graph.nodes if hasattr(node.target, "tags")]
    is_random = any(torch.Tag.nondeterministic_seeded in target.tags for target in targets)
    return "empty" not in op.name and (not is_random or "attention" in op.name)


def _save(op, sample, scale, folder):
    call, tensors = _as_function(op, sample, writes=scale == WRITES)
    if sum(x.numel() for x in tensors) > _MOST_ELEMENTS:
        return None
    tensors = tree_map_only(
        torch.Tensor, lambda x: x * abs(scale) if x.is_floating_point() else x, tensors
    )
    expected = _results(call, tensors)
    if op.name in _ANY_OF_EQUALS and any(x.unique().numel() < x.numel() for x in tensors):
        return None
    exported = torch.export.export(Function(call), tuple(tensors))
    if not expected or not _is_repeatable(op, exported):
        return None
    inputs = [_array(x) for x in tensors]
    folder.mkdir(parents=True)
    torch.export.save(exported, folder / "model.pt2")
    dtypes = [str(torch.as_tensor(x).dtype) for x in tree_leaves(call(*tensors)) if x is not None]
    title = f"{op.full_name}, times {scale}: {sample.summary()}"
    return SavedCall(folder, title, inputs, expected, _in_float64(call, tensors), dtypes, scale > 1)


def saved_samples(op, variant, count, folder, seed=0):
    """Up to `count` of the operator's samples, of those that PyTorch can run and export."""
    dtype, scale = variant
    if not op.supports_dtype(dtype, "cpu"):
        return
    torch.manual_seed(seed)
    samples = list(op.sample_inputs("cpu", dtype, set_seed=False))
    random.Random(f"{op.full_name} {dtype} {scale} {seed}").shuffle(samples)
    for number, sample in enumerate(samples[:count]):
        try:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                saved = _save(op, sample, scale, folder / f"{dtype}-{scale}-{number}")
        except Exception:  # Export fails in many ways, and none of them is ours.
            continue
        if saved is not None:
            yield saved
