"""Fits the constants of kernels/math_coefficients.h and kernels/math_tables.h, and writes them in.

Run it as `./dev fit-math`. The headers say what each constant stands for, and only those that come
out otherwise are rewritten. Afterwards, measure with `./dev bazel run //tools/bench:accuracy`.
"""

import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from minimax import Function, fit

KERNELS = Path(__file__).resolve().parents[2] / "kernels"

Constants = Iterator[tuple[str, Any]]  # each name, with a number, a list or a list of lists


def of_root(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def tail(scale: Any, factor: Function) -> Function:
    """ln(factor(t) erfc(scale t)) + (scale t)^2, in w = (t - 2) / (t + 2)."""

    def function(w: Any) -> Any:
        t = 2 * (1 + w) / (1 - w)
        return mp.log(factor(t) * mp.erfc(scale * t)) + (scale * t) ** 2

    return function


def coefficients(dtype: Any) -> Constants:
    """Each weight turns a polynomial's error into the relative error of the function it serves."""
    single = dtype is np.float32
    # A little past each reduced range, as the reduction rounds.
    exp = (-mp.log(2) / 2 * 1.001, mp.log(2) / 2 * 1.001)
    log = (0, 0.17158**2)
    trig = (0, (mp.pi / 4 * 1.01) ** 2)
    # The function, its weight, its range, and its terms in float32 and in float64.
    fits: dict[str, tuple[Function, Function, tuple[Any, Any], int, int]] = {
        "kExp": (lambda r: mp.expm1(r) / r, lambda r: abs(r) / mp.exp(r), exp, 5, 0),
        "kExpm1": (
            lambda r: (mp.expm1(r) - r) / r**2, lambda r: abs(r * r / mp.expm1(r)), exp, 5, 10),
        "kLog": (of_root(lambda s: 2 * (mp.atanh(s) - s) / s**3), lambda z: z / 2, log, 3, 7),
        "kLogTail": (
            of_root(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5), lambda z: z * z / 2,
            log, 0, 8),
        "kSin": (of_root(lambda r: (mp.sin(r) - r) / r**3), lambda z: z, trig, 3, 6),
        "kCos": (
            of_root(lambda r: (mp.cos(r) - 1) / r**2), of_root(lambda r: r * r / mp.cos(r)),
            trig, 4, 7),
        "kAsin": (of_root(lambda x: (mp.asin(x) - x) / x**3), lambda z: z, (0, 0.25), 5, 12),
        "kAtan": (of_root(lambda x: (mp.atan(x) - x) / x**3), lambda z: z, (0, 1), 8, 20),
        "kErf": (
            lambda x: -mp.log(mp.erfc(x)) / x - 1, lambda x: x * mp.erfc(x) / mp.erf(x),
            (0, 4 if single else 6), 8, 24),
        "kErfc": (
            tail(1, lambda t: 2 * t + 1), lambda _: 1, (-1, 0.68 if single else 0.865), 14, 32),
        "kGelu": (
            tail(1 / mp.sqrt(2), lambda t: t + 1), lambda _: 1,
            (-1, 0.765 if single else 0.903), 11, 29),
    }  # fmt: skip
    for name, (function, weight, span, in_float32, in_float64) in fits.items():
        if terms := in_float32 if single else in_float64:
            yield name, polynomial(name, function, weight, span, terms, dtype)


def polynomial(
    name: str, function: Function, weight: Function, span: Any, terms: int, dtype: Any, **more: int
) -> list[float]:
    values, error = fit(function, weight, span, terms, dtype, **more)
    print(f"{name:16}{dtype.__name__}{terms:3} terms, {2 * error / np.finfo(dtype).eps:6.3f} u")
    return values


def piece(name: str, function: Function, weight: Function, span: Any, terms: int) -> list[float]:
    """A polynomial on one of a table's narrow ranges, which need few points."""
    return polynomial(name, function, weight, span, terms, np.float32, points=60)


def floats_from(start: float, steps: range, step: float = 2.0**-24) -> Any:
    return (np.float32(start) + np.array(steps) * step).astype(np.float32).astype(float)


def rounding(values: Any) -> Any:
    return abs(values.astype(np.float32) - values)


def exp_table() -> Constants:
    powers = 2 ** (np.arange(32) / 32)
    yield "kPowersOfTwo", powers
    yield "kPowersOfTwoLow", powers - powers.astype(np.float32)
    half = mp.log(2) / 64 * 1.002
    yield "kExpTerms", piece("kExpTerms", lambda r: mp.expm1(r) / r, abs, (-half, half), 2)


def tanh_table() -> Constants:
    # 15 steps must reach where tanh rounds to 1. The first entries' errors count the most.
    steps = floats_from(0.59, range(200_000))
    errors = sum({1: 6, 2: 2}.get(k, 1) * rounding(np.tanh(k * steps)) for k in range(1, 15))
    step = steps[np.argmin(errors)]
    tanhs = list(np.tanh(step * np.arange(1, 15)))
    yield "kTanhStep", step
    yield "kTanhs", [-0.0, *tanhs, 1, -1, -1, *(-value for value in reversed(tanhs))]
    coth = of_root(lambda r: (r * mp.coth(r) - 1) / r**2)
    yield "kCothTerms", piece("kCothTerms", coth, lambda z: z, (0, (step / 2 * 1.001) ** 2), 2)


def log_table() -> Constants:
    log2 = float(np.float32(np.log(2)))
    entries = []
    for k in range(32, 62):
        reciprocals = floats_from(31 / k, range(-300, 300))
        logarithms = -np.log(reciprocals) + (log2 - np.log(2) if k > 31 * 2**0.5 else 0)
        best = rounding(logarithms).argmin()
        entries.append((reciprocals[best], logarithms[best]))
    reciprocals, logarithms = np.array([*entries, (0.5, log2), (1, 0)], np.float32).astype(float).T
    yield "kReciprocals", reciprocals
    yield "kLogarithms", logarithms
    yield "kLogarithmsLow", -np.log(reciprocals) - logarithms
    span = (-1 / 63.5, 1 / 61.5)
    yield "kLogTerms", piece("kLogTerms", lambda r: mp.log1p(r) / r, lambda _: 1, span, 4)


def columns(rows: list[Any]) -> Any:
    return np.array(rows).T.tolist()


def around(name: str, function: Function, centre: Any, span: Any, terms: int) -> list[float]:
    return piece(
        name, lambda r: function(centre + r), lambda r: 1 / function(centre + r), span, terms
    )


def erf_table() -> Constants:
    first = [0, *piece("kErfPieces 0", lambda r: mp.erf(r) / r, lambda _: 1, (0, 1 / 16), 4)]
    others = [around(f"kErfPieces {k}", mp.erf, k / 8, (-1 / 16, 1 / 16), 5) for k in range(1, 32)]
    yield "kErfPieces", columns([first, *others])


def gelu_table() -> Constants:
    def edge(k: float) -> Any:
        """The t at which t (2 + 5t / 16) is k."""
        return (np.sqrt(4 + 1.25 * max(k, 0)) - 2) / 0.625

    centres, pieces = [], []
    for k in range(32):
        low, high = edge(k - 0.501), edge(k + 0.501)
        # A centre near the middle, at which the constant term rounds little.
        near = floats_from((low + high) / 2, range(40), 2.0**-18) if k else np.zeros(1)
        values = np.array([float(mp.ncdf(-t)) for t in near])
        centres.append(centre := near[(rounding(values) / values).argmin()])
        span = (low - centre, high - centre)
        pieces.append(around(f"kGeluPieces {k}", lambda t: mp.ncdf(-t), centre, span, 7))
    yield "kGeluCentres", centres
    yield "kGeluPieces", columns(pieces)


def initializer(value: Any, dtype: Any) -> str:
    if np.ndim(value) == 0:
        return str(dtype(value)) + ("f" if dtype is np.float32 else "")
    return "{" + ", ".join(initializer(item, dtype) for item in value) + "}"


def write(header: str, constants: Constants, dtype: Any) -> None:
    path = KERNELS / header
    before = text = path.read_text()
    kind = "(?:float|Table)" if dtype is np.float32 else "double"
    for name, value in constants:
        found = re.search(rf"^( *)\w+ constexpr {kind} {name}(?:\[\])? = ([^;]*)", text, re.M)
        if found is None:
            raise SystemExit(f"fit-math: {header} has no {name} in {dtype.__name__}")
        fresh = initializer(value, dtype)
        if fresh.replace(" ", "") == "".join(found[2].split()):
            continue
        if fresh.startswith("{"):
            indent = found[1] + "    "
            fill = textwrap.TextWrapper(99, indent, indent, break_on_hyphens=False).fill
            fresh = "{\n" + "\n".join(map(fill, re.split(r"(?<=},) ", fresh[1:])))
        print(f"{name} in {dtype.__name__} has changed")
        text = text[: found.start(2)] + fresh + text[found.end(2) :]
    if text != before:
        path.write_text(text)


def main() -> None:
    print("Errors are weighted, and in units u of 2^-24 or 2^-53.")
    for dtype in (np.float32, np.float64):
        write("math_coefficients.h", coefficients(dtype), dtype)
    tables: list[Callable[[], Constants]] = [
        exp_table,
        tanh_table,
        log_table,
        erf_table,
        gelu_table,
    ]
    for table in tables:
        write("math_tables.h", table(), np.float32)


if __name__ == "__main__":
    main()
