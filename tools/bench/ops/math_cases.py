"""Cases of the elementwise ops and the folds. Each family takes the side of a square operand."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from case import FLOATS, INEXACT, SINGLE, TYPES, Array, Case, Peer, both
from scipy import special
from scipy.spatial import distance
from torch.nn import functional

FRACTION = (0.1, 0.9)
POSITIVE = (1, 8)

# NumPy's and PyTorch's names, where they are not the op's in lower case.
UNARY: dict[str, str | tuple[Peer | None, Peer | None]] = {
    "Neg": "negative",
    "Conj": (np.conj, torch.conj_physical),
    "Rsqrt": (lambda x: 1 / np.sqrt(x), torch.rsqrt),
    "Sign": (np.sign, torch.sgn),
    "Sigmoid": (special.expit, torch.sigmoid),
    "Erf": (special.erf, torch.erf),
    "Erfc": (special.erfc, torch.erfc),
    "LogicalNot": "logical_not",
    "Invert": "bitwise_not",
    "Identity": (np.copy, torch.clone),
    "ZerosLike": "zeros_like",
    "OnesLike": "ones_like",
    "Relu": (lambda x: np.maximum(x, 0), torch.relu),
    "Relu6": (lambda x: x.clip(0, 6), functional.relu6),
    "LeakyRelu": (None, lambda x: functional.leaky_relu(x, 0.2)),
}
UNARY |= {
    op: op.lower()
    for names in [
        "Abs Reciprocal Square Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh",
        "Asinh Acosh Atanh Floor Ceil Round Trunc Real Imag Angle IsNan IsInf IsFinite",
    ]
    for op in names.split()
}
UNARY |= {
    op: (None, getattr(functional, op.lower()))
    for names in ["Elu Celu Selu Gelu Silu Mish Softplus Softsign HardSigmoid HardSwish"]
    for op in names.split()
}


def quotient(x: Any, y: Any) -> Any:
    is_whole = not (x.is_floating_point() or x.is_complex())
    return torch.div(x, y, rounding_mode="trunc" if is_whole else None)


def squared_difference(x: Any, y: Any) -> Any:
    difference = x - y
    return difference.conj() * difference


BINARY: dict[str, str | tuple[Peer | None, Peer | None]] = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": (lambda x, y: x / y if x.dtype.kind in "fc" else x // y, quotient),
    "FloorDiv": "floor_divide",
    "Mod": "remainder",
    "TruncateMod": "fmod",
    "Pow": "pow",
    "SquaredDifference": (squared_difference, squared_difference),
    "Atan2": "atan2",
    "Hypot": "hypot",
    "Minimum": "minimum",
    "Maximum": "maximum",
    "Complex": (lambda x, y: x + 1j * y, torch.complex),
    "Polar": (lambda x, y: x * np.exp(1j * y), torch.polar),
    "Equal": (np.equal, torch.eq),
    "NotEqual": "not_equal",
    "Less": "less",
    "LessEqual": "less_equal",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
    "LeftShift": "bitwise_left_shift",
    "RightShift": "bitwise_right_shift",
}
BINARY |= {
    kind + name: f"{kind}_{name}".lower()
    for kind in ("Logical", "Bitwise")
    for name in ("And", "Or", "Xor")
}

# Of the last operand, where normal numbers would leave the function's domain.
BOUNDS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["Asin", "Acos", "Atanh", "Tan"], FRACTION),
    **dict.fromkeys(["Sqrt", "Rsqrt", "Log", "Log1p", "Acosh", "Reciprocal"], POSITIVE),
    **dict.fromkeys(["Div", "FloorDiv", "Mod", "TruncateMod", "LeftShift", "RightShift"], POSITIVE),
    "Pow": (1, 4),
}


def peers(entry: str | tuple[Peer | None, Peer | None]) -> tuple[Peer | None, Peer | None]:
    return (getattr(np, entry), getattr(torch, entry)) if isinstance(entry, str) else entry


def elementwise(n: int) -> Iterator[Case]:
    for table, arity in [(UNARY, 1), (BINARY, 2)]:
        for op, entry in table.items():
            bounds = BOUNDS.get(op)
            first = [Array(n, n, bounds=bounds if op == "Pow" else None)] * (arity - 1)
            yield Case(op, "dense", [*first, Array(n, n, bounds=bounds)], *peers(entry))
            one_type = {"Logi": "bool", "Bitw": "int32", "Inve": "int32"}.get(op[:4], "float32")
            types: Sequence[str] = ["int32" if op.endswith("Shift") else one_type]
            strided = Array(n, n, bounds=bounds, layout="strided")
            yield Case(op, "strided", [*first, strided], *peers(entry), types=types)

    # Loads are the same for every op, so a few stand for all.
    rows = n * n // 3
    for op in ["Add", "Mul", "Less", "Maximum"]:
        for variant, x, y in [
            ("transposed", Array(n, n), Array(n, n, layout="transposed")),
            ("cropped, narrow", Array(rows, 3), Array(rows, 3, layout="cropped")),
            ("by a scalar", Array(n, n), Array()),
            ("by a row", Array(n, n), Array(n)),
            ("by a column", Array(n, n), Array(n, 1)),
            ("narrow, by a row", Array(rows, 3), Array(3)),
            ("narrow, by a column", Array(rows, 3), Array(rows, 1)),
            ("outer", Array(n, 1), Array(n)),
        ]:
            types = TYPES if op == "Mul" or variant == "by a scalar" else SINGLE
            yield Case(op, variant, [x, y], *peers(BINARY[op]), types=types)
    x = Array(n, n)
    yield Case("Neg", "strided", [Array(n, n, layout="strided")], np.negative, torch.negative)
    for op, number in [("Div", 7), ("FloorDiv", 7), ("Mod", 7), ("RightShift", 3), ("Pow", 2)]:
        numpy, in_torch = peers(BINARY[op])
        yield Case(
            op, f"by {number}", [x, number], with_last(numpy, number), with_last(in_torch, number)
        )
    for power in [0.5, 1.5]:
        raised = with_last(pow, power)
        yield Case(
            "Pow",
            f"by {power}",
            [Array(n, n, bounds=POSITIVE), power],
            raised,
            raised,
            types=FLOATS,
        )

    yield Case("Select", "dense", [Array(n, n, dtype="bool"), x, x], np.where, torch.where)
    yield Case("AddN", "of 3", [[x, x, x]], *both(lambda a, b, c: a + b + c))
    yield Case("ClipByValue", "dense", [x, 0, 1], *both(lambda a: a.clip(0, 1)))
    yield Case(
        "PRelu", "by a row", [x, Array(n)], lambda a, b: np.where(a < 0, a * b, a), torch.prelu
    )
    yield Case(
        "Gelu",
        "tanh",
        [x],
        None,
        lambda a: functional.gelu(a, approximate="tanh"),
        {"approximate": True},
    )
    for to in TYPES:
        yield cast(Array(n, n, bounds=(0, 100)), to)


def with_last(function: Peer | None, number: float | None) -> Peer | None:
    return function and (lambda x: function(x, number))


def cast(x: Array, to: str) -> Case:
    in_torch = getattr(torch, to)
    return Case(
        "Cast", f"to {to}", [x], lambda a: a.astype(to), lambda a: a.to(in_torch), {"dtype": to}
    )


def along(op: str, variant: str, x: Array, axis: int | None) -> Case:
    """One of FOLDS, or of SCANS."""
    numpy, in_torch = (FOLDS | SCANS)[op]
    operands: list[Any]
    if op in ("Softmax", "LogSoftmax"):
        operands, attributes = [x], {"axis": axis}
    else:
        operands, attributes = [x, axis], {}
    return Case(
        op, variant, operands, with_last(numpy, axis), with_last(in_torch, axis), attributes
    )


def in_own_type(name: str) -> tuple[Peer, Peer]:
    def fold(x: Any, axis: int | None) -> Any:
        # NumPy would add halves as halves, and both would widen integers.
        if isinstance(x, np.ndarray) and x.dtype == np.float16:
            return getattr(x, name)(axis, dtype=np.float32).astype(x.dtype)
        return getattr(x, name)(*[axis][axis is None :], dtype=x.dtype)

    return fold, fold


def all_axes(x: Any, axis: int | None) -> Any:
    return tuple(range(x.ndim)) if axis is None else axis


FOLDS: dict[str, tuple[Peer, Peer]] = {
    "Sum": in_own_type("sum"),
    "Prod": in_own_type("prod"),
    "Mean": (np.mean, torch.mean),
    "Max": (np.max, torch.amax),
    "Min": (np.min, torch.amin),
    "Any": (np.any, torch.any),
    "All": (np.all, torch.all),
    "LogSumExp": (special.logsumexp, lambda x, axis: x.logsumexp(all_axes(x, axis))),
    "Variance": (np.var, lambda x, axis: x.var(axis, correction=0)),
    "Norm": (lambda x, axis: np.linalg.norm(x, axis=axis), lambda x, axis: x.norm(dim=axis)),
    "L2Normalize": (
        lambda x, axis: x / np.linalg.norm(x, axis=axis, keepdims=True),
        lambda x, axis: functional.normalize(x, dim=all_axes(x, axis)),
    ),
    "ArgMax": (np.argmax, torch.argmax),
    "ArgMin": (np.argmin, torch.argmin),
}
SCANS: dict[str, tuple[Peer, Peer]] = {
    "Cumsum": in_own_type("cumsum"),
    "Cumprod": in_own_type("cumprod"),
    "Softmax": (special.softmax, torch.softmax),
    "LogSoftmax": (special.log_softmax, torch.log_softmax),
}


def factors(*shape: int) -> list[tuple[str, Array]]:
    """Numbers whose long products stay normal, where the type has such."""
    turns = np.exp(1j * Array(*shape).make("float32", 0))
    return [
        *((dtype, Array(*shape, bounds=(1, 4))) for dtype in ("int8", "int32", "int64")),
        *((dtype, Array(*shape, bounds=(0.999, 1.001))) for dtype in FLOATS),
        *((dtype, Array(*shape, values=turns.astype(dtype))) for dtype in INEXACT[2:]),
    ]


def folds(n: int) -> Iterator[Case]:
    size = n * n
    for variant, shape, axis in [
        ("all", (size,), 0),
        ("rows", (n, n), 1),
        ("columns", (n, n), 0),
        ("rows of 10", (size // 10, 10), 1),
        ("3 columns", (size // 3, 3), 0),
        ("rows of 3", (size // 3, 3), 1),
    ]:
        products = factors(*shape)
        for op in FOLDS | SCANS:
            if op in ("Min", "ArgMin", "LogSoftmax") and variant not in ("rows", "columns"):
                continue  # these mirror others
            if op in ("Prod", "Cumprod"):
                for dtype, x in products:
                    case = along(op, variant, x, axis)
                    case.types = [dtype]
                    # Each factor adds its rounding error.
                    case.tolerance = 1e-2 if dtype in ("float32", "complex64") else 0
                    yield case
            elif op in ("Any", "All"):
                # No early answer, which would leave nothing to time.
                yield along(op, variant, Array(values=np.full(shape, op == "All")), axis).only(
                    "bool"
                )
            else:
                yield along(op, variant, Array(*shape), axis)
    for op in ["Sum", "Max", "ArgMax", "Cumsum", "Softmax"]:
        for layout in ["strided", "transposed"]:
            yield along(op, f"{layout} rows", Array(n, n, layout=layout), 1).only("float32")
        yield along(op, "middle axis", Array(n, n // 10, 10), 1).only("float32")
    yield Case(
        "Sum", "all, strided", [Array(n, n, layout="strided")], np.sum, torch.sum, types=INEXACT
    )
    for order in [1, 3]:
        yield Case(
            "Norm",
            f"rows, order {order}",
            [Array(n, n), 1],
            None,
            lambda x, order=order: x.norm(order, 1),
            {"ord": order},
            SINGLE,
        )

    for variant, rows, width in [("rows", n, n), ("rows of 10", size // 10, 10)]:
        x, gain = Array(rows, width), Array(width)
        yield Case(
            "LayerNorm",
            variant,
            [x, gain, gain],
            None,
            lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        )
        yield Case(
            "RMSNorm",
            variant,
            [x, gain],
            None,
            lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5),
        )

    for variant, rows, depth in [("in 64 dimensions", n // 2, 64), ("in 3 dimensions", n, 3)]:
        pair = [Array(rows, depth)] * 2
        types = ("float32", "float64")
        # PyTorch's default goes through a matrix product, which cancels for near points.
        exact = "donot_use_mm_for_euclid_dist"
        yield Case(
            "EuclideanDistances",
            variant,
            pair,
            distance.cdist,
            lambda x, y, mode=exact: torch.cdist(x, y, compute_mode=mode),
            types=types,
        )
        yield Case(
            "ManhattanDistances",
            variant,
            pair,
            lambda x, y: distance.cdist(x, y, "cityblock"),
            lambda x, y: torch.cdist(x, y, 1),
            types=types,
        )
        yield Case(
            "CosineDistances",
            variant,
            pair,
            lambda x, y: distance.cdist(x, y, "cosine"),
            types=types,
        )


FAMILIES = [elementwise, folds]
