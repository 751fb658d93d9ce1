"""Prints seeded random uses of the FFT and signal ops, with SciPy's results, as numpy_cases.py."""

import warnings

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy_cases import (
    COMPLEXES,
    FLOATS,
    INEXACT,
    axes_of,
    axis_of,
    case,
    data,
    flip,
    pick,
    shape,
    whole,
)
from scipy import fft, signal

NORMS = ["backward", "ortho", "forward"]
DOUBLE = np.dtype("float64")


def transforms():
    for prefix, dtypes in [("", INEXACT), ("I", INEXACT), ("R", FLOATS), ("IR", COMPLEXES)]:
        function = getattr(fft, prefix.lower() + "fftn")
        for dtype in dtypes * (12 // len(dtypes)):
            x, norm = data(dtype, [whole(2, 7) for _ in range(whole(1, 4))]), pick(NORMS)
            axes = axes_of(x) or None
            count = len(axes) if axes else whole(1, x.ndim)
            lengths = pick([None, [whole(1, 9) for _ in range(count)]])
            case(prefix + "FFTND", [x, lengths, axes], function(x, lengths, axes, norm), norm=norm)
            for count, suffix in enumerate(["", "2D", "3D"][: x.ndim], 1):
                lengths = pick([None, [whole(1, 9) for _ in range(count)]])
                expected = function(x, lengths, range(-count, 0), norm)
                case(prefix + "FFT" + suffix, [x, lengths], expected, norm=norm)

    for n in range(1, 9):
        x = data("complex64", shape(1))
        axes = axes_of(x) or None
        case("FFTShift", [x, axes], fft.fftshift(x, axes))
        case("IFFTShift", [x, axes], fft.ifftshift(x, axes))
        case("FFTFreq", [n, np.float64(0.3)], fft.fftfreq(n, 0.3), dtype=DOUBLE)
        case("RFFTFreq", [n], fft.rfftfreq(n).astype("float32"))


def cosine_and_hilbert():
    for n in [*range(1, 11), 31, 64]:
        for dtype in [pick(FLOATS), pick(INEXACT)]:
            x = data(dtype, shape(1, empty=False))
            axis = axis_of(x)
            dims = list(x.shape)
            dims[axis] = n
            x = data(dtype, dims)
            for op, function in [("DCT", fft.dct), ("IDCT", fft.idct)]:
                for kind in (2, 3):
                    norm = pick(NORMS)
                    case(
                        op, [x, axis], function(x, kind, axis=axis, norm=norm), type=kind, norm=norm
                    )
            if dtype in FLOATS:
                case("Hilbert", [x, axis], signal.hilbert(x, axis=axis))


def convolutions():
    for dtype in INEXACT * 20:
        mode, rank = pick(["full", "same", "valid"]), whole(1, 3)
        sizes = [[whole(1, 40 // rank) for _ in range(rank)] for _ in range(2)]
        if mode == "valid":  # SciPy needs one operand to be the larger on every axis
            sizes = [np.max(sizes, 0), np.min(sizes, 0)][:: pick([1, -1])]
        x = data(dtype, sizes[0])
        kernel = data(pick([dtype, x.real.dtype]), sizes[1])
        case("FFTCorrelate", [x, kernel], signal.correlate(x, kernel, mode, "fft"), mode=mode)
        axes = axes_of(x) or list(range(rank))
        convolved = [axis % rank for axis in axes]
        dims = [sizes[1][i] if i in convolved else pick([1, x.shape[i]]) for i in range(rank)]
        kernel = data(kernel.dtype, dims)
        case("FFTConvolve", [x, kernel, axes], signal.fftconvolve(x, kernel, mode, axes), mode=mode)


def windows():
    for n in [1, 2, 7, 32]:
        for periodic in (False, True):
            how = {"periodic": periodic, "dtype": DOUBLE}
            for name in ["Hann", "Hamming", "Blackman", "BlackmanHarris", "Bartlett"]:
                if n != 2 or periodic:  # else all is rounding error
                    case(name + "Window", [n], signal.get_window(name.lower(), n, periodic), **how)
            for beta in (0.0, 8.6, 40.0):
                expected = signal.get_window(("kaiser", beta), n, periodic)
                case("KaiserWindow", [n], expected, beta=beta, **how)


def mel_banks():
    def to_mel(hz, scale):
        if scale == "htk":
            return 2595 * np.log10(1 + hz / 700)
        return 3 * hz / 200 if hz < 1000 else 15 + 27 * np.emath.logn(6.4, hz / 1000)

    def to_hertz(mel, scale):
        if scale == "htk":
            return 700 * (10 ** (mel / 2595) - 1)
        return np.where(mel < 15, 200 * mel / 3, 1000 * 6.4 ** ((mel - 15) / 27))

    for scale in ("htk", "slaney"):
        for norm, low, high in [("slaney", None, None), ("none", 1200, 7000)]:
            mels, n = whole(3, 20), pick([64, 101])
            ends = [to_mel(hz, scale) for hz in (low or 0, high or 8000)]
            corners = to_hertz(np.linspace(*ends, mels + 2), scale)
            hertz = fft.rfftfreq(n, 1 / 16000)
            bank = np.stack(
                [np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(mels)], 1
            )
            if norm == "slaney":
                bank *= 2 / (corners[2:] - corners[:-2])
            operands = [mels, n, 16000, low, high]
            case("MelFilterBank", operands, bank.astype("float32"), scale=scale, norm=norm)


def frames():
    for dtype in ["int32", "float32", "complex128"] * 10:
        count, length, hop = whole(1, 14), pick([whole(1, 9), 30]), pick([1, 2, whole(1, 11)])
        x = data(dtype, [*shape(0, 1), count, length])
        sums = np.zeros([*x.shape[:-2], (count - 1) * hop + length], dtype)
        for i in range(count):
            sums[..., i * hop : i * hop + length] += x[..., i, :]
        case("OverlapAdd", [x, hop], sums)
        case("Frame", [sums, length, hop], sliding_window_view(sums, length, -1)[..., ::hop, :])


def short_time():
    """SciPy's older pair frames as PyTorch does, but scales by the window's sum."""
    for dtype in INEXACT * 10:
        n, center, normalized = whole(4, 24), flip(), flip()
        hop, taps = whole(1, n // 2), pick([n, n - 1]) if center and n > 6 else n
        window = 1 + abs(data("float64", [taps]))
        padded = np.pad(window, [(n - taps) // 2, (n - taps + 1) // 2])
        x = data(dtype, [*shape(0, 1, empty=False), whole(n, 5 * n)])
        mode, boundary = pick([("reflect", "even"), ("constant", "zeros"), ("edge", "constant")])
        onesided = dtype in FLOATS
        how = {"center": center, "normalized": normalized, "onesided": onesided}
        framing = {"window": padded, "nperseg": n, "noverlap": n - hop}
        gain = padded.sum() / (np.sqrt(n) if normalized else 1)
        _, _, bins = signal.stft(
            x.astype(np.promote_types(dtype, DOUBLE)),
            return_onesided=onesided,
            boundary=boundary if center else None,
            padded=False,
            **framing,
        )
        spectrum_type = np.promote_types(dtype, "complex64")
        case(
            "STFT",
            [x, n, hop, window],
            (bins.mT * gain).astype(spectrum_type),
            pad_mode=mode,
            **how,
        )

        bins = data(spectrum_type, bins.shape)
        _, full = signal.istft(
            bins / gain, nfft=n, input_onesided=onesided, boundary=False, **framing
        )
        margin = n // 2 * center
        length = pick([None, whole(1, full.shape[-1] + 3 if taps == n else x.shape[-1] - hop)])
        longer = np.concatenate([full, np.zeros_like(full), np.zeros_like(full)], -1)
        expected = longer[..., margin : margin + length if length else full.shape[-1] - margin]
        case("ISTFT", [bins.mT, n, hop, window, length], expected.astype(dtype), **how)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "NOLA")  # of samples that centring drops
    for family in (
        transforms,
        cosine_and_hilbert,
        convolutions,
        windows,
        mel_banks,
        frames,
        short_time,
    ):
        family()
