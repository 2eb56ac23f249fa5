"""One input or output on its way to the extension module."""

import sys
from typing import Any

import numpy as np

from etlens._native import Error


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def native_value(value: Any, dtype: str | None = None) -> Any:
    """`dtype` is the tensor's that is due. A number or a list then becomes an array of it."""
    if is_torch_tensor(value):
        if value.is_meta:
            raise Error("a tensor is on the meta device, so it has no data.")
        return value.detach().cpu().resolve_conj().resolve_neg()
    if dtype is not None and isinstance(value, bool | int | float | list | tuple):
        return _array_of(value, "float32" if dtype == "bfloat16" else dtype)
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise Error(f"an array has the dtype {array.dtype}, which no program takes.")
    is_plain = all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)
    if is_plain and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def _array_of(value: Any, dtype: str) -> np.ndarray:
    try:
        array = np.array(value, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"an input is no array of {dtype}: {error}.") from None
    if array.dtype.kind in "biu" and not np.array_equal(array, value):
        raise Error(f"an input is no array of {dtype}: its numbers would change.")
    return array
