"""Prints seeded random uses of the ops, with NumPy's results, for numpy_test.cc.

A case is one line of words:

    OP  COUNT (NAME KIND VALUE)...  COUNT (ROLE [TENSOR])...  COUNT TENSOR...

These are its attributes, operands and results. A tensor is DTYPE RANK SIZE... xHEX.
"""

import math
import operator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

rng = np.random.default_rng(20240607)

FLOATS = ["float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
INEXACT = FLOATS + COMPLEXES
REALS = FLOATS + INTEGERS
NUMBERS = INEXACT + INTEGERS
ALL = [*NUMBERS, "bool", "float16"]
ROUNDS = 3  # of each op in each of its types


def words(array):
    array = np.asarray(array)
    return [array.dtype, array.ndim, *array.shape, "x" + array.tobytes().hex()]


def case(op, operands, results, **attributes):
    """Arrays are fed, lists and numbers are constants, and None is left out."""
    line = [op, len(attributes)]
    for name, value in attributes.items():
        kind = "dtype" if isinstance(value, np.dtype) else type(value).__name__
        text = [len(value), *value] if kind == "list" else [int(value) if kind == "bool" else value]
        line += [name, kind, *text]
    line.append(len(operands))
    for operand in operands:
        if operand is None:
            line.append("none")
        elif isinstance(operand, np.ndarray | np.generic):
            line += ["feed", *words(operand)]
        else:
            line += ["const", *words(np.array(operand, np.int64))]
    results = results if isinstance(results, list) else [results]
    line.append(len(results))
    for result in results:
        line += words(result)
    print(*line)


def whole(low, high):
    return int(rng.integers(low, high + 1))


def pick(choices):
    return choices[whole(0, len(choices) - 1)]


def flip():
    return pick([False, True])


def shape(least_rank=0, most_rank=3, empty=True):
    sizes = [0] * empty + [1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 17]
    return [pick(sizes) for _ in range(whole(least_rank, most_rank))]


def broadcastable(dims):
    return [pick([size, size, 1]) for size in dims[whole(0, len(dims)) // 2 :]]


def data(dtype, dims):
    kind = np.dtype(dtype).kind
    if kind in "biu":
        return np.asarray(rng.integers(-9 * (kind == "i"), 2 if kind == "b" else 10, dims), dtype)
    values = rng.normal(0, 2, dims)
    return np.asarray(values + 1j * rng.normal(0, 2, dims) if kind == "c" else values, dtype)


def axis_of(x):
    return whole(-x.ndim, x.ndim - 1)


def axes_of(x):
    axes = rng.permutation(x.ndim)[: whole(0, x.ndim)]
    return [int(axis) - pick([0, x.ndim]) for axis in axes]


def each(dtypes):
    return dtypes * max(1, ROUNDS * len(INEXACT) // len(dtypes) // 2)


def in_double(function, x):
    """For formulas that are accurate only with digits to spare."""
    return np.asarray(function(x.astype(np.promote_types(x.dtype, "float64"))), x.dtype)


erf, erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))


def softplus(x):
    return np.logaddexp(0, x)


def truncated_quotient(x, y):
    return x / y if x.dtype.kind in "fc" else (x - np.fmod(x, y)) // y


def elementwise():
    named = {"Neg": np.negative, "Abs": np.abs, "Sign": np.sign, "Square": np.square}
    named |= {"Conj": np.conj, "Real": np.real, "Imag": np.imag}
    named |= {"IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite}
    unary = [(op, function, NUMBERS) for op, function in named.items()]
    for op in ["Sqrt", "Exp", "Expm1", "Log", "Log1p", "Reciprocal", "Angle", "Round"]:
        unary.append((op, getattr(np, op.lower()), INEXACT))
    for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]:
        unary += [(op.title(), getattr(np, op), INEXACT) for op in (name, "a" + name)]
    unary += [(op, getattr(np, op.lower()), FLOATS) for op in ("Floor", "Ceil", "Trunc")]
    unary += [
        ("Rsqrt", lambda x: 1 / np.sqrt(x), INEXACT),
        ("Sigmoid", lambda x: in_double(lambda x: 1 / (1 + np.exp(-x)), x), INEXACT),
        ("Erf", lambda x: in_double(erf, x), FLOATS),
        ("Erfc", lambda x: in_double(erfc, x), FLOATS),
        ("LogicalNot", np.logical_not, ["bool"]),
        ("Invert", np.invert, INTEGERS),
    ]
    for op, function, dtypes in unary:
        for dtype in each(dtypes):
            x = data(dtype, shape())
            if op.startswith("Is") and dtype in INEXACT and x.size:
                x.flat[rng.integers(x.size, size=3)] = [np.nan, np.inf, -np.inf]
            case(op, [x], function(x))

    binary = [
        ("Add", np.add, [*NUMBERS, "float16"]),
        ("Sub", np.subtract, NUMBERS),
        ("Mul", np.multiply, NUMBERS),
        ("Div", truncated_quotient, NUMBERS),
        ("FloorDiv", np.floor_divide, REALS),
        ("Mod", np.mod, REALS),
        ("TruncateMod", np.fmod, REALS),
        ("Pow", np.power, [*INEXACT, "uint8", "uint64"]),
        ("SquaredDifference", lambda x, y: np.conj(x - y) * (x - y), NUMBERS),
        ("Atan2", np.atan2, FLOATS),
        ("Hypot", np.hypot, FLOATS),
        ("Minimum", np.minimum, ALL),
        ("Maximum", np.maximum, ALL),
        ("Complex", lambda x, y: x + 1j * y, FLOATS),
        ("Polar", lambda x, y: x * np.exp(1j * y), FLOATS),
        ("Equal", operator.eq, ALL),
        ("NotEqual", operator.ne, ALL),
        ("Less", operator.lt, ALL),
        ("LessEqual", operator.le, ALL),
        ("Greater", operator.gt, ALL),
        ("GreaterEqual", operator.ge, ALL),
        ("LeftShift", np.left_shift, INTEGERS),
        ("RightShift", np.right_shift, INTEGERS),
        ("PRelu", lambda x, y: np.where(x < 0, x * y, x), REALS),
    ]
    for name in ["And", "Or", "Xor"]:
        function = getattr(np, "bitwise_" + name.lower())
        binary += [("Logical" + name, function, ["bool"]), ("Bitwise" + name, function, INTEGERS)]
    for op, function, dtypes in binary:
        for dtype in each(dtypes):
            dims = shape()
            x, y = data(dtype, broadcastable(dims)), data(dtype, broadcastable(dims))
            case(op, [x, y], function(x, y))

    for dtype in each(NUMBERS):
        dims = shape()
        x, y, z = (data(dtype, broadcastable(dims)) for _ in range(3))
        condition = data("bool", broadcastable(dims))
        case("Select", [condition, x, y], np.where(condition, x, y))
        case("AddN", [x, y, z], x + y + z)
        if dtype in REALS:
            case("ClipByValue", [x, y, z], np.clip(x, y, z))


def activations():
    def elu(x, alpha):
        return np.where(x < 0, alpha * np.expm1(x), x)

    def gelu_tanh(x):
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    def cases(x, a, b):
        for op, function, attributes in [
            ("Relu", lambda x: np.maximum(x, 0), {}),
            ("Relu6", lambda x: np.clip(x, 0, 6), {}),
            ("LeakyRelu", lambda x: np.where(x < 0, a * x, x), {"alpha": a}),
            ("Elu", lambda x: elu(x, a), {"alpha": a}),
            ("Celu", lambda x: np.where(x < 0, a * np.expm1(x / a), x), {"alpha": a}),
            ("Selu", lambda x: b * elu(x, a), {"alpha": a, "scale": b}),
            ("Gelu", lambda x: x / 2 * erfc(-x / math.sqrt(2)), {}),
            ("Gelu", gelu_tanh, {"approximate": True}),
            ("Silu", lambda x: x / (1 + np.exp(-x)), {}),
            ("Mish", lambda x: x * np.tanh(softplus(x)), {}),
            ("Softplus", softplus, {}),
            ("Softsign", lambda x: x / (1 + abs(x)), {}),
            ("HardSigmoid", lambda x: np.clip(a * x + b, 0, 1), {"alpha": a, "beta": b}),
            ("HardSwish", lambda x: x * np.clip(x + 3, 0, 6) / 6, {}),
        ]:
            case(op, [x], in_double(function, x), **attributes)

    for dtype in each([*FLOATS, "float16"]):
        x = data(dtype, [*shape(0, 2, empty=False), 9])
        cases(x, pick([0.25, 0.7, 1.0, 2.5, -3.0]), pick([0.5, 0.3, 1.5]))
        axis = axis_of(x)
        logs = x - np.logaddexp.reduce(x.astype(float), axis, keepdims=True)
        case("LogSoftmax", [x], logs.astype(dtype), axis=axis)
        case("Softmax", [x], np.exp(logs).astype(dtype), axis=axis)


def folds():
    for op, function, dtypes, takes_empty in [
        ("Sum", lambda x, **how: x.sum(dtype=x.dtype, **how), NUMBERS, True),
        ("Prod", lambda x, **how: x.prod(dtype=x.dtype, **how), NUMBERS, True),
        ("Mean", lambda x, **how: x.mean(**how).astype(x.dtype), NUMBERS, False),
        ("Max", np.max, REALS, False),
        ("Min", np.min, REALS, False),
        ("Any", np.any, ["bool"], True),
        ("All", np.all, ["bool"], True),
        ("LogSumExp", lambda x, **how: np.log(np.exp(x).sum(**how)), FLOATS, True),
    ]:
        for dtype in each(dtypes):
            x = data(dtype, shape(0, 2 if op == "Prod" else 4, takes_empty))
            axes, keep = pick([None, axes_of(x), axes_of(x)]), flip()
            how = {"axis": None if axes is None else tuple(axes), "keepdims": keep}
            case(op, [x, axes], function(x, **how), keep_dims=keep)

    for dtype in each(INEXACT) * 2:
        x = data(dtype, [3, *shape(empty=False)])
        axes, keep, correction = [0, *(i for i in range(1, x.ndim) if flip())], flip(), whole(0, 2)
        how = {"axis": tuple(axes), "keepdims": keep}
        variance = x.var(ddof=correction, **how)
        case("Variance", [x, axes], variance, keep_dims=keep, correction=correction)
        order = pick([1.0, 2.0, 2.0, 3.5, math.inf])
        norm = np.linalg.vector_norm(x, ord=order, **how)
        case("Norm", [x, axes], norm, keep_dims=keep, ord=order)
        unit = x / np.linalg.vector_norm(x, axis=tuple(axes), keepdims=True)
        case("L2Normalize", [x, axes], unit)

    for dtype in each([*REALS, "bool", "float16"]) * 2:
        x = data(dtype, [*shape(0, 2, empty=False), pick([1, 3, 17, 64, 150])])
        if dtype in FLOATS and flip():
            x.flat[rng.integers(x.size, size=2)] = np.nan
        for op, function in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
            axis, keep = pick([None, axis_of(x), axis_of(x)]), flip()
            case(op, [x, axis], function(x, axis, keepdims=keep), keep_dims=keep)
            axis = axis_of(x)
            last = np.asarray(x.shape[axis] - 1 - function(np.flip(x, axis), axis), np.int32)
            case(op, [x, axis], last, last_index=True, output_type=last.dtype)

    for dtype in each(NUMBERS) * 2:
        for op, function in [("Cumsum", np.cumulative_sum), ("Cumprod", np.cumulative_prod)]:
            x = data(dtype, shape(1))
            axis, exclusive, reverse = axis_of(x), flip(), flip()
            turned = [axis] * reverse
            run = function(np.flip(x, turned), axis=axis, dtype=dtype, include_initial=exclusive)
            run = np.flip(run.take(np.arange(x.shape[axis]), axis), turned)
            case(op, [x, axis], run, exclusive=exclusive, reverse=reverse)

    for dtype in each(FLOATS) * 2:
        x = data(dtype, [*shape(0, 2, empty=False), 6])
        axis = axis_of(x)
        how = {"axis": tuple(range(axis % x.ndim, x.ndim)), "keepdims": True}
        scale, bias = (pick([None, data(dtype, x.shape[axis:])]) for _ in range(2))
        gain, shift = 1 if scale is None else scale, 0 if bias is None else bias
        layer = (x - x.mean(**how)) / np.sqrt(x.var(**how) + 0.01) * gain + shift
        case("LayerNorm", [x, scale, bias], layer, axis=axis, epsilon=0.01)
        case("RMSNorm", [x, scale], x / np.sqrt((x * x).mean(**how) + 1e-5) * gain, axis=axis)

    for dtype in each(INEXACT):
        batch, depth = shape(0, 2), whole(2, 19)
        x, y = (data(dtype, [*broadcastable(batch), whole(2, 6), depth]) for _ in range(2))
        rows, columns = x[..., :, None, :], y[..., None, :, :]
        case("EuclideanDistances", [x, y], np.linalg.norm(rows - columns, axis=-1))
        case("ManhattanDistances", [x, y], abs(rows - columns).sum(-1))
        lengths = np.linalg.norm(rows, axis=-1) * np.linalg.norm(columns, axis=-1)
        case("CosineDistances", [x, y], 1 - np.vecdot(rows, columns).real / lengths)


def products():
    for dtype in each(NUMBERS) * 4:
        batch, (rows, depth, columns) = shape(0, 2), shape(3, 3)
        factors, operands, attributes = [], [], {}
        for side, dims in [("a", [rows, depth]), ("b", [depth, columns])]:
            x = data(dtype, pick([[depth]] + 3 * [broadcastable(batch) + dims]))
            factors.append(x)
            if how := pick(["", "transpose", "adjoint"]):
                attributes[f"{how}_{side}"] = True
                x = x.mT if x.ndim > 1 else x
            operands.append(x.conj() if how == "adjoint" else x)
        case("MatMul", operands, np.matmul(*factors), **attributes)

    # Whole numbers, so that the order of the sums changes nothing.
    for dtype in ["int32", "uint8", "float64", "complex128"] * 40:
        sizes = {letter: pick([1, 2, 2, 3, 3, 4, 5]) for letter in "abcdZ"}
        sizes["d"] *= whole(0, 9) > 0
        batch = pick([None, shape(0, 2, empty=False)])
        terms, operands = [], []
        for _ in range(whole(1, 4)):
            letters = [pick(list(sizes)) for _ in range(whole(0, 3))]
            own = {letter: size if whole(0, 7) else 1 for letter, size in sizes.items()}
            dims = [own[letter] for letter in letters]
            if batch is not None:
                place = whole(0, len(letters))
                letters.insert(place, "...")
                dims[place:place] = broadcastable(batch)
            terms.append("".join(letters))
            operands.append(np.asarray(data(dtype, dims).round()))
        equation = ",".join(terms)
        if flip() or not equation:
            kept = [letter for letter in sizes if letter in equation and flip()]
            equation += "->" + "".join(rng.permutation(kept + ["..."] * (batch is not None)))
        case("Einsum", operands, np.einsum(equation, *operands), equation=equation)


def layouts():
    for dtype in each(ALL) * 2:
        x = data(dtype, shape(1))
        dims, axis, axes = list(x.shape), axis_of(x), axes_of(x)
        order = rng.permutation(x.ndim).tolist()
        case("Shape", [x], np.array(dims, np.int32))
        case("Fill", [dims, (value := data(dtype, []))], np.full(dims, value))
        case("Reshape", [x, dims[::-1]], x.reshape(dims[::-1]))
        case("Transpose", [x, order], x.transpose(order))
        case("ExpandDims", [x, axis], np.expand_dims(x, axis))
        case("Squeeze", [np.expand_dims(x, axis), [axis]], x)
        small = data(dtype, broadcastable(dims))
        case("BroadcastTo", [small, dims], np.broadcast_to(small, dims))
        case("Reverse", [x, axes], np.flip(x, axes))
        shifts = [whole(-20, 20) for _ in axes]
        case("Roll", [x, shifts, axes], np.roll(x, shifts, axes) if axes else x)
        multiples = [whole(0, 3) for _ in dims]
        case("Tile", [x, multiples], np.tile(x, multiples))
        pieces = [data(dtype, dims) for _ in range(whole(1, 3))]
        case("Stack", pieces, np.stack(pieces, axis), axis=axis)
        joined = np.concatenate(pieces, axis)
        case("Concat", [axis, *pieces], joined)
        case("Split", [axis, joined], np.split(joined, len(pieces), axis), num_split=len(pieces))

        begin = [whole(0, size) for size in dims]
        sizes = [whole(0, size - start) for size, start in zip(dims, begin, strict=True)]
        box = tuple(slice(start, start + size) for start, size in zip(begin, sizes, strict=True))
        case("Slice", [x, begin, sizes], x[box])
        for _ in range(3):
            strided_slice(x)

        x = data(dtype, shape(1, empty=False))
        paddings = [[whole(0, 6), whole(0, 6)] for _ in x.shape]
        case("Pad", [x, paddings, value], np.pad(x, paddings, constant_values=value))
        for mode in ["reflect", "symmetric", "edge", "wrap"]:
            case("Pad", [x, paddings], np.pad(x, paddings, mode), mode=mode)

    for dtype in each(["int32", "int64", *FLOATS]):
        step = pick([1, 2, 3, -1, -2]) * (0.375 if dtype in FLOATS else 1)
        bounds = np.array([whole(-9, 9), 12 * np.sign(step), step], dtype)
        case("Range", list(bounds), np.arange(*bounds, dtype=dtype))


def strided_slice(x):
    entries = []
    for size in x.shape:
        bounds = [pick([None, whole(-size - 2, size + 2)]) for _ in range(2)]
        is_index = size and whole(0, 4) == 0
        entries.append(whole(-size, size - 1) if is_index else slice(*bounds, pick([1, 2, -1, -3])))
    if flip():
        first = whole(0, len(entries))
        entries[first : whole(first, len(entries))] = [...]
    if flip():
        entries.insert(whole(0, len(entries)), None)

    def mask(applies):
        return sum(1 << i for i, entry in enumerate(entries) if applies(entry))

    begin = [e if isinstance(e, int) else getattr(e, "start", 0) or 0 for e in entries]
    end = [e + 1 if isinstance(e, int) else getattr(e, "stop", 0) or 0 for e in entries]
    case(
        "StridedSlice",
        [x, begin, end, [getattr(entry, "step", 1) for entry in entries]],
        x[tuple(entries)],
        begin_mask=mask(lambda entry: getattr(entry, "start", 0) is None),
        end_mask=mask(lambda entry: getattr(entry, "stop", 0) is None),
        ellipsis_mask=mask(lambda entry: entry is ...),
        new_axis_mask=mask(lambda entry: entry is None),
        shrink_axis_mask=mask(lambda entry: isinstance(entry, int)),
    )


def by_element(x, axis, indices):
    """The indices may cover only a corner of the other axes."""
    dims = [whole(0, 6) if i == axis else pick([n, n, whole(1, n)]) for i, n in enumerate(x.shape)]
    places = list(np.indices(dims))
    places[axis] = picks = indices(x.shape[axis], dims)
    case("GatherElements", [x, picks, axis], x[*places])
    updates = data(x.dtype, dims)
    combiners = {"update": None}
    if x.dtype.name in NUMBERS:
        combiners |= {"add": np.add, "mul": np.multiply}
    if x.dtype.kind != "c":
        combiners |= {"min": np.minimum, "max": np.maximum}
    for name, combiner in combiners.items():
        y = x.copy()
        if combiner:
            combiner.at(y, tuple(places), updates)
        else:
            y[*places] = updates
        case("ScatterElements", [x, picks, updates, axis], y, reduction=name)


def indexing():
    def indices(size, dims):
        return np.asarray(rng.integers(-size, size, dims), pick(["int32", "int64"]))

    for dtype in each(ALL) * 2:
        x = data(dtype, shape(1, empty=False))
        axis, dims = axis_of(x), shape(0, 2)
        taken = indices(x.shape[axis], dims)
        case("Gather", [x, taken, axis], x.take(taken, axis))
        places = tuple(indices(size, dims) for size in x.shape[: whole(1, x.ndim)])
        case("GatherND", [x, np.stack(places, -1)], x[places])
        case("Where", [x], np.argwhere(x))
        by_element(x, axis % x.ndim, indices)
        depth, new_axis = whole(1, 5), whole(-1, len(dims))
        hot, on, off = indices(depth, dims), data(dtype, []), data(dtype, [])
        table = np.moveaxis(np.where(np.eye(depth)[hot], on, off), -1, new_axis)
        case("OneHot", [hot, depth, on, off], table, axis=new_axis)
        if dtype in NUMBERS:
            updates, sums = data(dtype, np.shape(x[places])), np.zeros_like(x)
            np.add.at(sums, places, updates)
            case("ScatterND", [np.stack(places, -1), updates, list(x.shape)], sums)
        if dtype in [*REALS, "bool", "float16"]:
            values, first, inverse, counts = np.unique_all(x.ravel())
            case("Unique", [x], [values, inverse, counts, first], sorted=True)
            case("Sort", [x, axis], np.sort(x, axis))
            case("ArgSort", [x, axis], np.argsort(x, axis, stable=True))
            k = whole(0, x.shape[axis])
            best = np.argsort(-x.astype(float), axis, stable=True).take(np.arange(k), axis)
            results = [np.take_along_axis(x, best, axis), best.astype(np.int32)]
            case("TopK", [x, k], results, axis=axis)


def pools():
    for dtype in each(FLOATS) * 4:
        rank = whole(1, 3)
        x = data(dtype, [whole(1, 2), *(whole(3, 8) for _ in range(rank)), whole(1, 5)])
        window, strides = ([whole(1, 3) for _ in range(rank)] for _ in range(2))
        padding, amounts = pick(["VALID", "SAME"]), []
        for size, reach, stride in zip(x.shape[1:-1], window, strides, strict=True):
            total = max((size - 1) // stride * stride + reach - size, 0) * (padding == "SAME")
            amounts.append((total // 2, total - total // 2))
        padded = np.pad(x, [(0, 0), *amounts, (0, 0)], constant_values=np.nan)
        windows = sliding_window_view(padded, window, range(1, rank + 1))
        windows = windows[:, *(slice(None, None, stride) for stride in strides)]
        for op, function in [("MaxPool", np.nanmax), ("AvgPool", np.nanmean)]:
            pooled = function(windows, tuple(range(-rank, 0)))
            case(op, [x], pooled, ksize=window, strides=strides, padding=padding)

    for dtype in each(INEXACT) * 3:
        x = data(dtype, shape(2, empty=False))
        block = [whole(1, 4), whole(1, 4)]
        largest, cropped, sums, means, repeated = x, x, x, x, x
        for axis, size in enumerate(block):
            last = axis - 2
            starts = np.arange(0, x.shape[last], size)
            largest = np.maximum.reduceat(largest, starts, last)
            cropped = np.maximum.reduceat(cropped, starts, last)
            cropped = cropped.take(np.arange(x.shape[last] // size), last)
            sums = np.add.reduceat(sums, starts, last).take(np.arange(x.shape[last]) // size, last)
            within = np.arange(x.shape[axis] // size * size).reshape(-1, size)
            means = means.take(within, axis).mean(axis + 1)
            repeated = repeated.repeat(size, axis)
        case("BlockSum", [x, block], sums)
        case("DownSample", [x, block], means)
        case("UpSample", [x, block], repeated)
        if dtype in FLOATS:
            case("BlockMax", [x, block], largest)
            case("BlockMax", [x, block], cropped, ignore_border=True)


if __name__ == "__main__":
    np.seterr(all="ignore")
    for family in (elementwise, activations, folds, products, layouts, indexing, pools):
        family()
