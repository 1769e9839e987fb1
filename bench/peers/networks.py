"""MobileNetV2 and ResNet-18 with random weights, as PyTorch runs them at its best.

Batch norms are folded, cuDNN searches for its kernels, TF32 is off, and a CUDA graph replays the whole network.
Kernlet builds its graph from the same list of layers, and gets the same weights.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch.nn import functional
from work import Work

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


@dataclass
class Layer:
    """It reads one tensor and makes the next. Tensor 0 is the picture."""

    # `convolution`, `max` or `mean`.
    kind: str
    source: int
    results: int
    side: int = 1
    stride: int = 1
    groups: int = 1
    # The tensor that is added to the sums.
    residual: int | None = None
    # `relu`, `relu6` or nothing.
    activation: str = ""


def mobilenet_v2() -> list[Layer]:
    layers = [Layer("convolution", 0, 32, 3, 2, activation="relu6")]
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, results, blocks, stride in stages:
        for block in range(blocks):
            start, wide = len(layers), layers[-1].results * expansion
            if expansion > 1:
                layers.append(Layer("convolution", start, wide, activation="relu6"))
            layers.append(Layer("convolution", len(layers), wide, 3, 1 if block else stride, wide, activation="relu6"))
            layers.append(Layer("convolution", len(layers), results, residual=start if block else None))
    return classified([*layers, Layer("convolution", len(layers), 1280, activation="relu6")])


def resnet_18() -> list[Layer]:
    layers = [Layer("convolution", 0, 64, 7, 2, activation="relu"), Layer("max", 1, 64, 3, 2)]
    for results in [64, 64, 128, 128, 256, 256, 512, 512]:
        start = shortcut = len(layers)
        stride = results // layers[-1].results
        if stride > 1:
            layers.append(Layer("convolution", start, results, stride=stride))
            shortcut = len(layers)
        layers.append(Layer("convolution", start, results, 3, stride, activation="relu"))
        layers.append(Layer("convolution", len(layers), results, 3, residual=shortcut, activation="relu"))
    return classified(layers)


def classified(layers: list[Layer]) -> list[Layer]:
    return [*layers, Layer("mean", len(layers), layers[-1].results), Layer("convolution", len(layers) + 1, 1000)]


Weights = list[tuple[torch.Tensor, torch.Tensor]]


def run(layers: list[Layer], weights: Weights, picture: torch.Tensor, fuses: bool) -> torch.Tensor:
    """With `fuses`, cuDNN adds the bias and the residual and takes the ReLU in a convolution's own kernel."""
    tensors, rest = [picture], iter(weights)
    for layer in layers:
        x, border = tensors[layer.source], layer.side // 2
        if layer.kind != "convolution":
            is_max = layer.kind == "max"
            y = functional.max_pool2d(x, layer.side, layer.stride, border) if is_max else x.mean((2, 3), True)
            tensors.append(y)
            continue
        filters, bias = next(rest)
        how = ([layer.stride] * 2, [border] * 2, [1, 1], layer.groups)
        if fuses and layer.activation == "relu" and layer.residual is None:
            y = torch.cudnn_convolution_relu(x, filters, bias, *how)
        elif fuses and layer.activation == "relu" and layer.residual is not None:
            y = torch.cudnn_convolution_add_relu(x, filters, tensors[layer.residual], 1, bias, *how)
        else:
            y = functional.conv2d(x, filters, bias, *how)
            y = y if layer.residual is None else y.add_(tensors[layer.residual])
            y = y.clamp_(0, 6 if layer.activation == "relu6" else None) if layer.activation else y
        tensors.append(y)
    return tensors[-1]


def captured(
    layers: list[Layer], weights: Weights, picture: torch.Tensor, order: torch.memory_format, fuses: bool
) -> Callable[[], None]:
    """Gives a call that replays the network and waits for it, as Kernlet's side does."""
    weights = [(filters.cuda().contiguous(memory_format=order), bias.cuda()) for filters, bias in weights]
    picture, graph = picture.cuda().contiguous(memory_format=order), torch.cuda.CUDAGraph()
    run(layers, weights, picture, fuses)
    with torch.cuda.graph(graph):
        run(layers, weights, picture, fuses)

    def replay(_kept: object = (weights, picture)) -> None:
        graph.replay()
        torch.cuda.synchronize()

    return replay


def network(name: str, on_gpu: bool) -> Work:
    """Without a GPU it runs on the CPU, which serves only to check the benchmark."""
    torch.manual_seed(1)
    layers, weights = {"MobileNetV2": mobilenet_v2, "ResNet-18": resnet_18}[name](), []
    channels, picture = [3, *(layer.results for layer in layers)], torch.randn(1, 3, 224, 224)
    for layer in layers:
        if layer.kind == "convolution":
            filters = torch.randn(layer.results, channels[layer.source] // layer.groups, layer.side, layer.side)
            weights.append((filters * (2 / filters[0].numel()) ** 0.5, torch.randn(layer.results) / 10))
    orders = [torch.contiguous_format, torch.channels_last]
    ways = [(order, fuses) for order in orders for fuses in [False, True] if on_gpu]
    calls: list[tuple[Any, ...]] = [(captured(layers, weights, picture, *way),) for way in ways]
    calls = calls or [(run, layers, weights, picture, False)]
    ours = [picture.permute(0, 2, 3, 1), *(x for filters, bias in weights for x in [filters.permute(2, 3, 1, 0), bias])]
    inputs, expected = [x.contiguous().numpy() for x in ours], [run(layers, weights, picture, False).numpy()]
    facts = {"layers": [asdict(layer) for layer in layers]}
    return Work(f"PyTorch {torch.__version__}", calls, inputs, expected, tolerance=1e-4, facts=facts)
