"""Tensors, and views of them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import Array, converted, element_name, element_type
from ._native import Error


class Tensor:
    """A row-major array in a device's pool. `Device.tensor` and `Device.tensor_from` make one."""

    def __init__(self, native: _native.Tensor) -> None:
        name, shape = native.describe()
        self._native = native
        self.dtype: np.dtype[Any] = element_type(name)
        self.shape: tuple[int, ...] = tuple(shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def numpy(self) -> Array:
        """Waits for the queued work, and gives a copy."""
        array = np.empty(self.shape, self.dtype)
        self._native.read(array.reshape(-1))
        return array

    def write(self, array: ArrayLike) -> None:
        """Replaces all elements. Floats may be rounded, and any other loss is an error."""
        self._native.write(converted(array, self.dtype, self.shape, "the tensor").reshape(-1))

    def reshape(self, *shape: int) -> "Tensor":
        """A view in another shape."""
        return Tensor(self._native.view(element_name(self.dtype), extents(shape)))

    def view(self, dtype: DTypeLike) -> "Tensor":
        """A flat view of the same bytes as another type."""
        return Tensor(self._native.view(element_name(dtype), [self.size * self.dtype.itemsize // np.dtype(dtype).itemsize]))

    def texture(self, format: str) -> "Texture":
        """A view of `[height, width, channels]` as a texture, in a format of WebGPU such as `rgba8unorm`."""
        return Texture(self, format)

    def __getitem__(self, rows: slice) -> "Tensor":
        """A view of some steps along the first axis."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise Error("a view is a slice of the first axis, with no step; index `numpy()` for anything else")
        start, end, _ = rows.indices(len(self))
        return Tensor(self._native.rows(start, max(start, end)))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor is read by copying it")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype})"


@dataclass(frozen=True)
class Texture:
    """A tensor with a format. `Tensor.texture` makes one."""

    tensor: Tensor
    format: str


def extents(given: Any) -> list[int]:
    """A number or a sequence of them, as the extents of a shape or a grid."""
    numbers = np.atleast_1d(given)
    if numbers.ndim > 1 or (numbers.size and (numbers.dtype.kind not in "iu" or numbers.min() < 0)):
        raise Error(f"extents must be whole numbers from 0 up, not {given}")
    return [int(number) for number in numbers]
