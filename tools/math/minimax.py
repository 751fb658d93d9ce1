"""Weighted minimax polynomials whose coefficients are floats."""

from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 45  # room for the cancellation in functions such as (sin(r) - r) / r^3
LAWSON_ROUNDS = 25

Function = Callable[[Any], Any]


def chebyshev_polynomials(low: Any, high: Any, count: int) -> list[list[Any]]:
    """The coefficients, in x, of the first polynomials of the range."""
    shift, scale = -(low + high) / (high - low), 2 / (high - low)
    basis = [[mp.mpf(1)], [shift, scale]]
    while len(basis) < count:
        triples = zip([*basis[-1], 0], [0, *basis[-1]], [*basis[-2], 0, 0], strict=True)
        basis.append([2 * (same * shift + lower * scale) - old for same, lower, old in triples])
    return basis


def lawson(matrix: Any, wanted: Any) -> Any:
    """Least squares, weighted again and again by the errors, which tends to the minimax answer."""
    weights = np.ones(len(wanted))
    for _ in range(LAWSON_ROUNDS):
        roots = np.sqrt(weights)
        answer = np.linalg.lstsq(matrix * roots[:, None], wanted * roots, rcond=1e-15)[0]
        errors = abs(matrix @ answer - wanted) + 1e-300
        weights = weights * errors / errors.max() + 1e-12  # no point drops out for good
        weights /= weights.max()
    return answer


def fit(
    function: Function,
    weight: Function,
    span: tuple[Any, Any],
    terms: int,
    dtype: Any,
    points: int = 300,
) -> tuple[list[float], float]:
    """The coefficients, constant term first, and the largest of weight * error.

    The terms are rounded to `dtype` in order, and after each the later ones are fitted again to
    what is left. Residuals are exact, so each fit also mends the rounding errors of the one before.
    """
    low, high = map(mp.mpf, span)
    nodes = np.cos(np.pi * (np.arange(points) + 0.5) / points)
    xs = [(low + high) / 2 + (high - low) / 2 * mp.mpf(node) for node in nodes]
    values = [function(x) for x in xs]
    weights = np.array([float(weight(x)) for x in xs])
    basis = chebyshev_polynomials(low, high, terms)
    coefficients = [mp.mpf(0)] * terms

    def residuals() -> Any:
        errors = [y - mp.polyval(coefficients[::-1], x) for x, y in zip(xs, values, strict=True)]
        return np.array(errors, float) * weights

    for first in [0, 0, *range(terms)]:  # the first fit takes three turns to pass double precision
        scales = np.array(xs, float) ** first * weights
        matrix = np.polynomial.chebyshev.chebvander(nodes, terms - 1 - first) * scales[:, None]
        for polynomial, amount in zip(basis, lawson(matrix, residuals()), strict=False):
            for power, coefficient in enumerate(polynomial, first):
                coefficients[power] += mp.mpf(amount) * coefficient
        coefficients[first] = mp.mpf(float(dtype(float(coefficients[first]))))
    return [float(c) for c in coefficients], float(abs(residuals()).max())
