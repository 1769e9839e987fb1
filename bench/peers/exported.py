"""ONNX models, in ONNX Runtime with all its rewrites."""

from pathlib import Path

import numpy as np
import onnxruntime
from work import Work, random

# The extents of open axes, by the input's name and the axis. Any other is 1.
EXTENTS = {("input", 1): 576, ("input_ids", 1): 128, ("attention_mask", 1): 128, ("token_type_ids", 1): 128}
CONSTANTS = {"sr": 16000}


def find(folder: str) -> Work:
    return Work("", [], facts={"paths": sorted(str(path) for path in Path(folder).rglob("*.onnx"))})


def model(path: str, threads: int) -> Work:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    arrays, constants = {}, {}
    for port in session.get_inputs():
        shape = [n if isinstance(n, int) else EXTENTS.get((port.name, axis), 1) for axis, n in enumerate(port.shape)]
        if port.name in CONSTANTS:
            constants[port.name] = np.array(CONSTANTS[port.name])
        elif port.type == "tensor(int64)":
            arrays[port.name] = np.random.default_rng(1).integers(*(1000, 9000) if port.name == "input_ids" else (1, 2), shape)
        else:
            arrays[port.name] = random(shape)[0]
    expected, binding = session.run(None, arrays | constants), session.io_binding()
    for name, array in (arrays | constants).items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    for port in session.get_outputs():
        binding.bind_output(port.name)
    # The binding only borrows the arrays, so the call holds them.
    call = (lambda *_: session.run_with_iobinding(binding), arrays, constants)
    facts = {"shapes": {name: array.shape for name, array in arrays.items()}, "constants": {name: CONSTANTS[name] for name in constants}}
    # Quantised activations are rounded again after each layer, which spreads a last bit of difference.
    tolerance = 0.2 if "quantized" in path else 1e-4
    stacks = [array[None] for array in arrays.values()]
    return Work(f"ONNX Runtime {onnxruntime.__version__}", [call], stacks, expected, tolerance, threads, facts=facts)
