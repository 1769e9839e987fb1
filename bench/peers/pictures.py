"""OpenCV as a peer, on one thread."""

import cv2
import numpy as np
from work import Array, Work, empty, random

OPENCV = f"OpenCV {cv2.__version__}"
cv2.setNumThreads(1)


def touched_mean(picture: Array, size: list[int]) -> Array:
    """Kernlet's area sampling gives each pixel that it touches the same weight, where OpenCV's weighs the edges."""
    sums, counts = picture.astype(np.int64), []
    for axis, new in enumerate(size):
        edges = np.arange(new + 1) * picture.shape[axis]
        starts, ends = edges[:-1] // new, -(-edges[1:] // new)
        running = np.insert(sums.cumsum(axis), 0, 0, axis)
        sums = running.take(ends, axis) - running.take(starts, axis)
        counts.append(ends - starts)
    count = np.outer(*counts)[..., None]
    return ((sums + count // 2) // count).astype(np.uint8)


def resize(sampling: str, shape: list[int], size: list[int]) -> Work:
    (x,), y = random(shape, dtype=np.uint8), empty([*size, shape[2]], np.uint8)
    args = (x, size[::-1], y, 0, 0, cv2.INTER_AREA if sampling == "area" else cv2.INTER_LINEAR)
    expected, tolerance = (touched_mean(x, size), 0) if sampling == "area" else (cv2.resize(*args).copy(), 1)
    return Work(OPENCV, [(cv2.resize, *args)], [x], [expected.reshape(y.shape)], tolerance)


def grey(pixels: str, height: int, width: int) -> Work:
    shape, code = {
        "RGB": ([height, width, 3], cv2.COLOR_RGB2GRAY),
        "YUYV": ([height, width, 2], cv2.COLOR_YUV2GRAY_YUY2),
        "NV12": ([height * 3 // 2, width], cv2.COLOR_YUV2GRAY_NV12),
    }[pixels]
    (x,), y = random(shape, dtype=np.uint8), empty([height, width], np.uint8)
    return Work(OPENCV, [(cv2.cvtColor, x, code, y)], [x], [cv2.cvtColor(x, code)], int(pixels == "RGB"))
