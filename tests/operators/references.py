"""Runs a model on one of the reference runtimes."""

import importlib.metadata
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

VERSIONS = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("ai-edge-litert", "tflite-micro"))

# For each run, the bytes of each input.
Inputs = list[list[bytes]]


def litert(model: bytes, reference: str, keep_all: bool = False) -> Any:
    resolver = OpResolverType.BUILTIN if reference == "Xnnpack" else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=keep_all
    )
    interpreter.allocate_tensors()
    interpreter.reset_all_variables()
    return interpreter


def array(data: bytes, details: dict[str, Any]) -> Any:
    return np.frombuffer(data, details["dtype"]).reshape(details["shape"])


def invoke(interpreter: Any, inputs: list[bytes]) -> list[Any]:
    for data, details in zip(inputs, interpreter.get_input_details(), strict=True):
        interpreter.set_tensor(details["index"], array(data, details))
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def with_shapes(model: bytes, inputs: list[bytes]) -> bytes:
    """TFLite Micro infers no shapes, so results that lack one get LiteRT's. If LiteRT fails, none changes."""
    tree = schema.ModelT.InitFromPackedBuf(model)
    main = tree.subgraphs[0]
    missing = [n for operator in main.operators for n in operator.outputs if len(main.tensors[n].shape) == 0]
    if not missing:
        return model
    try:
        interpreter = litert(model, "LiteRt", keep_all=True)
        invoke(interpreter, inputs)
    except (RuntimeError, ValueError) as error:
        print("  results keep their shapes, since LiteRT says:", error)
        return model
    shapes = {details["index"]: details["shape"] for details in interpreter.get_tensor_details()}
    for number in missing:
        main.tensors[number].shape = shapes.get(number, [])
    return packed(tree)


def packed(tree: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run(model: bytes, reference: str, runs: Inputs) -> list[list[Any]]:
    """For each run, the array of each output. `reference` is Micro, LiteRt or Xnnpack."""
    if reference != "Micro":
        interpreter = litert(model, reference)
        return [invoke(interpreter, inputs) for inputs in runs]
    micro = runtime.Interpreter.from_bytes(model, arena_size=64 << 20)
    count = schema.Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    outputs = []
    for inputs in runs:
        for index, data in enumerate(inputs):
            micro.set_input(array(data, micro.get_input_details(index)), index)
        micro.invoke()
        outputs.append([np.array(micro.get_output(index)) for index in range(count)])
    return outputs
