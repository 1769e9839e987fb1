"""ONNX Runtime as a peer, on one thread, with constant weights and bound inputs and outputs."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from work import Array, Call, Work, empty, random


def bound(x: Array, filters: Array, bias: Array, y: Array, channels_last: bool) -> Call:
    """One run of a session that reads `x` and writes `y`. It folds the transposes into its own changes of layout."""
    ends = ["first", "sums"] if channels_last else ["x", "y"]
    nodes = [helper.make_node("Conv", [ends[0], "filters", "bias"], ends[1:], pads=[filters.shape[1] // 2] * 4)]
    if channels_last:
        nodes.insert(0, helper.make_node("Transpose", ["x"], ends[:1], perm=[0, 3, 1, 2]))
        nodes.append(helper.make_node("Transpose", ends[1:], ["y"], perm=[0, 2, 3, 1]))
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, a.shape)] for name, a in [("x", x), ("y", y)]]
    weights = [numpy_helper.from_array(filters.transpose(0, 3, 1, 2), "filters"), numpy_helper.from_array(bias, "bias")]
    graph = helper.make_graph(nodes, "convolution", *ports, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output("y", onnxruntime.OrtValue.ortvalue_from_numpy(y))
    # The binding only borrows the arrays, so the call holds them.
    return (lambda *_: session.run_with_iobinding(binding), x, y)


def same(side: int, channels: int, count: int, taps: int) -> Work:
    """A square picture, padded so that the result has its size. The peer may have either order of axes."""
    inputs = x, filters, bias = random([1, side, side, channels], [count, taps, taps, channels], [count])
    y, planes = empty([1, side, side, count]), np.ascontiguousarray(x.transpose(0, 3, 1, 2))
    calls = [bound(x, filters, bias, y, True), bound(planes, filters, bias, empty([1, count, side, side]), False)]
    calls[0][0]()
    return Work(f"ONNX Runtime {onnxruntime.__version__}", calls, inputs, [y.copy()])
