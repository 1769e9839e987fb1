"""Exports ResNet-18 and MobileNetV3 from PyTorch, with seeded weights, for `public.py` to run.

    pip install torch torchvision onnx
    python tests/onnx/export.py target/onnx
"""

import sys

import torch
import torchvision

for name in ["resnet18", "mobilenet_v3_small", "mobilenet_v3_large"]:
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    # Without the statistics of some batch, the activations of an untrained network fade to nothing.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(2, 3, 224, 224))
    path, picture = f"{sys.argv[1]}/{name}.onnx", torch.randn(1, 3, 224, 224)
    torch.onnx.export(model.eval(), (picture,), path, input_names=["x"], dynamic_axes={"x": {0: "batch"}}, dynamo=False)
