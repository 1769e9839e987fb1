"""Records what NumPy, SciPy and TFLite Micro's front end make of one synthetic sound, as little-endian arrays.

pip install numpy scipy pymicro-features
python tests/signal/record.py
"""

from pathlib import Path
from typing import Any

import numpy as np
from pymicro_features import MicroFrontend
from scipy import fft, signal

RATE = 16_000
FOLDER = Path(__file__).parent / "expected"


def sound() -> Any:
    """A chirp in noise, which is then faint, silent, and loud enough to clip."""
    time = np.arange(6400) / RATE
    wave = 0.3 * signal.chirp(time, 100, 0.4, 7000) + np.random.default_rng(1).normal(0, 0.05, len(time))
    gains = np.repeat([1, 1, 1, 0.002, 0, 9, 0.1, 1], 800)
    return np.clip(np.round(wave * gains * 32768), -32768, 32767).astype("<i2")


def mel_matrix(bands: int, length: int, low: float, high: float) -> Any:
    def mel(hertz: Any) -> Any:
        return 1127 * np.log1p(hertz / 700)

    edges, bins = np.linspace(mel(low), mel(high), bands + 2), mel(np.fft.rfftfreq(length, 1 / RATE))
    return np.array([np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(bands)])


def mfcc(frames: Any) -> Any:
    magnitudes = np.abs(np.fft.rfft(frames * signal.get_window("hann", frames.shape[-1]), 512))
    return fft.dct(np.log(magnitudes @ mel_matrix(40, 512, 20, 4000).T + 1e-6), norm="ortho")[..., :10]


def micro_features(pcm: Any) -> Any:
    frontend = MicroFrontend()
    outputs = [frontend.process_samples(step.tobytes()).features for step in pcm.reshape(-1, 160)]
    return np.round(np.array([features for features in outputs if features]) * 25.6)


def main() -> None:
    pcm = sound()
    x = pcm / 32768
    spectrum, real_spectrum = np.fft.fft(x[:1024].view(complex)), np.fft.rfft(x[:512])
    # The tests know this formula.
    taps = (np.arange(32) - 10) * (np.arange(32) % 3 - 0.5) / 300
    sections = np.vstack([signal.butter(2, 300, "high", fs=RATE, output="sos"), signal.cheby1(2, 1, 0.4, output="sos")])
    arrays = {
        "windows": [x[:64] * signal.get_window(name, 64) for name in ["hann", "hamming", "blackman"]],
        "fft": spectrum.view(float),
        "real_fft": real_spectrum.view(float),
        "magnitudes": np.abs(real_spectrum),
        "mel": mel_matrix(64, 512, 0, 8000) @ np.abs(real_spectrum),
        "log": np.log(np.abs(real_spectrum) + 0.25),
        "dct": fft.dct(x[:40], norm="ortho")[:13],
        "mfcc_480": mfcc(x[: 13 * 480].reshape(-1, 480)),
        "mfcc_512": mfcc(x[:512]),
        "fir": signal.lfilter(taps, 1, x[:600]),
        "sections": sections,
        "biquads": signal.sosfilt(sections, x[:600]),
    }
    for name, array in arrays.items():
        np.asarray(array, "<f4").tofile(FOLDER / f"{name}.f32")
    pcm.tofile(FOLDER / "sound.i16")
    micro_features(pcm).astype("<u2").tofile(FOLDER / "micro.u16")


if __name__ == "__main__":
    main()
