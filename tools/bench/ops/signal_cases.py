"""Cases of the Fourier transforms and the signal ops. `./dev fft-sweep` has many more sizes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from case import INEXACT, SIZES, Array, Case
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal
from torch.nn import functional

REAL = ("float32", "float64")
COMPLEX = ("complex64", "complex128")


def transforms(n: int) -> Iterator[Case]:
    side = round(n ** (2 / 3))
    for prefix, types in [("", COMPLEX), ("I", COMPLEX), ("R", REAL), ("IR", COMPLEX)]:
        name = prefix.lower() + "fftn"
        for suffix, variant, shape, axes in [
            ("", "rows", [n, n], [1]),
            ("", "rows of 10", [n * n // 10, 10], [1]),
            ("2D", "square", [n, n], [0, 1]),
            ("3D", "cube", [side] * 3, [0, 1, 2]),
            ("ND", "columns", [n, n], [0]),
        ]:
            if prefix == "IR":
                shape[axes[-1]] = shape[axes[-1]] // 2 + 1
            operands = [Array(*shape), *([None, axes] if suffix == "ND" else [])]
            yield Case(
                prefix + "FFT" + suffix,
                variant,
                operands,
                partial(getattr(fft, name), axes=axes),
                partial(getattr(torch.fft, name), dim=axes),
                types=types,
            )
    x = Array(n, n)
    yield Case("FFTShift", "square", [x], fft.fftshift, torch.fft.fftshift, types=SIZES)
    yield Case("IFFTShift", "square", [x], fft.ifftshift, torch.fft.ifftshift, types=SIZES)
    for variant, axis in [("rows", 1), ("columns", 0)]:
        for op, function in [("DCT", fft.dct), ("IDCT", fft.idct), ("Hilbert", signal.hilbert)]:
            yield Case(
                op, variant, [x, axis], lambda a, f=function, i=axis: f(a, axis=i), types=REAL
            )
    for variant, pair in [
        ("lists", [Array(n * n // 4), Array(n)]),
        ("images", [Array(n // 2, n // 2), Array(n // 10, n // 10)]),
    ]:
        yield Case("FFTConvolve", variant, pair, signal.fftconvolve, types=INEXACT)
        yield Case(
            "FFTCorrelate",
            variant,
            pair,
            lambda a, b: signal.correlate(a, b, method="fft"),
            types=INEXACT,
        )


def tables(n: int) -> Iterator[Case]:
    size = n * n // 4
    for dtype in REAL:
        how: dict[str, Any] = {"types": [dtype], "takes_dtype": True}
        kind = getattr(torch, dtype)
        for op in ["FFTFreq", "RFFTFreq"]:
            yield Case(
                op,
                "list",
                [size],
                partial(getattr(fft, op.lower()), size),
                partial(getattr(torch.fft, op.lower()), size, dtype=kind),
                **how,
            )
        for name in ["Hann", "Hamming", "Blackman", "BlackmanHarris", "Bartlett", "Kaiser"]:
            window = ("kaiser", 12) if name == "Kaiser" else name.lower()
            in_torch = getattr(torch, name.lower() + "_window", None)
            yield Case(
                name + "Window",
                "list",
                [size],
                lambda w=window: signal.get_window(w, size),
                in_torch and (lambda f=in_torch, d=kind: f(size, dtype=d)),
                **how,
            )
        yield Case(
            "MelFilterBank",
            "htk",
            [n // 8 + 2, 4 * n, 16000],
            lambda: mel_bank(n // 8 + 2, 4 * n),
            attributes={"scale": "htk", "norm": "none"},
            **how,
        )


def mel_bank(bands: int, length: int) -> Any:
    corners = 700 * (np.geomspace(1, 1 + 8000 / 700, bands + 2) - 1)
    slopes = corners - fft.rfftfreq(length, 1 / 16000)[:, None]
    widths = np.diff(corners)
    return np.minimum(-slopes[:, :-2] / widths[:-1], slopes[:, 2:] / widths[1:]).clip(0)


def overlap_add(frames: Any, hop: int) -> Any:
    count, length = frames.shape
    size = (1, (count - 1) * hop + length)
    return functional.fold(frames.T, size, (1, length), stride=(1, hop)).reshape(-1)


def short_time(n: int) -> Iterator[Case]:
    length = 512 if n > 100 else 16
    hop = length // 4
    count = max(n * n // length, 8)
    samples = Array(count * hop)
    yield Case(
        "Frame",
        "by quarters",
        [samples, length, hop],
        lambda x: sliding_window_view(x, length)[::hop],
        lambda x: x.unfold(0, length, hop),
        types=SIZES,
    )
    yield Case(
        "OverlapAdd",
        "by quarters",
        [Array(count, length), hop],
        None,
        lambda x: overlap_add(x, hop),
    )
    for real, spectral in zip(REAL, COMPLEX, strict=True):
        window = torch.hann_window(length, dtype=getattr(torch, real))

        def stft(x: Any, center: bool = True, window: Any = window) -> Any:
            return torch.stft(x, length, window=window, center=center, return_complex=True).T

        def istft_step(bins: Any, state: Any, window: Any = window) -> Any:
            # The squares of Hann windows a quarter apart add up to 1.5.
            sums = overlap_add(torch.fft.irfft(bins) * window, hop)
            sums[: len(state)] += state
            return sums[: -len(state)] / 1.5

        bins = Array(count, length // 2 + 1, dtype=spectral)
        state = Array(values=np.zeros(length - hop, real))
        yield Case("STFT", "by quarters", [samples, length], None, stft, types=[real])
        yield Case(
            "ISTFT",
            "by quarters",
            [bins, length],
            None,
            lambda x, w=window: torch.istft(x.T, length, window=w),
            types=[spectral],
        )
        yield Case(
            "StreamingSTFT",
            "by quarters",
            [samples, state, length],
            None,
            lambda x, s, f=stft: f(torch.cat([s, x]), False),
            types=[real],
        )
        yield Case(
            "StreamingISTFT",
            "by quarters",
            [bins, state, length],
            None,
            istft_step,
            types=[spectral],
        )


FAMILIES = [transforms, tables, short_time]
