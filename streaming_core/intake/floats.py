"""Arrays, tensors and lists as NumPy floats."""

from typing import Any

import numpy as np

from streaming_core.arrays import Floats


def as_floats(values: Any) -> Floats:
    """float32 where that holds the values exactly, else float64. A missing value becomes NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(values.data))
    if _is_tensor(type(values)):
        values = _from_tensor(values)
    elif isinstance(values, list | tuple) and any(map(_needs_care, set(map(type, values)))):
        values = [as_floats(row) for row in values]
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError("rows must all have the same length") from error
    if array.dtype == object and not any(isinstance(cell, str | bytes) for cell in array.flat):
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"rows must hold real numbers: {error}") from error
    # Asking what it casts to admits the types that other libraries add, such as bfloat16.
    if not np.can_cast(array.dtype, np.longdouble):
        found = "text" if array.dtype.kind in "OSUT" else array.dtype
        raise ValueError(f"rows must hold real numbers, not {found}")
    narrow = np.can_cast(array.dtype, np.float32)
    with np.errstate(over="ignore"):  # a long double past float64 counts as infinite
        return array.astype(np.float32 if narrow else np.float64, copy=False)


def _is_tensor(kind: type) -> bool:
    """Whether it is PyTorch's, told without importing PyTorch."""
    return hasattr(kind, "detach") and hasattr(kind, "is_floating_point")


def _needs_care(kind: type) -> bool:
    """Whether NumPy, given a list of these, would refuse them or lose their masks."""
    return _is_tensor(kind) or issubclass(kind, np.ma.MaskedArray)


def _from_tensor(tensor: Any) -> Any:
    tensor = tensor.detach().to_dense()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16 or float8
        tensor = tensor.float()
    return tensor.numpy(force=True)  # from any device
