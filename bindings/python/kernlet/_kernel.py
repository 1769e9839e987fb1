"""Kernels, their arguments, and bundles."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._arrays import converted, element_type
from ._model import Model
from ._native import Error
from ._tensor import Tensor, Texture, extents


@dataclass(frozen=True)
class Sampler:
    """How a kernel samples a texture."""

    filter: Literal["linear", "nearest"] = "linear"
    address: Literal["clamp", "repeat", "mirror"] = "clamp"


Argument: TypeAlias = Tensor | Texture | Sampler | Mapping[str, Any] | bytes | ArrayLike
Grid: TypeAlias = int | Sequence[int] | None


class Kernel:
    """A kernel on a device. `Device.compile` makes one."""

    def __init__(self, native: _native.Kernel) -> None:
        self._native = native
        self._bindings: list[tuple[str, int, Any]] = json.loads(native.bindings)

    @property
    def bindings(self) -> list[str]:
        """The names of the variables that take arguments, in order."""
        return [name for name, _, _ in self._bindings]

    def _command(self, given: Sequence[Argument], named: Mapping[str, Argument], cover: Grid, groups: Grid) -> Any:
        if (cover is None) == (groups is None):
            raise Error("give either `cover`, in invocations, or `groups`, in workgroups")
        grid = extents(groups if cover is None else cover)
        if not 1 <= len(grid) <= 3:
            raise Error(f"a grid has 1 to 3 axes, not {len(grid)}")
        names = self.bindings
        if unknown := named.keys() - names:
            raise Error(f"the kernel has no binding `{min(unknown)}`; it has {names}")
        if len(given) + len(named) != len(names):
            raise Error(f"the kernel takes {len(names)} arguments, for {names}, not {len(given) + len(named)}")
        rest = iter(given)
        arguments = [_argument(named[binding[0]] if binding[0] in named else next(rest), *binding) for binding in self._bindings]
        return self._native, arguments, [*grid, 1, 1][:3], cover is None

    def __repr__(self) -> str:
        return f"Kernel(bindings={self.bindings})"


def _argument(given: Argument, name: str, size: int, layout: Any) -> Any:
    match given:
        case Tensor():
            return given._native
        case Texture():
            return given.tensor._native, given.format
        case Sampler():
            return given.filter, given.address
        case _ if layout is None:
            raise Error(f"`{name}` takes a tensor, a texture or a sampler, not {type(given).__name__}")
        case bytes():
            return given
    block = bytearray(size)
    _lay_out(given, layout, memoryview(block), name)
    return bytes(block)


def _lay_out(given: Any, layout: Any, block: memoryview, name: str) -> None:
    """Writes a value of a uniform or an immediate block where WGSL has it."""
    if "scalar" in layout:
        scalar = converted(given, element_type(layout["scalar"]), (), f"`{name}`")
        block[: scalar.nbytes] = scalar.tobytes()
    elif "members" in layout:
        members = _with_whole_matrices(layout["members"])
        if not isinstance(given, Mapping) or given.keys() != members.keys():
            raise Error(f"`{name}` takes a dict with the keys {list(members)}")
        for member, (offset, inner) in members.items():
            _lay_out(given[member], inner, block[offset:], f"{name}.{member}")
    else:
        if isinstance(given, Mapping) or not hasattr(given, "__len__") or len(given) != layout["len"]:
            raise Error(f"`{name}` takes {layout['len']} elements")
        for n, element in enumerate(given):
            _lay_out(element, layout["of"], block[n * layout["stride"] :], f"{name}[{n}]")


def _with_whole_matrices(members: list[tuple[str, int, Any]]) -> dict[str, tuple[int, Any]]:
    """In a uniform block the compiler makes a member of each column of a matrix with two rows. This joins them again."""
    joined: dict[str, tuple[int, Any]] = {}
    for member, offset, layout in members:
        matrix, _, column = member.rpartition("_col")
        if column.isdigit() and layout.get("len") == 2:
            first = joined[matrix][0] if matrix in joined else offset
            joined[matrix] = first, {"of": layout, "len": int(column) + 1, "stride": 2 * layout["stride"]}
        else:
            joined[member] = offset, layout
    return joined


def command(what: Kernel | Model, given: Sequence[Argument], named: Mapping[str, Argument], cover: Grid, groups: Grid) -> Any:
    if isinstance(what, Kernel):
        return what._command(given, named, cover, groups)
    if given or named or cover is not None or groups is not None:
        raise Error("a model runs on the tensors of its ports, and takes no arguments or grid")
    return what._native


class Recorder:
    """Takes the commands of a bundle. `Device.record` passes one."""

    def __init__(self) -> None:
        self._commands: list[Any] = []

    def run(self, what: Kernel | Model, /, *given: Argument, cover: Grid = None, groups: Grid = None, **named: Argument) -> None:
        """Adds what `Device.run` would queue."""
        self._commands.append(command(what, given, named, cover, groups))


class Bundle:
    """Commands that were recorded once. `Device.record` makes one."""

    def __init__(self, native: _native.Bundle) -> None:
        self._native = native

    def replay(self) -> None:
        """Queues its commands."""
        self._native.replay()
