"""Times a model's call from Python beside the same writes, replay and reads in a loop of Rust, on one thread.

    pip install ./bindings/python && python bench/python_call.py MODEL...
"""

import statistics
import sys
import timeit

import kernlet
import numpy as np

CALLS, TURNS = 100, 101


def compare(path: str) -> None:
    model = kernlet.open("soft", threads=1).load_model(path)
    inputs, outputs = ([np.zeros(port.tensor.shape, port.tensor.dtype) for port in side] for side in (model.inputs, model.outputs))
    rust, python = [], []
    for _ in range(TURNS):
        rust.append(timeit.timeit(lambda: model._native.call(inputs, outputs, CALLS), number=1) / CALLS * 1e6)
        python.append(timeit.timeit(lambda: model(*inputs), number=CALLS) / CALLS * 1e6)
    extra = statistics.median(own - other for own, other in zip(python, rust, strict=True))
    print(f"{path}: {statistics.median(rust):.1f} µs in Rust, and {extra:.1f} µs more from Python")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        compare(argument)
