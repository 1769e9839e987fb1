"""The peer of the `models` benchmark: LiteRT with XNNPACK, as `litert.py FOLDER/NAME THREADS`.

For each count that it reads, it runs the model that many times, and prints the seconds of each run on one line.
"""

import sys
import time
from pathlib import Path

import flatbuffers
import numpy
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

FILTERED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")


def mended(path: str) -> bytes:
    """Old files give a bias the quantised axis of its filters, which LiteRT refuses. Nothing else changes."""
    model = schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)
    for tensor in model.subgraphs[0].tensors:
        if tensor.quantization is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def load(stem: str, threads: int) -> Interpreter:
    """Refuses to be a weaker peer than it claims: XNNPACK must have all filters, and the top class must be right."""
    interpreter = Interpreter(model_content=mended(f"{stem}.tflite"), num_threads=threads)
    interpreter.allocate_tensors()
    ops = interpreter._get_ops_details()
    delegated = {tensor for op in ops if op["op_name"] == "DELEGATE" for tensor in op["inputs"]}
    left = [op["index"] for op in ops if op["op_name"] in FILTERED and op["inputs"][1] not in delegated]
    if left:
        sys.exit(f"XNNPACK does not run layers {left} of {stem}")

    port = interpreter.get_input_details()[0]
    interpreter.set_tensor(port["index"], numpy.load(f"{stem}.in.npy")[0].reshape(port["shape"]))
    interpreter.invoke()
    got = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    if got.argmax() != numpy.load(f"{stem}.out.npy")[0].argmax():
        sys.exit(f"LiteRT's top class for {stem} is not TFLite Micro's")
    return interpreter


def seconds(interpreter: Interpreter) -> float:
    """The time of one inference, with the input already in place."""
    start = time.perf_counter()
    interpreter.invoke()
    return time.perf_counter() - start


if __name__ == "__main__":
    peer = load(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        print(*[seconds(peer) for _ in range(int(line))], flush=True)
