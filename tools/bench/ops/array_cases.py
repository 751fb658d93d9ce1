"""Cases of the ops that move, pick and sort elements."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from case import SINGLE, SIZES, TYPES, Array, Case, Peer, both, first_only, indices
from torch.nn import functional


def moving(
    op: str,
    variant: str,
    operands: list[Any],
    numpy: Peer | None,
    in_torch: Peer | None = None,
    **attributes: Any,
) -> Case:
    return Case(op, variant, operands, numpy, in_torch, attributes, SIZES)


def transpose(variant: str, shape: tuple[int, ...], order: list[int]) -> Case:
    return moving(
        "Transpose",
        variant,
        [Array(*shape), order],
        lambda x: x.transpose(order),
        lambda x: x.permute(order),
    )


def shapes(n: int) -> Iterator[Case]:
    x, size = Array(n, n), n * n
    binary = 1 << n.bit_length()
    yield transpose("square", (n, n), [1, 0])
    yield transpose("power of two", (binary, binary), [1, 0])
    for narrow in [3, 10]:
        yield transpose(f"from {narrow} columns", (size // narrow, narrow), [1, 0])
        yield transpose(f"to {narrow} columns", (narrow, size // narrow), [1, 0])
    yield transpose("rows of 10", (n, n // 10, 10), [1, 0, 2])
    yield transpose("3 axes reversed", (n // 10, n // 10, 100), [2, 1, 0])
    yield Case(
        "ConjugateTranspose",
        "square",
        [x],
        lambda a: np.conj(a.T, order="C"),
        lambda a: a.H.contiguous().resolve_conj(),
        types=("complex64", "complex128"),
    )
    yield moving("Reshape", "dense", [x, [-1]], *both(lambda a: a.reshape(-1)))
    yield moving("ExpandDims", "dense", [x, 0], *both(lambda a: a[None])).only(*SINGLE)
    yield moving("Squeeze", "dense", [Array(1, size)], *both(lambda a: a[0])).only(*SINGLE)
    for variant, small, shape in [
        ("a row", Array(n), [n, n]),
        ("a column", Array(n, 1), [n, n]),
        ("to 3 columns", Array(size // 3, 1), [size // 3, 3]),
    ]:
        yield moving(
            "BroadcastTo",
            variant,
            [small, shape],
            lambda a, to=shape: np.broadcast_to(a, to),
            lambda a, to=shape: a.expand(to),
        )
    yield moving(
        "Fill", "dense", [[n, n], Array()], lambda a: np.full((n, n), a), lambda a: a.expand(n, n)
    )
    for dtype in ["int32", "int64", "float32", "float64"]:
        ends = [Array(values=np.array(end, dtype)) for end in (0, size)]
        yield Case(
            "Range",
            "by 1",
            ends,
            lambda a, b: np.arange(a, b, dtype=a.dtype),
            lambda a, b: torch.arange(a, b, dtype=a.dtype),
            types=[dtype],
        )

    half = n // 2
    yield moving("Slice", "inner half", [x, [0, 1], [n, half]], *both(lambda a: a[:, 1 : half + 1]))
    yield moving(
        "Slice", "3 of 4 columns", [Array(size // 4, 4), [0, 0], [-1, 3]], *both(lambda a: a[:, :3])
    )
    for step in [2, 3, 5]:
        yield moving(
            "StridedSlice",
            f"by {step}",
            [x, [0, 0], [n, n], [1, step]],
            *both(lambda a, step=step: a[:, ::step]),
        )
    yield moving("SliceAxes", "rows by 2", [x, [0], [n], [0], [2]], *both(lambda a: a[::2]))
    for variant, a, axis in [
        ("inner", x, 1),
        ("outer", x, 0),
        ("3 columns", Array(size // 3, 3), 1),
    ]:
        yield moving(
            "Reverse",
            variant,
            [a, [axis]],
            lambda a, i=axis: np.flip(a, i),
            lambda a, i=axis: a.flip(i),
        )
        yield moving(
            "Roll",
            variant,
            [a, [2], [axis]],
            lambda a, i=axis: np.roll(a, 2, i),
            lambda a, i=axis: a.roll(2, i),
        )
        yield moving(
            "Concat",
            variant,
            [[a, a], axis],
            lambda *pair, i=axis: np.concat(pair, i),
            lambda *pair, i=axis: torch.cat(pair, i),
        )
    for axis in [0, 2]:
        yield moving(
            "Stack",
            f"on axis {axis}",
            [[x, x]],
            lambda *pair, i=axis: np.stack(pair, i),
            lambda *pair, i=axis: torch.stack(pair, i),
            axis=axis,
        )
    yield Case(
        "Split",
        "inner",
        [1, x],
        *both(lambda a: (a[:, :half], a[:, half:])),
        {"num_split": 2},
        SIZES,
        results=2,
    )
    yield Case(
        "SplitV",
        "inner",
        [x, [1, n - 1], 1],
        *both(lambda a: (a[:, :1], a[:, 1:])),
        {"num_split": 2},
        SIZES,
        results=2,
    )
    yield Case(
        "Unstack",
        "3 columns",
        [Array(size // 3, 3)],
        *both(lambda a: tuple(a.T)),
        {"num": 3, "axis": 1},
        SIZES,
        results=3,
    )
    for variant, a in [("square", Array(half, half)), ("3 columns", Array(size // 12, 3))]:
        yield moving(
            "Tile", variant, [a, [2, 2]], lambda a: np.tile(a, (2, 2)), lambda a: a.tile(2, 2)
        )
    for mode, in_torch in [
        ("constant", "constant"),
        ("reflect", "reflect"),
        ("edge", "replicate"),
        ("wrap", "circular"),
    ]:
        yield moving(
            "Pad",
            mode,
            [x, [[2, 2], [2, 2]]],
            lambda a, mode=mode: np.pad(a, 2, mode),
            lambda a, mode=in_torch: functional.pad(a[None], [2] * 4, mode)[0],
            mode=mode,
        )
    yield moving(
        "Pad",
        "3 columns to 4",
        [Array(size // 4, 3), [[0, 0], [0, 1]]],
        lambda a: np.pad(a, [(0, 0), (0, 1)]),
        lambda a: functional.pad(a, [0, 1]),
    )


def assigned(x: Any, where: Any, updates: Any) -> Any:
    x = x.copy() if isinstance(x, np.ndarray) else x.clone()
    x[where] = updates
    return x


def added_at(x: Any, where: Any, updates: Any) -> Any:
    np.add.at(x, where, updates)
    return x


def indexing(n: int) -> Iterator[Case]:
    x, size = Array(n, n), n * n
    for variant, table, count, axis in [
        ("rows", x, n, 0),
        ("columns", x, n, 1),
        ("elements", Array(size), size, 0),
        ("from a small table", Array(100), size, 0),
        ("rows of 3", Array(size // 3, 3), size // 3, 0),
        ("rows of 10", Array(size // 10, 10), size // 10, 0),
    ]:
        yield moving(
            "Gather",
            variant,
            [table, indices(count, below=table.shape[axis]), axis],
            lambda a, i, axis=axis: a.take(i, axis),
            lambda a, i, axis=axis: a.index_select(axis, i),
        )
    yield moving(
        "GatherND",
        "elements",
        [x, indices(size // 2, 2, below=n)],
        *both(lambda a, i: a[i[:, 0], i[:, 1]]),
    )
    everywhere = indices(n, n, below=n)
    shuffled = np.random.default_rng(0).permuted(np.tile(np.arange(n), (n, 1)), axis=1)
    for variant, axis in [("outer", 0), ("inner", 1)]:
        yield moving(
            "GatherElements",
            variant,
            [x, everywhere, axis],
            lambda a, i, axis=axis: np.take_along_axis(a, i, axis),
            lambda a, i, axis=axis: a.gather(axis, i),
        )
        places = Array(values=shuffled if axis else shuffled.T.copy())
        yield moving(
            "ScatterElements",
            variant,
            [x, places, x, axis],
            None,
            lambda a, i, u, axis=axis: a.scatter(axis, i, u),
        )
    yield Case(
        "ScatterElements",
        "inner, add",
        [x, everywhere, x, 1],
        None,
        lambda a, i, u: a.scatter_add(1, i, u),
        {"reduction": "add"},
    )
    yield Case(
        "ScatterElements",
        "inner, max",
        [x, everywhere, x, 1],
        None,
        lambda a, i, u: a.scatter_reduce(1, i, u, "amax"),
        {"reduction": "max"},
        SINGLE,
    )
    for variant, shape, count in [
        ("rows", [n, n], n),
        ("elements", [size], size),
        ("rows of 10", [size // 10, 10], size // 10),
        ("into a small table", [100], size),
    ]:
        yield Case(
            "ScatterND",
            variant,
            [indices(count, 1, below=shape[0]), Array(count, *shape[1:]), shape],
            lambda i, u, shape=shape: added_at(np.zeros(shape, u.dtype), i[:, 0], u),
            lambda i, u, shape=shape: u.new_zeros(shape).index_add_(0, i[:, 0], u),
            types=[dtype for dtype in TYPES if dtype != "float16" or shape[0] == count],
        )
        if variant != "into a small table":
            distinct = Array(
                values=np.random.default_rng(0).permutation(count)[: count // 2, None].copy()
            )
            yield moving(
                "TensorScatter",
                variant,
                [Array(*shape), distinct, Array(count // 2, *shape[1:])],
                *both(lambda a, i, u: assigned(a, i[:, 0], u)),
            )
    for depth in [n, 10]:
        count = size // depth
        yield moving(
            "OneHot",
            "of 10" if depth == 10 and n > 10 else "wide",
            [indices(count, below=depth), depth, Array()],
            lambda i, on, depth=depth: one_hot(i, on, depth),
            lambda i, on, depth=depth: on.new_zeros(len(i), depth).scatter_(
                1, i[:, None], on.item()
            ),
        )
    yield moving("Triu", "square", [x, 0], np.triu, torch.triu)
    yield moving("Tril", "square", [x, 0], np.tril, torch.tril)
    yield moving(
        "MatrixBandPart",
        "square",
        [x, 2, 3],
        lambda a: np.triu(np.tril(a, 3), -2),
        lambda a: a.tril(3).triu_(-2),
    )
    yield Case(
        "Where", "half", [Array(n, n, dtype="bool")], np.argwhere, torch.argwhere, types=["bool"]
    )
    yield Case(
        "Where", "list", [Array(size, dtype="bool")], np.argwhere, torch.argwhere, types=["bool"]
    )
    sparse = Array(values=Array(n, n).make("float32", 0) > 2)
    yield Case("Where", "sparse", [sparse], np.argwhere, torch.argwhere, types=["bool"])


def one_hot(places: Any, on: Any, depth: int) -> Any:
    table = np.zeros((len(places), depth), on.dtype)
    table[np.arange(len(places)), places] = on
    return table


def top(x: Any, k: int, axis: int) -> Any:
    x = np.moveaxis(x, axis, -1)
    best = np.argpartition(x, -k)[..., -k:]
    values = np.take_along_axis(x, best, -1)
    order = np.argsort(values)[..., ::-1]
    return tuple(np.moveaxis(np.take_along_axis(a, order, -1), -1, axis) for a in (values, best))


def sorting(n: int) -> Iterator[Case]:
    size = n * n
    for variant, x, axis in [
        ("list", Array(size // 4), 0),
        ("rows", Array(n // 4, n), 1),
        ("columns", Array(n, n // 4), 0),
        ("rows of 10", Array(size // 40, 10), 1),
    ]:
        yield Case(
            "Sort",
            variant,
            [x, axis],
            lambda a, i=axis: np.sort(a, i),
            lambda a, i=axis: a.sort(i).values,
        )
        yield Case(
            "ArgSort",
            variant,
            [x, axis],
            lambda a, i=axis: np.argsort(a, i, stable=True),
            lambda a, i=axis: a.argsort(dim=i, stable=True),
        )
        for k in [3, x.shape[axis] // 2]:
            yield Case(
                "TopK",
                f"{'3' if k == 3 else 'half'} of {variant}",
                [x, k],
                lambda a, k=k, i=axis: top(a, k, i),
                lambda a, k=k, i=axis: a.topk(k, i),
                {"axis": axis},
                TYPES if k == 3 else SINGLE,
                results=2,
                essence=first_only,
            )
    x = Array(size // 4)
    yield Case("Unique", "values", [x], lambda a: np.unique(a), torch.unique, {"sorted": True})
    yield Case(
        "Unique",
        "with places and counts",
        [x],
        lambda a: np.unique(a, return_inverse=True, return_counts=True),
        lambda a: a.unique(return_inverse=True, return_counts=True),
        {"sorted": True},
        results=3,
    )


def moments(results: list[Any]) -> list[Any]:
    """Random numbers can agree only in their distribution."""
    sample = results[0].real.astype(float)
    return [np.array([sample.mean(), sample.std()])]


def random(n: int) -> Iterator[Case]:
    generator, shape = np.random.default_rng(0), [n, n]
    how: dict[str, Any] = {"essence": moments, "tolerance": 10 / n}
    for dtype in ["float16", "float32", "float64", "complex64"]:
        kind = getattr(torch, dtype)
        yield Case(
            "RandomUniform",
            "dense",
            [shape],
            lambda d=dtype: generator.random(shape, d),
            lambda d=kind: torch.rand(shape, dtype=d),
            types=[dtype],
            takes_dtype=True,
            **how,
        )
        yield Case(
            "RandomNormal",
            "dense",
            [shape],
            lambda d=dtype: generator.standard_normal(shape, d),
            lambda d=kind: torch.randn(shape, dtype=d),
            types=[dtype],
            takes_dtype=True,
            **how,
        )
    for dtype in ["int8", "int32", "int64"]:
        ends = [Array(values=np.array(end, dtype)) for end in (0, 100)]
        yield Case(
            "RandomUniformInt",
            "dense",
            [shape, *ends],
            lambda a, b: generator.integers(a, b, shape, a.dtype),
            lambda a, b: torch.randint(a, b, shape, dtype=a.dtype),
            types=[dtype],
            **how,
        )


FAMILIES = [shapes, indexing, sorting, random]
