"""LiteRT with XNNPACK as a peer. The inputs and the right outputs are those of the tests of public models."""

import functools
import importlib.metadata
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from work import Array, Call, Work, random

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/operators"))
import public
import references

LITERT = f"LiteRT {importlib.metadata.version('ai-edge-litert')}"
FILTERED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
QUANTISED = (schema.TensorType.INT8, schema.TensorType.UINT8, schema.TensorType.INT16)


def find(folders: list[str], wheels: str | None) -> list[str]:
    paths = public.download(Path(wheels)) if wheels else []
    for folder in map(Path, folders):
        found = [folder] if folder.is_file() else sorted(folder.rglob("*.tflite"))
        if not found:
            raise ValueError(f"{folder} has no model")
        paths += found
    return list(map(str, paths))


def mended(model: bytes) -> bytes:
    """Old files give a bias the quantised axis of its filters, which LiteRT refuses. Nothing else changes."""
    tree = schema.ModelT.InitFromPackedBuf(model)
    tensors = [tensor for tensor in tree.subgraphs[0].tensors if tensor.quantization and tensor.shape is not None]
    biases = [tensor for tensor in tensors if len(tensor.shape) == 1 and tensor.quantization.quantizedDimension]
    for bias in biases:
        bias.quantization.quantizedDimension = 0
    return references.packed(tree) if biases else model


@functools.lru_cache(1)
def case(path: str) -> tuple[bytes, list[Array], list[Array], bool]:
    """The model for LiteRT, its stacked inputs and outputs, and whether it is quantised."""
    model, inputs, choices = public.prepare(Path(path))
    main = schema.ModelT.InitFromPackedBuf(model).subgraphs[0]
    quantised = any(main.tensors[n].type in QUANTISED for operator in main.operators for n in operator.outputs)
    # For floats XNNPACK agrees with the reference kernels, in a small part of their time.
    _, expected = public.expect(model, inputs, choices if quantised else choices[::-1])
    return mended(model), inputs, expected, quantised


def has_memory(peer: Any, tensor: int) -> bool:
    """LiteRT gives none to a tensor that stays inside XNNPACK."""
    try:
        peer.get_tensor(tensor)
    except ValueError:
        return False
    return True


def load(model: bytes, inputs: list[Array], threads: int, latest: bool) -> tuple[Call, int]:
    """A call of the C++ interpreter with its inputs in place, and how many layers with filters XNNPACK left."""
    peer = Interpreter(model_content=model, num_threads=threads, experimental_default_delegate_latest_features=latest)
    peer.allocate_tensors()
    references.invoke(peer, [array[0].tobytes() for array in inputs])
    ops = peer._get_ops_details()
    delegated = {tensor for op in ops if op["op_name"] == "DELEGATE" for tensor in op["outputs"]}
    results = {op["outputs"][0] for op in ops if op["op_name"] in FILTERED}
    left = sum(has_memory(peer, tensor) for tensor in results - delegated)
    # The bound method keeps the C++ object alive, and that borrows the bytes which `case` keeps.
    return (peer._interpreter.Invoke,), left


def model(path: str, threads: int) -> Work:
    content, inputs, expected, quantised = case(path)
    calls, notes, left = [], [], []
    for latest in (False, True):
        try:
            call, layers = load(content, inputs, threads, latest)
            calls.append(call)
            left.append(layers)
        except (RuntimeError, ValueError) as error:
            notes.append(f"LiteRT cannot run it: {str(error).splitlines()[0]}")
    if calls:
        notes = [f"XNNPACK leaves {min(left)} layers with filters to LiteRT's own kernels"] if min(left) else []
    facts = {"quantised": quantised, "note": notes[0] if notes else None, "shape": public.SHAPES.get(Path(path).stem)}
    return Work(LITERT, calls, inputs, expected, public.TOLERANCE, threads, facts=facts)


def chain(layers: int) -> Work:
    """A file of pointwise convolutions, each with its own weights and each added to its input. It is the one input."""
    tree, main, shape = schema.ModelT(), schema.SubGraphT(), [1, 8, 8, 16]
    tree.version, tree.subgraphs, tree.buffers = 3, [main], [schema.BufferT()]
    main.tensors, main.operators = [], []
    codes = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.ADD)
    tree.operatorCodes = [schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in codes]

    def tensor(data: Array | None = None) -> int:
        if data is None:
            main.tensors.append(schema.TensorT(shape=shape))
        else:
            main.tensors.append(schema.TensorT(shape=list(data.shape), buffer=len(tree.buffers)))
            tree.buffers.append(schema.BufferT(data=data.ravel().view(np.uint8)))
        return len(main.tensors) - 1

    def operator(code: int, inputs: list[int], **options: Any) -> int:
        result = tensor()
        main.operators.append(schema.OperatorT(opcodeIndex=code, inputs=inputs, outputs=[result], **options))
        return result

    main.inputs = [last := tensor()]
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    for filters, bias in zip(*random([layers // 2, 16, 1, 1, 16], [layers // 2, 16]), strict=True):
        inputs = [last, tensor(filters), tensor(bias)]
        sums = operator(0, inputs, builtinOptionsType=schema.BuiltinOptions.Conv2DOptions, builtinOptions=options)
        last = operator(1, [last, sums])
    main.outputs = [last]
    return Work("", [], [np.frombuffer(references.packed(tree), np.uint8)])
