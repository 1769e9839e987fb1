"""The peers of the `ops` benchmark: `peers.py gpu` or `peers.py cpu` prints a name and seconds on each line."""

import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module


def report(name: str, repeats: int, work: Callable[[], object], wait: Callable[[], object]) -> None:
    """Prints the median time of one call, over seven batches after a second of warming up."""
    start = time.perf_counter()
    while time.perf_counter() - start < 1:
        work()
        wait()
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        wait()
        seconds.append((time.perf_counter() - start) / repeats)
    print(name, statistics.median(seconds))


def gpu() -> None:
    """cuBLAS with TF32 off, and PyTorch's add."""
    torch = import_module("torch")
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b, c = (torch.randn(4096, 4096, device="cuda") for _ in range(3))
    report("f32", 10, lambda: torch.mm(a, b, out=c), torch.cuda.synchronize)
    a, b, c = a.half(), b.half(), c.half()
    report("f16", 10, lambda: torch.mm(a, b, out=c), torch.cuda.synchronize)
    a, b, c = (torch.randn(shape, device="cuda") for shape in [(4000, 3900), (3900, 4100), (4000, 4100)])
    report("ragged", 10, lambda: torch.mm(a, b, out=c), torch.cuda.synchronize)
    a, b, c = (torch.randn(64 << 20, device="cuda") for _ in range(3))
    report("add", 100, lambda: torch.add(a, b, out=c), torch.cuda.synchronize)


def cpu() -> None:
    """OpenBLAS, through NumPy, on as many threads as OPENBLAS_NUM_THREADS says."""
    numpy = import_module("numpy")
    a, b, c = numpy.random.default_rng(1).standard_normal((3, 1024, 1024), dtype="float32")
    report("f32", 10, lambda: numpy.matmul(a, b, out=c), lambda: None)


if __name__ == "__main__":
    {"gpu": gpu, "cpu": cpu}[sys.argv[1]]()
