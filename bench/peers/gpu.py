"""The peers of the `ops` benchmark: cuBLAS with TF32 off, and PyTorch's add."""

import torch
from work import Work

torch.backends.cuda.matmul.allow_tf32 = False


def product(m: int, n: int, k: int, dtype: str) -> Work:
    a, b, c = (torch.randn(shape, device="cuda").to(getattr(torch, dtype)) for shape in [(m, k), (k, n), (m, n)])
    return Work("cuBLAS", [(lambda: torch.mm(a, b, out=c),)], wait=torch.cuda.synchronize)


def add(length: int) -> Work:
    a, b, c = (torch.randn(length, device="cuda") for _ in range(3))
    return Work("PyTorch's add", [(lambda: torch.add(a, b, out=c),)], wait=torch.cuda.synchronize)
