"""Runs public ONNX models through `kernlet infer`, and compares their outputs with ONNX Runtime's.

    pip install onnxruntime huggingface_hub
    python tests/onnx/public.py target/debug/kernlet target/onnx [BACKEND ...]

The folder gets the downloads. Any other `.onnx` file in it is run too, with 1 for each open extent.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

# The most that outputs may differ by, as the norm of the difference over that of the reference.
TOLERANCE = 1e-4
# A last bit of difference can move an activation to the next level, and each layer spreads that. ONNX Runtime's own
# rewrites, which are turned off here, move its result by 0.04.
QUANTISED_TOLERANCE = 0.1
# "The quick brown fox jumps over the lazy dog.", with two places of padding.
TOKENS = [101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102, 0, 0]
RATE, FRAME, CONTEXT = 16000, 512, 64

Arrays = dict[str, Any]


def infer(command: list[str], inputs: Arrays, outputs: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        for name, array in inputs.items():
            np.save(f"{folder}/in-{name}.npy", array)
        files = [f"--in={folder}/in-{name}.npy" for name in inputs] + [f"--out={folder}/{n}.npy" for n in range(outputs)]
        subprocess.run([*command, *files], check=True, stdout=subprocess.DEVNULL)
        return [np.load(f"{folder}/{n}.npy") for n in range(outputs)]


def distance(found: list[Any], expected: list[Any]) -> float:
    pairs = zip(found, expected, strict=True)
    return float(np.max([np.linalg.norm(np.ravel(a) - np.ravel(b)) / np.linalg.norm(b) for a, b in pairs]))


def sentence(command: list[str], session: Any) -> float:
    tokens = np.array([TOKENS], np.int64)
    inputs = {"input_ids": tokens, "attention_mask": np.sign(tokens), "token_type_ids": 0 * tokens}
    return distance(infer(command, inputs, 1), session.run(None, inputs))


def stream(command: list[str], session: Any) -> float:
    """A hum that swells, frame by frame. Each side carries its own state."""
    time = np.arange(CONTEXT + 4 * FRAME) / RATE
    sound = (time * sum(np.sin(2 * np.pi * 130 * k * time) / k for k in range(1, 20))).astype(np.float32)
    ours = theirs = [np.zeros((2, 1, 128), np.float32)]
    distances = []
    for start in range(0, len(sound) - CONTEXT, FRAME):
        frame = sound[None, start : start + CONTEXT + FRAME]
        ours = infer([*command, f"--constant=sr={RATE}"], {"input": frame, "state": ours[-1].reshape(2, 1, 128)}, 2)
        theirs = session.run(None, {"input": frame, "state": theirs[-1], "sr": np.array(RATE)})
        distances.append(distance(ours, theirs))
    return float(np.max(distances))


def noise(command: list[str], session: Any) -> float:
    shapes = {port.name: [n if isinstance(n, int) else 1 for n in port.shape] for port in session.get_inputs()}
    inputs = {name: np.random.default_rng(0).standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return distance(infer(command, inputs, len(session.get_outputs())), session.run(None, inputs))


def silero(folder: Path) -> str:
    member = "silero_vad/data/silero_vad.onnx"
    if not (folder / member).exists():
        download = ["pip", "download", "-q", "--no-deps", "-d", str(folder), "silero_vad==6.3"]
        subprocess.run([sys.executable, "-m", *download], check=True)
        with zipfile.ZipFile(next(folder.glob("silero_vad*.whl"))) as wheel:
            wheel.extract(member, folder)
    return str(folder / member)


def main() -> None:
    kernlet, folder, backends = sys.argv[1], Path(sys.argv[2]).resolve(), sys.argv[3:] or ["soft"]
    floats, quantised = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx", local_dir=folder / "all-MiniLM-L6-v2")
        for name in ["model", "model_quantized"]
    )
    models = [(silero(folder), stream, TOLERANCE), (floats, sentence, TOLERANCE), (quantised, sentence, QUANTISED_TOLERANCE)]
    models += [(str(path), noise, TOLERANCE) for path in sorted(folder.glob("*.onnx"))]
    failures, plain = 0, onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for path, compare, tolerance in models:
        session = onnxruntime.InferenceSession(path, plain)
        for backend in backends:
            found = compare([kernlet, "infer", path, f"--backend={backend}"], session)
            failures += not found <= tolerance
            print(f"{Path(path).relative_to(folder)} on {backend}: {found:.1e} from the reference, of {tolerance} allowed")
    sys.exit(failures)


if __name__ == "__main__":
    main()
