"""Models."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, converted, plain
from ._native import Error
from ._tensor import Tensor


@dataclass(frozen=True)
class Port:
    """An input or an output of a model. A quantised element stands for `scale * (element - zero_point)`."""

    name: str
    tensor: Tensor
    scale: float
    zero_point: int

    def quantise(self, real: ArrayLike) -> Array:
        """The elements that are nearest to these numbers."""
        numbers, dtype = plain(real, f"`{self.name}`"), self.tensor.dtype
        if dtype.kind == "f":
            return numbers.astype(dtype)
        if np.isnan(numbers).any():
            raise Error(f"`{self.name}` cannot hold NaN")
        levels: Array = np.rint(numbers / self.scale) + self.zero_point
        return levels.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)

    def dequantise(self, elements: ArrayLike) -> Array:
        """The numbers that these elements stand for."""
        return (np.asarray(elements, np.float32) - self.zero_point) * self.scale

    def _take(self, given: ArrayLike) -> Array:
        what, dtype = f"input `{self.name}`", self.tensor.dtype
        # Bytes of the other sign would pass whenever they were small, and mean other numbers.
        if isinstance(given, np.ndarray) and {given.dtype.name, dtype.name} == {"int8", "uint8"}:
            raise Error(f"{what} must hold {dtype}, not {given.dtype}; `Port.quantise` converts real numbers")
        return converted(given, dtype, self.tensor.shape, what).reshape(-1)


class Model:
    """A model on a device. `Device.load_model` makes one. Its state lasts from call to call."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        ports = [tuple(Port(name, Tensor(tensor), scale, zero) for tensor, name, scale, zero in side) for side in native.ports()]
        self.inputs: tuple[Port, ...] = ports[0]
        self.outputs: tuple[Port, ...] = ports[1]
        self._shapes = [port.tensor.shape for port in self.outputs]
        self._types = [port.tensor.dtype for port in self.outputs]
        # PyO3 refuses a buffer with no axes, so such an output is flattened first.
        self._has_axes = all(self._shapes)

    def __call__(self, *inputs: ArrayLike) -> list[Array]:
        """Runs it once, and gives a new array for each output.

        An input may have any layout, and may lack or add axes of 1. Floats may be rounded, and any other loss is an error.
        """
        outputs: list[Array] = [*map(np.empty, self._shapes, self._types)]
        if self._has_axes and self._native.try_call(inputs, np.ndarray, outputs):
            return outputs
        if len(inputs) != len(self.inputs):
            raise Error(f"the model takes {len(self.inputs)} inputs, not {len(inputs)}")
        self._native.call([*map(Port._take, self.inputs, inputs)], [y.reshape(-1) for y in outputs], 1)
        return outputs

    def reset(self) -> None:
        """Gives its state its first values."""
        self._native.reset()
