"""Cases of products and of the layers of networks. `./dev bench models` times whole networks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import phasor
import torch
from case import FLOATS, SINGLE, SIZES, TYPES, Array, Case, Peer
from phasor import ops
from torch.nn import functional

REAL = ("float32", "float64")


def products(n: int) -> Iterator[Case]:
    side = n * 3 // 10
    square = Array(side, side)
    for variant, a, b in [
        ("square", square, square),
        (
            "transposed",
            Array(side, side, layout="transposed"),
            Array(side, side, layout="transposed"),
        ),
        ("matrix by vector", Array(n, n), Array(n)),
        ("vector by matrix", Array(n), Array(n, n)),
        ("vectors", Array(n * n), Array(n * n)),
        ("batch of 4 by 4", Array(n * n // 16, 4, 4), Array(n * n // 16, 4, 4)),
        ("3 columns", Array(n * n // 3, 3), Array(3, 3)),
    ]:
        types = SINGLE if variant == "transposed" else TYPES
        yield Case("MatMul", variant, [a, b], np.matmul, torch.matmul, types=types)
    for equation, operands in [
        ("ij,ij->i", [Array(n, n)] * 2),
        ("i,j->ij", [Array(n)] * 2),
        ("bij,bkj->bik", [Array(n // 10, 64, 64)] * 2),
    ]:
        yield Case(
            "Einsum",
            equation,
            [operands],
            lambda *x, e=equation: np.einsum(e, *x),
            lambda *x, e=equation: torch.einsum(e, *x),
            {"equation": equation},
            ("int32", *REAL, "complex64"),
        )
    yield Case(
        "MatMulInteger",
        "square",
        [square, Array(side, side, constant=True)],
        None,
        torch._int_mm,
        types=["int8"],
    )


def images(n: int) -> Iterator[Case]:
    for layout in ["NCHW", "NHWC"]:
        for channels, side in [(64, max(n // 8 // 4 * 4, 8)), (3, max(n * 9 // 16 // 4 * 4, 8))]:
            yield from Images(layout, channels, side).cases()


class Images:
    """The ops on one image. PyTorch sees channels last as a view that it has fast paths for."""

    def __init__(self, layout: str, channels: int, side: int) -> None:
        self.layout = layout
        self.channels = channels
        self.side = side

    def array(self, channels: int, side: int, **how: Any) -> Array:
        shape = (channels, side, side) if self.layout == "NCHW" else (side, side, channels)
        return Array(1, *shape, **how)

    def case(
        self,
        op: str,
        variant: str,
        operands: list[Any],
        function: Peer,
        types: tuple[str, ...] = SINGLE,
        **attributes: Any,
    ) -> Case:
        def channels_last(x: Any, *rest: Any) -> Any:
            return function(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)

        if op != "Resize":
            attributes["data_format"] = self.layout
        name = f"{variant}, {self.channels} channels, {self.layout}".lstrip(", ")
        peer = function if self.layout == "NCHW" else channels_last
        return Case(op, name, operands, None, peer, attributes, types)

    def cases(self) -> Iterator[Case]:
        x = self.array(self.channels, self.side)
        for family in (self.convolutions, self.pools, self.norms, self.resamplings):
            yield from family(x)

    def convolutions(self, x: Array) -> Iterator[Case]:
        c = self.channels
        half = self.array(c, self.side // 2)
        how: dict[str, Any] = {"filter_format": "OIHW"}
        for size, stride in [(3, 1), (1, 1), (3, 2)]:
            yield self.case(
                "Conv",
                f"{size}x{size} by {stride}",
                [half, Array(32, c, size, size, constant=True)],
                lambda a, w, s=stride: functional.conv2d(a, w, stride=s),
                (*FLOATS, "complex64") if size == 3 and stride == 1 else SINGLE,
                strides=[stride] * 2,
                **how,
            )
        yield self.case(
            "ConvTranspose",
            "4x4 by 2",
            [half, Array(c, 8, 4, 4, constant=True)],
            lambda a, w: functional.conv_transpose2d(a, w, stride=2),
            strides=[2, 2],
            **how,
        )
        yield self.case(
            "DepthwiseConv",
            "3x3",
            [x, Array(3, 3, c, 1, constant=True)],
            lambda a, w: functional.conv2d(a, w.permute(2, 3, 0, 1), groups=c),
            REAL,
        )
        # PyTorch's own 8-bit convolutions round their sums, so it has only this way to them.
        yield self.case(
            "ConvInteger",
            "3x3",
            [half, Array(32, c, 3, 3, constant=True)],
            lambda a, w: functional.conv2d(a.float(), w.float()).int(),
            ("int8",),
            **how,
        )

    def pools(self, x: Array) -> Iterator[Case]:
        for size, stride, margin in [(2, 2, 0), (3, 2, 1), (3, 1, 1)]:
            name = f"{size}x{size} by {stride}"
            how: dict[str, Any] = {
                "ksize": [size] * 2,
                "strides": [stride] * 2,
                "padding": "EXPLICIT",
                "explicit_paddings": [margin] * 4,
            }
            window = (size, stride, margin)
            types = ("uint8", *FLOATS) if size == 2 else SINGLE
            yield self.case(
                "MaxPool", name, [x], lambda a, w=window: functional.max_pool2d(a, *w), types, **how
            )
            yield self.case(
                "AvgPool",
                name,
                [x],
                lambda a, w=window: functional.avg_pool2d(a, *w),
                types,
                count_include_pad=True,
                **how,
            )
        how = {"ksize": [2, 2], "strides": [2, 2]}
        yield self.case("LpPool", "2x2", [x], lambda a: functional.lp_pool2d(a, 2, 2), **how)
        if self.layout == "NCHW":
            # PyTorch counts within each channel.
            area = self.side**2
            case = self.case(
                "MaxPoolWithArgmax",
                "2x2",
                [x],
                lambda a: functional.max_pool2d_with_indices(a, 2),
                **how,
            )
            case.results, case.essence = 2, lambda results: [results[0], results[1] % area]
            yield case
        else:
            yield self.case(
                "ExtractImagePatches",
                "3x3 by 2",
                [x],
                lambda a: (
                    a.unfold(2, 3, 2)
                    .unfold(3, 3, 2)
                    .permute(0, 2, 3, 4, 5, 1)
                    .flatten(3)
                    .permute(0, 3, 1, 2)
                ),
                ksize=[3, 3],
                strides=[2, 2],
            )

    def norms(self, x: Array) -> Iterator[Case]:
        each = Array(self.channels, bounds=(1, 2))
        yield self.case(
            "BatchNorm",
            "given",
            [x, *[each] * 4],
            lambda a, w, b, m, v: functional.batch_norm(a, m, v, w, b),
            FLOATS,
        )
        yield self.case(
            "BatchNorm",
            "of the batch",
            [x, each, each],
            lambda a, w, b: functional.batch_norm(a, None, None, w, b, True),
        )
        yield self.case(
            "InstanceNorm",
            "",
            [x, each, each],
            lambda a, w, b: functional.instance_norm(a, weight=w, bias=b),
            FLOATS,
        )
        groups = max(self.channels // 8, 1)
        yield self.case(
            "GroupNorm",
            "",
            [x, each, each],
            lambda a, w, b: functional.group_norm(a, groups, w, b),
            FLOATS,
            groups=groups,
        )
        yield self.case(
            "LRN",
            "",
            [x],
            lambda a: functional.local_response_norm(a, 5, 0.5),
            size=5,
            alpha=0.1,
            beta=0.75,
        )

    def resamplings(self, x: Array) -> Iterator[Case]:
        half = self.array(self.channels, self.side // 2)
        axes = [2, 3] if self.layout == "NCHW" else [1, 2]
        for mode, name in [
            ("nearest", "nearest-exact"),
            ("linear", "bilinear"),
            ("cubic", "bicubic"),
        ]:
            for variant, source, size in [
                ("up", half, self.side),
                ("down", x, self.side * 2 // 5 | 1),
            ]:
                types = ("uint8", *FLOATS) if mode == "linear" else SINGLE
                case = self.case(
                    "Resize",
                    f"{mode} {variant}",
                    [source, [size, size]],
                    lambda a, n=size, m=name: functional.interpolate(a, n, mode=m),
                    types,
                    axes=axes,
                    mode=mode,
                    nearest_mode="round_prefer_ceil",
                )
                case.tolerance = (
                    1e-2  # PyTorch finds its points in float32, and has bytes as fixed-point
                )
                yield case
        size = self.side * 2 // 5
        # Both leave out what lies beyond the edges.
        yield self.case(
            "Resize",
            "linear antialiased",
            [x, [size, size]],
            lambda a: functional.interpolate(a, size, mode="bilinear", antialias=True),
            axes=axes,
            mode="linear",
            antialias=True,
            exclude_outside=True,
        )
        grid = Array(1, self.side // 2, self.side // 2, 2, bounds=(-1, 1))
        case = self.case(
            "GridSample",
            "linear",
            [x, grid],
            lambda a, g: functional.grid_sample(a, g, align_corners=False),
            REAL,
        )
        case.tolerance = 1e-3
        yield case
        how: dict[str, Any] = {"block_size": 2, "mode": "CRD"}
        yield self.case(
            "SpaceToDepth", "", [x], lambda a: functional.pixel_unshuffle(a, 2), SIZES[:3], **how
        )
        deep = self.array(4 * self.channels, self.side // 2)
        yield self.case(
            "DepthToSpace", "", [deep], lambda a: functional.pixel_shuffle(a, 2), SIZES[:3], **how
        )


def blocks(n: int) -> Iterator[Case]:
    x, half = Array(n, n), n // 2

    def split(a: Any) -> Any:
        return a.reshape(half, 2, half, 2)

    def repeated(a: Any) -> Any:
        return a.repeat(2, 0).repeat(2, 1)

    yield Case(
        "BlockMax",
        "2x2",
        [x, [2, 2]],
        lambda a: split(a).max(1).max(2),
        lambda a: functional.max_pool2d(a[None], 2)[0],
    )
    yield Case(
        "BlockSum",
        "2x2",
        [x, [2, 2]],
        lambda a: repeated(split(a).sum((1, 3), a.dtype)),
        lambda a: functional.interpolate(
            functional.avg_pool2d(a[None, None], 2, divisor_override=1), n
        )[0, 0],
    )
    yield Case(
        "DownSample",
        "2x2",
        [x, [2, 2]],
        lambda a: split(a).mean((1, 3)),
        lambda a: functional.avg_pool2d(a[None], 2)[0],
    )
    yield Case(
        "UpSample",
        "2x2",
        [Array(half, half), [2, 2]],
        repeated,
        lambda a: functional.interpolate(a[None, None], n)[0, 0],
        types=SIZES,
    )
    side, none = half // 2 * 2, [[0, 0], [0, 0]]
    rest = (side // 2, side // 2, 3)
    yield Case(
        "SpaceToBatchND",
        "2x2",
        [Array(1, side, side, 3), [2, 2], none],
        lambda a: (
            a.reshape(side // 2, 2, side // 2, 2, 3).transpose(1, 3, 0, 2, 4).reshape(4, *rest)
        ),
        lambda a: a.reshape(side // 2, 2, side // 2, 2, 3).permute(1, 3, 0, 2, 4).reshape(4, *rest),
        types=SIZES,
    )
    yield Case(
        "BatchToSpaceND",
        "2x2",
        [Array(4, *rest), [2, 2], none],
        lambda a: a.reshape(2, 2, *rest).transpose(2, 0, 3, 1, 4).reshape(1, side, side, 3),
        lambda a: a.reshape(2, 2, *rest).permute(2, 0, 3, 1, 4).reshape(1, side, side, 3),
        types=SIZES,
    )


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1)


def recurrent(op: str, order: list[int], steps: int, batch: int, width: int) -> Case:
    """`order` gives ONNX's gate for each of PyTorch's."""
    small = (-(width**-0.5), width**-0.5)
    weights = Array(1, len(order) * width, width, bounds=small, constant=True)
    layers: dict[Any, Any] = {}

    def peer(x: Any, w: Any, r: Any) -> Any:
        if x.dtype not in layers:
            layer = layers[x.dtype] = getattr(torch.nn, op)(width, width, bias=False, dtype=x.dtype)
            for ours, theirs in [(w, layer.weight_ih_l0), (r, layer.weight_hh_l0)]:
                theirs.copy_(ours.reshape(len(order), width, width)[order].flatten(0, 1))
        return layers[x.dtype](x)[0][:, None]

    attributes = {"linear_before_reset": True} if op == "GRU" else {}
    return Case(
        op,
        f"batch of {batch}",
        [Array(steps, batch, width), weights, weights],
        None,
        peer,
        attributes,
        REAL,
    )


def sequences(n: int) -> Iterator[Case]:
    heads = Array(1, 4, n // 4, 64)
    for causal in [False, True]:
        yield Case(
            "Attention",
            "causal" if causal else "full",
            [heads] * 3,
            None,
            lambda *qkv, c=causal: functional.scaled_dot_product_attention(*qkv, is_causal=c),
            {"causal": causal},
        )
    angles = Array(1, n, 32)
    yield Case(
        "RotaryEmbedding",
        "halves",
        [Array(1, 16, n, 64), angles, angles],
        None,
        rotated,
        types=FLOATS,
    )
    for op, order in [("RNN", [0]), ("GRU", [1, 0, 2]), ("LSTM", [0, 2, 3, 1])]:
        for batch in [1, 16]:
            yield recurrent(op, order, n // 10 + 1, batch, max(n // 8, 8))


def dynamically_quantized(x: Any) -> Any:
    low, high = (end.item() for end in x.aminmax())
    scale = (max(high, 0) - min(low, 0)) / 255
    return torch.quantize_per_tensor(x, scale, round(-min(low, 0) / scale), torch.quint8).int_repr()


def quantization(n: int) -> Iterator[Case]:
    x = Array(n, n)
    # Ties may round either way, once a quotient has become a product.
    step = 1 / 200
    yield Case(
        "QuantizeLinear",
        "dense",
        [x, np.float32(0.03), np.uint8(128)],
        None,
        lambda a: torch.quantize_per_tensor(a, 0.03, 128, torch.quint8).int_repr(),
        types=SINGLE,
        tolerance=step,
    )
    yield Case(
        "DynamicQuantizeLinear",
        "dense",
        [x],
        None,
        dynamically_quantized,
        types=SINGLE,
        tolerance=step,
    )
    yield Case(
        "DequantizeLinear",
        "dense",
        [x, np.float32(0.03), np.int8(3)],
        lambda a: (a - np.float32(3)) * np.float32(0.03),
        lambda a: (a.float() - 3) * 0.03,
        types=["int8"],
    )


def control(n: int) -> Iterator[Case]:
    x = Array(n, n)

    def add_up(rows: Any) -> Any:
        total = rows[0]
        for row in rows:
            total = total + row
        return total

    def halve(a: Any) -> Any:
        for _ in range(10):
            a = a * 0.5
        return a

    def scan(scope: Any, rows: Any) -> Any:
        first = ops.Gather(scope, rows, 0)
        return ops.Scan(
            scope, [first], [rows], lambda _, kept, new: phasor.Trip([kept[0] + new[0]])
        )[0]

    def loop(scope: Any, a: Any) -> Any:
        return ops.Loop(scope, 10, [a], lambda _, trip, kept: phasor.Trip([kept[0] * 0.5]))[0]

    def branch(scope: Any, condition: Any, a: Any) -> Any:
        return ops.If(scope, condition, lambda s: [ops.Neg(s, a)], lambda s: [ops.Abs(s, a)])[0]

    yield Case("Scan", "of sums", [x], add_up, add_up, types=SINGLE, build=scan)
    yield Case("Loop", "of products", [x], halve, halve, types=SINGLE, build=loop)
    either: Peer = lambda condition, a: -a if condition else abs(a)  # noqa: E731
    yield Case(
        "If", "of maps", [Array(dtype="bool"), x], either, either, types=SINGLE, build=branch
    )
    yield Case(
        "Assert", "dense", [Array(values=np.ones((n, n), bool))], np.all, torch.all, types=["bool"]
    )


FAMILIES = [products, images, blocks, sequences, quantization, control]
