"""Devices."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _native
from ._arrays import element_name, plain
from ._kernel import Argument, Bundle, Grid, Kernel, Recorder, command
from ._model import Model
from ._tensor import Tensor, extents

Backend: TypeAlias = Literal["vulkan", "gles", "soft", "fixed"]
ALL_BACKENDS: tuple[Backend, ...] = ("vulkan", "gles", "soft", "fixed")


@dataclass(frozen=True)
class Report:
    """What the checker has found. The findings have the fields that `kernlet check --json` prints."""

    text: str
    findings: list[dict[str, Any]]

    def __str__(self) -> str:
        return self.text


class Device:
    """A backend, its pool, and one ordered queue of work. `open` makes one."""

    def __init__(self, native: _native.Device) -> None:
        name, backend, _, pool = native.describe()
        self._native = native
        self.name: str = name
        self.backend: str = backend
        self.pool: int = pool

    @property
    def pool_used(self) -> int:
        """The bytes of its pool that are taken."""
        return self._native.describe()[2]

    def tensor(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Tensor:
        """A tensor of zeros."""
        return Tensor(_native.Tensor(self._native, element_name(dtype), extents(shape)))

    def tensor_from(self, array: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """A tensor with the shape and the numbers of an array, and with its type unless another is given."""
        numbers = plain(array, "the array")
        tensor = self.tensor(numbers.shape, numbers.dtype if dtype is None else dtype)
        tensor.write(numbers)
        return tensor

    def compile(
        self, wgsl: str | os.PathLike[str], *, entry: str | None = None, overrides: Mapping[str, float] | None = None
    ) -> Kernel:
        """Compiles WGSL, or the file that a `Path` names."""
        source = (wgsl, "kernel.wgsl") if isinstance(wgsl, str) else (Path(wgsl).read_text("utf-8-sig"), os.fspath(wgsl))
        values = {name: str(value).lower() for name, value in (overrides or {}).items()}
        return Kernel(_native.Kernel(self._native, *source, entry, values))

    def run(self, what: Kernel | Model, /, *given: Argument, cover: Grid = None, groups: Grid = None, **named: Argument) -> None:
        """Queues a kernel, to `cover` so many invocations or as so many `groups`. Or queues a model, on its ports' tensors.

        Arguments go by the names of their variables, or else in the order of the bindings. A uniform or an immediate block
        takes a number, a sequence for a vector or an array, a dict for a struct, or bytes. A struct with one member counts
        as that member.
        """
        _native.Bundle.queue(self._native, [command(what, given, named, cover, groups)])

    def record(self, commands: Callable[[Recorder], object]) -> Bundle:
        """Records what `commands` gives its recorder, and runs none of it."""
        recorder = Recorder()
        commands(recorder)
        return Bundle(_native.Bundle(self._native, recorder._commands))

    def finish(self) -> None:
        """Waits for the queued work."""
        self._native.finish()

    def load_model(
        self,
        path: str | os.PathLike[str],
        *,
        shapes: Sequence[Sequence[int]] = (),
        signature: str | None = None,
        dims: Mapping[str, int] | None = None,
        constants: Mapping[str, ArrayLike] | None = None,
    ) -> Model:
        """Loads a `.tflite` or `.onnx` model, or a program that `kernlet compile` stored and that you trust.

        `shapes` has one for each input, and `signature` chooses among those of a `.tflite` model. For an ONNX model, `dims`
        fixes named dimensions, and `constants` fixes inputs that decide a shape or a branch.
        """
        fixed = {name: np.ravel(value).astype(float).tolist() for name, value in (constants or {}).items()}
        sizes = [extents(shape) for shape in shapes]
        return Model(_native.Model(self._native, path, signature, sizes, dict(dims or {}), fixed))

    def report(self) -> Report:
        """On a device with `check=True`, waits for the queued work and gives what has been found since the last report."""
        text, findings = self._native.report()
        return Report(text, json.loads(findings))

    def __repr__(self) -> str:
        return f"Device({self.name!r}, backend={self.backend!r})"


def open(
    backend: Backend | Literal["auto"] | None = None,
    *,
    adapter: str | None = None,
    board: str | None = None,
    pool: int | None = None,
    threads: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    fraction_bits: int = 16,
    subgroup_size: int | None = None,
    check: bool = False,
) -> Device:
    """Opens a device: by default the one that `KERNLET_BACKEND` names, or else the best there is.

    `adapter` is part of a GPU's name, and `cache` is a folder for its compiled kernels. A `board`, such as `microbit`, has its
    limits enforced. The `pool` holds every tensor: 256 MiB by default, or the board's memory if that is less. `threads`,
    `fraction_bits` and `subgroup_size` are for software. With `check`, kernels run in the checker: see `Device.report`.
    """
    return Device(_native.Device(dict(locals())))


def backends() -> list[Backend]:
    """Those that this machine can open."""
    return [backend for backend in ALL_BACKENDS if _native.adapters(backend)]
