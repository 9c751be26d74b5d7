"""A log-mel spectrogram, as speech models take it, for recordings of any length."""

from typing import Any

import numpy as np

import tgjit
from tgjit import array_api as xp

Array = Any
RATE, FRAME, HOP, BANDS = 16_000, 400, 160, 80


def mel_filters() -> Array:
    """[frequencies, bands]: triangles that are evenly spaced on the mel scale."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2))
    frequencies = np.fft.rfftfreq(FRAME, 1 / RATE)
    triangles = [np.interp(frequencies, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return np.stack(triangles, axis=1).astype(np.float32)


WINDOW = np.hanning(FRAME + 1)[:-1].astype(np.float32)
FILTERS = mel_filters()


@tgjit.jit
def spectrogram(signal: Array) -> Array:
    """[frames, bands], in decibels down to 80 below the loudest."""
    starts = xp.arange(1 + (signal.shape[0] - FRAME) // HOP) * HOP
    frames = signal[starts[:, None] + xp.arange(FRAME)]
    power = xp.abs(xp.fft.rfft(frames * WINDOW)) ** 2
    decibels = 10 * xp.log10(xp.maximum(power @ FILTERS, 1e-10))
    return xp.maximum(decibels, xp.max(decibels) - 80)


def tone(hertz: float, seconds: float) -> Array:
    return np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE).astype(np.float32)


def main() -> None:
    peaks = np.fft.rfftfreq(FRAME, 1 / RATE)[FILTERS.argmax(axis=0)]
    for hertz, seconds in (440, 0.5), (1000, 3.2), (4000, 30):
        picture = spectrogram(tone(hertz, seconds))
        loudest = peaks[picture.mean(axis=0).argmax()]
        print(f"{seconds} s at {hertz} Hz: {len(picture)} frames, loudest in the band at {loudest:.0f} Hz")
    print("compilations:", spectrogram.stats()["compilations"])


if __name__ == "__main__":
    main()
