"""How a use of an op is described, together with what the peers do for the same result.

    Case("Sum", "rows", [Array(1000, 1000), [1]], lambda x: x.sum(1), lambda x: x.sum(1))

A case is tried in every type, and counts in those that Phasor takes.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from phasor import ops

INEXACT = ("float32", "float64", "complex64", "complex128")
TYPES = ("bool", "int8", "int32", "int64", "float16", *INEXACT)
# For ops that only move elements, and so know nothing of them but their size.
SIZES = ("int8", "float16", "float32", "float64", "complex128")
FLOATS = ("float16", "float32", "float64")
SINGLE = ("float32",)

Peer = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Layout:
    """An operand as a view of a dense array. In a graph the view is an op."""

    stored_shape: Callable[[int, int], tuple[int, int]]
    in_peer: Callable[[Any], Any]
    in_graph: Callable[[Any], Any]


LAYOUTS = {
    "transposed": Layout(lambda m, n: (n, m), lambda x: x.T, lambda x: ops.Transpose(x.scope, x)),
    "strided": Layout(
        lambda m, n: (m, 2 * n),
        lambda x: x[:, ::2],
        lambda x: ops.SliceAxes(x.scope, x, [0], [x.shape[1]], [1], [2]),
    ),
    "cropped": Layout(
        lambda m, n: (m, n + 1),
        lambda x: x[:, 1:],
        lambda x: ops.SliceAxes(x.scope, x, [1], [x.shape[1]], [1]),
    ),
}


@functools.cache
def noise(seed: int, uniform: bool) -> Any:
    generator = np.random.default_rng(seed)
    return (generator.random if uniform else generator.standard_normal)(1 << 21, np.float32)


@functools.lru_cache(maxsize=32)
def random_list(count: int, dtype: str, bounds: tuple[float, float] | None, seed: int) -> Any:
    kind = np.dtype(dtype).kind
    if kind == "c":
        return random_list(2 * count, np.finfo(dtype).dtype.name, bounds, seed).view(dtype)
    values = np.resize(noise(seed, bounds is not None), count)
    if kind == "b":
        return values > (0.5 if bounds else 0)
    if bounds:
        values = bounds[0] + values.astype(float) * (bounds[1] - bounds[0])
        return (values if kind == "f" else np.floor(values)).astype(dtype)
    if kind == "f":
        # The product fills the digits that float32 lacks.
        return values.astype(dtype) * math.sqrt(1.1)
    spread = min(np.iinfo(dtype).max // 6, 100_000)
    return ((values + 3).clip(0, 6) * spread if kind == "u" else values * spread).astype(dtype)


class Array:
    """An operand of random numbers: normal ones, or uniform ones between `bounds`."""

    def __init__(
        self,
        *shape: int,
        dtype: str | None = None,
        bounds: tuple[float, float] | None = None,
        layout: str | None = None,
        constant: bool = False,
        values: Any = None,
    ) -> None:
        self.layout = LAYOUTS[layout] if layout else None
        self.shape = self.layout.stored_shape(*shape) if self.layout else shape
        self.dtype = dtype
        self.bounds = bounds
        self.constant = constant
        self.values = values

    def make(self, dtype: str, seed: int) -> Any:
        if self.values is not None:
            return self.values
        count = math.prod(self.shape)
        return random_list(count, self.dtype or dtype, self.bounds, seed % 3).reshape(self.shape)


def indices(*shape: int, below: int) -> Array:
    return Array(*shape, dtype="int64", bounds=(0, below))


@dataclasses.dataclass
class Case:
    op: str
    variant: str
    # As the op's Python function takes them. The peers are given the Arrays among them.
    operands: Sequence[Any]
    numpy: Peer | None = None  # or SciPy
    torch: Peer | None = None
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)
    types: Sequence[str] = TYPES
    results: int = 1
    # The op has no operand of the case's type, and takes that as its attribute `dtype`.
    takes_dtype: bool = False
    # What is compared of each side's results, where they may rightly differ.
    essence: Callable[[list[Any]], list[Any]] = list
    tolerance: float = 0  # if more than the type's
    build: Callable[..., Any] | None = None  # in the place of the op's own function

    def only(self, *types: str) -> "Case":
        return dataclasses.replace(self, types=types)

    def arrays(self) -> Iterator[Array]:
        for operand in self.operands:
            for item in operand if isinstance(operand, list) else [operand]:
                if isinstance(item, Array):
                    yield item


def both(function: Peer) -> tuple[Peer, Peer]:
    return function, function


def first_only(results: list[Any]) -> list[Any]:
    """For ops whose indices depend on how ties are broken."""
    return results[:1]
