"""OpenCV, and then LiteRT, from a 720p NV12 frame. Every array is made beforehand, and borders are painted once."""

from collections.abc import Callable

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from models import LITERT
from pictures import OPENCV
from work import Array, Work, empty

WIDTH, HEIGHT = 1280, 720


def scene() -> Array:
    """A drawn face on a wall with some grain, in NV12."""
    rgb = np.random.default_rng(1).integers(120, 150, (HEIGHT, WIDTH, 3), np.uint8)
    for centre, axes, colour in [
        ((640, 330), (190, 240), (50, 35, 25)),
        ((640, 380), (160, 215), (225, 175, 145)),
        *[((x, 335), (32, 15), (245, 245, 245)) for x in (575, 705)],
        *[((x, 335), (13, 13), (40, 30, 20)) for x in (575, 705)],
        ((640, 415), (22, 32), (200, 145, 120)),
        ((640, 495), (55, 18), (165, 70, 70)),
    ]:
        cv2.ellipse(rgb, centre, axes, 0, 0, 360, colour, -1)
    frame, planar = empty([HEIGHT * 3 // 2, WIDTH], np.uint8), cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    frame[:HEIGHT], frame[HEIGHT:] = planar[:HEIGHT], planar[HEIGHT:].reshape(2, -1).T.reshape(-1, WIDTH)
    return frame


def shrinker(frame: Array, side: int, height: int) -> tuple[Callable[[], object], Array]:
    """A call that converts and resizes the frame into the middle rows of a square picture, and that picture."""
    rgb, picture = empty([HEIGHT, WIDTH, 3], np.uint8), empty([side, side, 3], np.uint8)
    rows = picture[(side - height) // 2 :][:height]
    return lambda: cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, rgb), (side, height), rows), picture


def letterbox(side: int) -> Work:
    frame, signed = scene(), empty([side, side, 3], np.uint8)
    shrink, picture = shrinker(frame, side, side * HEIGHT // WIDTH)

    def call() -> None:
        shrink()
        np.bitwise_xor(picture, 128, signed)

    call()
    return Work(OPENCV, [(call,)], [frame], [signed.view(np.int8).copy()], 1)


def anchors(side: int) -> Array:
    """The centres of the anchors of MediaPipe's face detector, in pixels."""
    grids = [(np.mgrid[: side // stride, : side // stride][::-1] + 0.5) * stride for stride in (8, 16)]
    return np.concatenate([grid.reshape(2, -1).T.repeat(n, 0) for grid, n in zip(grids, (2, 6), strict=True)])


def finder(frame: Array, path: str, latest: bool, min_score: float) -> Callable[[], Array]:
    """A call that gives the corners of the boxes in the frame, the best first."""
    peer = Interpreter(path, num_threads=1, experimental_default_delegate_latest_features=latest)
    peer.allocate_tensors()
    (port,), results = peer.get_input_details(), [peer.tensor(port["index"]) for port in peer.get_output_details()]
    side, is_ssd, given = int(port["shape"][1]), len(results) == 4, peer.tensor(port["index"])
    shrink, picture = shrinker(frame, side, side if is_ssd else side * HEIGHT // WIDTH)
    centres, min_logit, invoke = anchors(side), np.log(min_score / (1 - min_score)), peer._interpreter.Invoke

    def ssd() -> Array:
        shrink()
        given()[0] = picture
        invoke()
        return results[0]()[0][results[2]()[0] >= min_score][:, [1, 0, 3, 2]] * side

    def mediapipe() -> Array:
        shrink()
        np.multiply(picture, np.float32(1 / 255), given()[0])
        invoke()
        logits = results[1]().ravel()
        (good,) = (logits >= min_logit).nonzero()
        found = results[0]()[0][good, :4]
        found[:, :2] += centres[good] - found[:, 2:] / 2
        found = found[list(cv2.dnn.NMSBoxes(found, 1 / (1 + np.exp(-logits[good])), 0, 0.4))]
        found[:, 2:] += found[:, :2]
        return found

    return ssd if is_ssd else mediapipe


def boxes(path: str) -> Work:
    frame, min_score = scene(), 0.3
    calls = [finder(frame, path, latest, min_score) for latest in (False, True)]
    best = calls[0]()[0].astype(np.float32)
    return Work(f"{OPENCV} and {LITERT}", [(call,) for call in calls], [frame], [best], 0.05, facts={"min_score": min_score})
