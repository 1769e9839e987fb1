"""What a workload consists of: its data, the peer's ways of running it, and the right results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Array = Any
# A function, then its arguments.
Call = tuple[Any, ...]


@dataclass
class Work:
    peer: str
    # Ways for the peer to do it. The fastest is timed.
    calls: list[Call]
    inputs: list[Array] = field(default_factory=list)
    # What Kernlet must give.
    expected: list[Array] = field(default_factory=list)
    # For floats, the most that the norm of the error may be of the result's. For integers, the greatest error.
    tolerance: float = 1e-5
    threads: int = 1
    # Returns when the calls that were made have finished.
    wait: Callable[[], object] = tuple
    # Whatever else the benchmark is told.
    facts: dict[str, Any] = field(default_factory=dict)

    def check(self, outputs: list[bytes]) -> None:
        for index, (data, expected) in enumerate(zip(outputs, self.expected, strict=True)):
            wanted = expected.ravel().astype(np.float64)
            if len(data) != expected.nbytes:
                raise ValueError(f"output {index} has {len(data)} bytes, not {expected.nbytes}")
            error = np.frombuffer(data, expected.dtype) - wanted
            if expected.dtype.kind == "f":
                gap = np.linalg.norm(error) / (np.linalg.norm(wanted) or 1)
            else:
                gap = np.abs(error).max()
            # This way round, NaN fails.
            if not gap <= self.tolerance:
                raise ValueError(f"output {index} is wrong by {gap:.2g}")


def empty(shape: Sequence[int], dtype: Any = np.float32) -> Array:
    """An array that starts on a cache line, as Kernlet's tensors do. NumPy's own may not, which slows its loops."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.zeros(size + 64, np.uint8)
    return block[-block.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def random(*shapes: Sequence[int], dtype: Any = np.float32) -> list[Array]:
    """Floats from -1 to 1, or any bytes."""
    rng, arrays = np.random.default_rng(1), [empty(shape, dtype) for shape in shapes]
    for array in arrays:
        is_float = array.dtype.kind == "f"
        array[...] = rng.random(array.shape, np.float32) * 2 - 1 if is_float else rng.integers(0, 256, array.shape)
    return arrays
