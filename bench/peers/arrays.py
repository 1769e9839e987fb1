"""NumPy as a peer. It writes to arrays that already exist wherever it can, and keeps no temporary ones."""

from collections.abc import Callable

import numpy as np
import threadpoolctl
from work import Array, Call, Work, empty, random

NUMPY = f"NumPy {np.__version__}"
BLAS = threadpoolctl.ThreadpoolController().select(user_api="blas")
Shape = list[int]


def product(m: int, n: int, k: int, transposed: bool, dtype: str, threads: int) -> Work:
    """The peer multiplies f32 even where Kernlet has f16, for which NumPy has no BLAS."""
    BLAS.limit(limits=threads)
    inputs = random([m, k], [n, k] if transposed else [k, n], dtype=dtype)
    a, b, c = empty([m, k]), empty(inputs[1].shape), empty([m, n])
    a[...], b[...] = inputs
    b = b.T if transposed else b
    expected = (a.astype(np.float64) @ b).astype(dtype)
    peer = ", ".join(f"OpenBLAS {blas['version']} ({blas.get('architecture')})" for blas in BLAS.info())
    calls: list[Call] = [(np.matmul, a, b, c), (a.dot, b, c)]
    return Work(peer or NUMPY, calls, inputs, [expected], 1e-3 if dtype == "float16" else 1e-5, threads)


def own(calls: list[Call], inputs: list[Array], y: Array, tolerance: float = 1e-5) -> Work:
    """A workload whose right result is what the first call leaves in `y`."""
    calls[0][0](*calls[0][1:])
    return Work(NUMPY, calls, inputs, [y.copy()], tolerance)


def arithmetic(name: str, left: Shape, right: Shape) -> Work:
    (a, b), y, ufunc = random(left, right), empty(left), getattr(np, name)
    return own([(lambda: ufunc(a, b, out=y),) if name == "maximum" else (ufunc, a, b, y)], [a, b], y)


def activate(name: str, shape: Shape) -> Work:
    (x,), y, zeros = random(shape), empty(shape), empty(shape)
    x *= 4

    def sigmoid() -> None:
        np.reciprocal(np.add(np.exp(np.negative(x, y), y), 1, y), y)

    def gelu() -> None:
        np.add(np.multiply(np.square(x, y), 0.044715 * 0.7978845608, y), 0.7978845608, y)
        np.add(np.tanh(np.multiply(y, x, y), y), 1, y)
        np.multiply(np.multiply(y, x, y), 0.5, y)

    calls: dict[str, list[Call]] = {
        "relu": [(lambda: np.maximum(x, 0, out=y),), (lambda: np.maximum(x, zeros, out=y),)],
        "tanh": [(np.tanh, x, y)],
        "sigmoid": [(sigmoid,)],
        "gelu": [(gelu,)],
    }
    return own(calls[name], [x], y, 1e-4)


def cast(source: str, target: str, shape: Shape) -> Work:
    (x,), y = random(shape, dtype=source), empty(shape, target)
    return own([(np.copyto, y, x, "unsafe")], [x], y, 0)


def reduce(name: str, shape: Shape, axis: int) -> Work:
    (x,), y = random(shape), empty([1 if n == axis else side for n, side in enumerate(shape)])
    return own([(getattr(np, name).reduce, x, axis, None, y, True)], [x], y, 1e-4)


def arg_max(shape: Shape, axis: int) -> Work:
    (x,) = random(shape)
    return Work(NUMPY, [(x.argmax, axis)], [x], [x.argmax(axis).astype(np.uint32)], 0)


def prefix_sum(shape: Shape, axis: int) -> Work:
    (x,), y = random(shape), empty(shape)
    return own([(np.add.accumulate, x, axis, None, y)], [x], y, 1e-4)


def along_rows(ufunc: Array, shape: Shape) -> Callable[[Array], Array]:
    column = empty([*shape[:-1], 1])
    return lambda x: ufunc.reduce(x, -1, None, column, True)


def softmax(shape: Shape) -> Work:
    (x,), y, most, total = random(shape), empty(shape), along_rows(np.maximum, shape), along_rows(np.add, shape)
    return own([(lambda: np.divide(y, total(np.exp(np.subtract(x, most(x), y), y)), y),)], [x], y, 1e-4)


def layer_norm(shape: Shape) -> Work:
    (x, scale, shift), y, total = random(shape, shape[-1:], shape[-1:]), empty(shape), along_rows(np.add, shape)

    def call() -> None:
        np.subtract(x, total(x) / shape[-1], y)
        np.multiply(y, 1 / np.sqrt(np.vecdot(y, y)[..., None] / shape[-1] + 1e-5), y)
        np.add(np.multiply(y, scale, y), shift, y)

    return own([(call,)], [x, scale, shift], y, 1e-4)


def transpose(shape: Shape) -> Work:
    (x,), y = random(shape), empty(shape[::-1])
    return own([(np.copyto, y, x.T)], [x], y, 0)


def fft(rows: int, length: int) -> Work:
    (x,), y = random([rows, length, 2]), empty([rows, length, 2])
    signal, spectrum = (array.view(np.complex64)[..., 0] for array in (x, y))
    return own([(np.fft.fft, signal, None, -1, None, spectrum)], [x], y, 1e-4)


def fir(length: int, count: int) -> Work:
    BLAS.limit(limits=1)
    x, taps = random([length], [count])
    calls: list[Call] = [(np.convolve, x, taps), (np.correlate, x, taps[::-1].copy(), "full")]
    return Work(NUMPY, calls, [x, taps], [np.convolve(x, taps)[:length]])
