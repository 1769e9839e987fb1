"""From whatever NumPy takes to the contiguous arrays that a device takes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._native import Error

Array: TypeAlias = NDArray[Any]


def element_name(dtype: DTypeLike) -> str:
    """Kernlet's name for a type, such as `f32`."""
    own = np.dtype(dtype)
    if own.kind not in "fiu" or own.itemsize > 8:
        raise Error(f"a tensor holds floats or integers of up to 64 bits, not {own}")
    return f"{own.kind}{8 * own.itemsize}"


def element_type(name: str) -> np.dtype[Any]:
    """NumPy's type for such a name. Fixed-point numbers are given as their bits."""
    return np.dtype(f"{name[0]}{int(name[1:]) // 8}" if name[1:].isdigit() else "i4")


def plain(given: ArrayLike, what: str) -> Array:
    if np.ma.is_masked(given):
        raise Error(f"{what} has masked elements")
    return np.asarray(given)


def converted(given: ArrayLike, dtype: np.dtype[Any], shape: tuple[int, ...], what: str) -> Array:
    """The same numbers in this type and shape. Floats may be rounded, and axes of 1 may come and go."""
    array = plain(given, what)
    if array.squeeze().shape != tuple(extent for extent in shape if extent != 1):
        raise Error(f"{what} must have the shape {shape}, not {array.shape}")
    if array.size and array.dtype.kind not in ("biuf" if dtype.kind == "f" else "biu"):
        raise Error(f"{what} must hold {dtype}, not {array.dtype}")
    with np.errstate(over="ignore"):
        result = np.asarray(array, dtype, order="C")
    if not np.can_cast(array.dtype, dtype):
        lost = np.isinf(result) & np.isfinite(array) if dtype.kind == "f" else result != array
        if lost.any():
            raise Error(f"{what} holds {dtype}, which cannot be {array[lost].flat[0]}")
    return result.reshape(shape)
