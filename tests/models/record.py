"""Prints what TFLite Micro makes of the test cases: a name and the output bytes, in hex, on each line.

    pip install tflite-micro
    export KERNLET_CASES=$(mktemp -d)    # and KERNLET_COUNT=500, for more of each operator than are kept
    cargo test --workspace --test models -- --ignored write_cases
    python tests/models/record.py > tests/models/expected.txt

To compare a larger set, write it elsewhere and name that file in KERNLET_EXPECTED when the tests run.
"""

import importlib.metadata
import os
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro import runtime


def outputs(model: Path) -> bytes:
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=1 << 20)
    data = model.with_suffix(".in").read_bytes()
    index = 0
    while data:
        details = interpreter.get_input_details(index)
        values = np.frombuffer(data, details["dtype"], int(np.prod(details["shape"])))
        interpreter.set_input(values.reshape(details["shape"]), index)
        data, index = data[values.nbytes :], index + 1
    interpreter.invoke()
    count = 2 if model.name.startswith("network") else 1
    return b"".join(interpreter.get_output(n).tobytes() for n in range(count))


def main() -> None:
    print("# From record.py, with tflite-micro", importlib.metadata.version("tflite-micro"))
    models = Path(os.environ["KERNLET_CASES"]).glob("*.tflite")
    for model in sorted(models, key=lambda path: (path.stem.split("-")[0], int(path.stem.split("-")[1]))):
        print(model.stem, outputs(model).hex(), flush=True)


if __name__ == "__main__":
    main()
