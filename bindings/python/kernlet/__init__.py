"""Runs WGSL kernels and models on Vulkan, on GLES or in software. Start with `open`.

Objects free themselves, in any order. Other threads run while a call waits, and may share a device.
"""

from ._device import Device, Report, backends, open
from ._kernel import Bundle, Kernel, Recorder, Sampler
from ._model import Model, Port
from ._native import Error
from ._tensor import Tensor, Texture

__all__ = [
    "Bundle",
    "Device",
    "Error",
    "Kernel",
    "Model",
    "Port",
    "Recorder",
    "Report",
    "Sampler",
    "Tensor",
    "Texture",
    "backends",
    "open",
]
