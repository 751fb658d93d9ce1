"""Graphs written with TensorFlow's own API. Each gives a list of results."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Tensor = Any
Function = Callable[..., list[Tensor]]

raw = tf.raw_ops
layers = keras.layers
rng = np.random.default_rng(0)
keras.utils.set_random_seed(0)


@dataclass
class Case:
    """A function, and the arrays to call it on."""

    function: Function
    inputs: tuple[Tensor, ...]


CASES: dict[str, Case] = {}


def case(*inputs: Tensor) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        CASES[function.__name__] = Case(function, inputs)
        return function

    return register


def real(*shape: int) -> Tensor:
    return rng.standard_normal(shape).astype(np.float32)


def complex_(*shape: int) -> Tensor:
    return real(*shape) + 1j * real(*shape)


def ints(low: int, high: int, *shape: int) -> Tensor:
    return rng.integers(low, high, shape, dtype=np.int32)


def apply_each(names: str, *operands: Tensor) -> list[Tensor]:
    """The raw ops of these names, whose operands are x and then y."""
    named = dict(zip("xy", operands, strict=False))
    return [getattr(raw, name)(**named) for name in names.split()]


@case(real(3, 5), real(5))
def arithmetic(x: Tensor, y: Tensor) -> list[Tensor]:
    unary = "Neg Abs Sign Inv Square Exp Expm1 Sigmoid Erf Erfc Sin Cos Tan Atan Sinh Cosh Tanh"
    sparse = tf.nn.relu(y)
    return [
        *apply_each(unary + " Asinh Floor Ceil Round Rint Reciprocal", x),
        *apply_each("Sqrt Rsqrt Log Log1p Acosh", abs(x) + 1),
        *apply_each("Asin Acos Atanh", tf.tanh(x) / 2),
        *apply_each("Add AddV2 Sub Mul Div RealDiv FloorDiv TruncateDiv Mod FloorMod", x, y),
        *apply_each("TruncateMod SquaredDifference Minimum Maximum Atan2", x, y),
        *apply_each("Less LessEqual Greater GreaterEqual Equal NotEqual", tf.round(x), tf.round(y)),
        *apply_each("IsNan IsInf IsFinite", sparse / tf.nn.relu(x)),
        *apply_each("DivNoNan MulNoNan", x, sparse),
        *apply_each("Xdivy Xlogy Xlog1py Pow", sparse, abs(x)),
        *apply_each("LogicalAnd LogicalOr", x > 0, y > 0),
        tf.add_n([x, x, x * x]),
        raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=0.2),
        tf.cast(tf.cast(x, tf.float16) * tf.constant([1.5, 2, 3, 4, 5], tf.float16), tf.float64),
    ]


@case(ints(-50, 50, 3, 4), ints(1, 6, 4))
def integers(x: Tensor, y: Tensor) -> list[Tensor]:
    return [
        *apply_each("Div FloorDiv TruncateDiv Mod FloorMod BitwiseAnd BitwiseOr BitwiseXor", x, -y),
        *apply_each("LeftShift RightShift Pow", x, y),
        ~x,
        tf.cast(x, tf.uint8),
        tf.cast(x, tf.int8) * tf.constant(-3, tf.int8),
        tf.reduce_mean(x, 0),
        tf.one_hot(x, 7, axis=1),
        *tf.unique_with_counts(tf.reshape(x // 20, [-1])),
        tf.math.invert_permutation(tf.argsort(y, stable=True)),
        tf.math.unsorted_segment_sum(tf.transpose(x), y - 3, 4),
    ]


@case(real(2, 3, 4))
def reductions(x: Tensor) -> list[Tensor]:
    folds = (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)
    return [
        *(fold(x, axes, keepdims=axes == [1]) for fold in folds for axes in (None, [1], [0, -1])),
        tf.reduce_any(x > 1, 1),
        tf.reduce_all(x > -1, 2),
        tf.reduce_logsumexp(x, 1),
        tf.math.reduce_euclidean_norm(x, 2),
        tf.nn.l2_loss(x),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
        tf.cumsum(x, 1, exclusive=True, reverse=True),
        tf.math.cumprod(x, 2),
        *tf.math.top_k(x, 2),
        tf.matmul(x, x, adjoint_b=True),
        tf.matmul(x[0], x[1], transpose_a=True),
        tf.einsum("abc,adc->bd", x, x),
        tf.tensordot(x, real(4, 3), [[1, 2], [1, 0]]),
    ]


@case(real(2, 3, 4))
def structure(x: Tensor) -> list[Tensor]:
    paddings = [[0, 0], [1, 2], [2, 0]]
    places = [[1, 2], [0, 0]]
    scatters = ("update", "add", "sub", "min", "max")
    return [
        *(x[1, ::-1, None, 1:3], x[..., -1], tf.slice(x, [0, 1, 1], [-1, 2, 2])),
        *(tf.shape(x), tf.size(x, tf.int64), tf.rank(x), *raw.ShapeN(input=[x, x[0]])),
        *(tf.transpose(x), tf.squeeze(x[:, :1], 1), tf.squeeze(x[:1, :1]), tf.expand_dims(x, -2)),
        *(*tf.split(x, 2, 2), *tf.split(x, [1, -1], 1), *tf.unstack(x, axis=1)),
        *(tf.stack([x, -x], 2), tf.concat([x, -x], -1), tf.tile(x, [1, 2, 2])),
        *(tf.pad(x, paddings, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")),
        *(getattr(tf, f"tensor_scatter_nd_{how}")(x, places, x[:, 1]) for how in scatters),
        *(tf.zeros_like(x), tf.ones_like(x), tf.fill(tf.shape(x), 2.5), x[0, 0, 0] + tf.ones([99])),
        tf.pad(x, paddings, constant_values=7),
        tf.reverse(x, [0, 2]),
        tf.reverse_sequence(x, [3, 1], seq_axis=2, batch_axis=0),
        tf.roll(x, [1, -1], [1, 2]),
        tf.gather(x, [[2, 0], [1, 1]], axis=2, batch_dims=1),
        tf.gather_nd(x, places),
        tf.scatter_nd(places, x[:, 0], [3, 3, 4]),
        tf.boolean_mask(x, x > 0),
        tf.where(x > 0, x, 0.5),
        raw.Select(condition=x[:, 0, 0] > 0, x=x, y=-x),
        tf.broadcast_to(x[:, :1], tf.broadcast_dynamic_shape(tf.shape(x), [5, 1, 1, 1])),
        raw.LinSpace(start=x[0, 0, 0], stop=3.0, num=5),
        tf.linalg.band_part(x, 1, 0),
        tf.ensure_shape(tf.debugging.check_numerics(tf.stop_gradient(x), "x"), [None, 3, 4]),
    ]


@case(complex_(2, 4, 6, 5))
def spectra(z: Tensor) -> list[Tensor]:
    signal = tf.signal
    x = tf.math.real(z)
    plain = (signal.fft, signal.fft2d, signal.fft3d, signal.ifft, signal.ifft2d, signal.ifft3d)
    return [
        *(transform(z) for transform in plain),
        *(signal.rfft(x, [8]), signal.rfft2d(x, [4, 7]), signal.rfft3d(x, [4, 6, 5])),
        *(signal.irfft(z, [9]), signal.irfft2d(signal.rfft2d(x)), signal.irfft3d(signal.rfft3d(x))),
        *(tf.math.conj(z), tf.math.imag(z), tf.math.angle(z), abs(z), tf.complex(x, -x)),
        *(tf.exp(z) / z, tf.sigmoid(z), tf.sqrt(z), z * (1 + 2j), tf.linalg.adjoint(z)),
        *(signal.fftshift(z), signal.dct(x), signal.idct(x, norm="ortho")),
        tf.matmul(z, z, adjoint_a=True),
        signal.ifft(tf.cast(z, tf.complex128)),
    ]


@case(real(2, 1600))
def audio_features(x: Tensor) -> list[Tensor]:
    stft = tf.signal.stft(x, 200, 80, 256, pad_end=True)
    mels = tf.matmul(abs(stft), tf.signal.linear_to_mel_weight_matrix(20, 129, 8000))
    power = raw.AudioSpectrogram(
        input=tf.transpose(x), window_size=400, stride=160, magnitude_squared=True
    )
    return [
        stft,
        tf.signal.inverse_stft(stft, 200, 80, 256, tf.signal.inverse_stft_window_fn(80)),
        tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mels + 1e-6)),
        power,
        raw.Mfcc(spectrogram=power, sample_rate=16000, dct_coefficient_count=10),
    ]


@case(real(2, 9, 8, 4))
def convolutions(x: Tensor) -> list[Tensor]:
    nn = tf.nn
    volume = x[..., None]
    statistics = (real(4), real(4), real(4), abs(real(4)))
    activations = (nn.relu, nn.relu6, nn.elu, nn.selu, nn.softplus, nn.softsign, nn.leaky_relu)
    return [
        *(f(4 * x) for f in (*activations, nn.softmax, nn.log_softmax, nn.gelu, nn.silu)),
        nn.conv2d(x, real(3, 2, 4, 5), 2, "SAME"),
        nn.conv2d(x, real(3, 3, 4, 5), 1, [[0, 0], [2, 0], [1, 3], [0, 0]], dilations=2),
        nn.conv2d(x, real(3, 3, 2, 6), 1, "VALID"),
        nn.conv1d(x[:, 0], real(3, 4, 2), 2, "SAME"),
        nn.conv3d(volume, real(2, 3, 2, 1, 3), [1, 2, 1, 2, 1], "SAME"),
        nn.depthwise_conv2d(x, real(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
        nn.separable_conv2d(x, real(3, 3, 4, 1), real(1, 1, 4, 3), [1] * 4, "SAME", None, [2, 2]),
        nn.conv2d_transpose(x, real(3, 4, 5, 4), [2, 17, 24, 5], [2, 3], "SAME"),
        nn.conv2d_transpose(x, real(3, 3, 2, 4), [2, 20, 17, 2], 2, "VALID"),
        nn.conv3d_transpose(volume, real(2, 3, 3, 2, 1), [2, 18, 16, 8, 2], 2, "SAME"),
        *(pool(x, 3, 2, how) for pool in (nn.max_pool, nn.avg_pool) for how in ("SAME", "VALID")),
        *(pool(volume, 2, 2, "SAME") for pool in (nn.max_pool3d, nn.avg_pool3d)),
        raw.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 1, 2, 1], padding="SAME"),
        *nn.max_pool_with_argmax(x, 2, 2, "SAME"),
        nn.bias_add(x, real(9), "NCHW"),
        tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0],
        tf.compat.v1.nn.fused_batch_norm(x, *statistics[:2])[0],
        nn.local_response_normalization(x, 1, 2, 0.1, 0.6),
        nn.depth_to_space(x, 2),
        nn.space_to_depth(x[:, 1:], 2),
        tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"),
        tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2, 5, narrow_range=True),
        tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -abs(real(4)), abs(real(4))),
    ]


@case(real(2, 5, 6, 3))
def resizing(x: Tensor) -> list[Tensor]:
    rules = [{"align_corners": False}, {"align_corners": True}, {"half_pixel_centers": True}]
    return [
        *(
            resize(images=x, size=size, **rule)
            for resize in (raw.ResizeNearestNeighbor, raw.ResizeBilinear)
            for size in ([10, 18], [3, 11], [1, 4])
            for rule in rules
        ),
        # TensorFlow rounds the places of a cubic filter to 1/1024, which these sizes are exact in.
        *(raw.ResizeBicubic(images=x, size=[20, 3], **rule) for rule in rules[::2]),
    ]


@case(real(2, 7, 6, 3), abs(real(40, 4)) / 2, real(40))
def detection(image: Tensor, boxes: Tensor, scores: Tensor) -> list[Tensor]:
    items = ints(0, 2, 40)
    return [
        tf.image.crop_and_resize(image, boxes, items, [3, 4], extrapolation_value=5),
        tf.image.crop_and_resize(image, boxes, items, [1, 5], "nearest"),
        tf.image.non_max_suppression(boxes, scores, 100, 0.2),
        tf.image.non_max_suppression(boxes, scores, 4, 0.1, 0.5),
        *raw.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=30,
            iou_threshold=0.3,
            score_threshold=0.0,
            pad_to_max_output_size=True,
        ),
    ]


@case(real(4, 3), np.int32(3))
def control_flow(x: Tensor, n: Tensor) -> list[Tensor]:
    def step(i: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        inner = tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, z + x), (0, y))[1]
        return i + 1, tf.cond(i % 2 == 0, lambda: tf.tanh(inner), lambda: inner * 2)

    grown = tf.while_loop(
        lambda y: tf.shape(y)[0] < 5 * n,
        lambda y: [tf.concat([y, y[-1:] + 1], 0)],
        [x],
        [tf.TensorShape([None, 3])],
    )
    with tf.control_dependencies([tf.debugging.assert_positive(n)]):
        checked = tf.identity(x)
    return [
        *tf.cond(n > 2, lambda: (x + 1, x[0]), lambda: (x * 2, x[1])),
        tf.cond(n > 5, lambda: x, lambda: tf.cond(n > 1, lambda: -x, lambda: x * x)),
        tf.while_loop(lambda i, _: i < n, step, (0, x))[1],
        tf.scan(lambda total, row: total * 0.5 + row, x),
        tf.map_fn(tf.reduce_max, x),
        *grown,
        checked,
    ]


@case(real(2, 5, 3))
def version_1_loops(x: Tensor) -> list[Tensor]:
    """The TensorArray ops of graphs from before TensorFlow 2. check.py builds it in that mode."""
    rows = tf.transpose(x, [1, 0, 2])
    return [tf.scan(lambda h, row: tf.tanh(h @ real(3, 3) + row), rows), tf.map_fn(tf.exp, x)]


def add_model(name: str, example: Tensor, body: Callable[[Tensor], Tensor]) -> None:
    """A Keras model whose weights have all left their first values."""
    source = keras.Input(example.shape[1:], dtype=example.dtype.name)
    model = keras.Model(source, body(source))
    for weight in model.weights:
        weight.assign_add(rng.normal(0, 0.01, weight.shape))
    # With the statistics of the example, its signal lasts to the end of a deep network. The offset
    # keeps most units active: without it, a random network greatly magnifies rounding errors.
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0
            layer.beta.assign_add(np.ones(layer.beta.shape))
    model(example, training=True)
    CASES[name] = Case(lambda x: [model(x, training=False)], (example,))


def mobile_net(x: Tensor) -> Tensor:
    network = keras.applications.MobileNetV3Small(input_tensor=x, weights=None, include_top=False)
    return layers.Dense(10)(layers.GlobalAveragePooling2D()(network.output))


def u_net(x: Tensor) -> Tensor:
    skip = layers.PReLU(shared_axes=[1, 2])(layers.Conv2D(8, 3, padding="same")(x))
    low = layers.SeparableConv2D(16, 3, padding="same", dilation_rate=2)(layers.MaxPool2D()(skip))
    low = layers.GroupNormalization(4)(low)
    wide = layers.Conv2DTranspose(8, 3, 2, padding="same")(low)
    smooth = layers.UpSampling2D(interpolation="bilinear")(low)
    blocky = layers.UpSampling2D()(low)
    return layers.Conv2D(2, 1)(layers.Concatenate()([skip, wide, smooth, blocky]))


def keyword_spotter(x: Tensor) -> Tensor:
    x = layers.MelSpectrogram(256, 128, sampling_rate=8000, num_mel_bins=24)(x)
    x = layers.Conv1D(16, 3, padding="causal", activation="relu")(layers.Permute((2, 1))(x) / 20)
    x = layers.Bidirectional(layers.GRU(12, return_sequences=True))(layers.BatchNormalization()(x))
    return layers.Dense(5, "softmax")(layers.LSTM(8)(x))


def text_classifier(tokens: Tensor) -> Tensor:
    x = layers.Embedding(50, 16, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x, use_causal_mask=True))
    x = layers.Dense(16, "gelu")(x)
    masked = layers.LSTM(6)(layers.Embedding(50, 8)(tokens), mask=keras.ops.not_equal(tokens, 0))
    return layers.Dense(3)(layers.Concatenate()([layers.GlobalAveragePooling1D()(x), masked]))


add_model("keras_mobile_net", 100 * abs(real(4, 64, 64, 3)), mobile_net)
add_model("keras_u_net", real(2, 16, 12, 3), u_net)
add_model("keras_keyword_spotter", real(2, 4000), keyword_spotter)
add_model("keras_text_classifier", np.pad(ints(1, 50, 2, 7), [(0, 0), (0, 3)]), text_classifier)
