"""Public models, each as an ONNX file with some seeded inputs."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

Feeds = dict[str, Any]
Forward = Callable[..., Any]


@dataclass(frozen=True)
class Model:
    write: Callable[[Path, Feeds], object]  # given the first case as an example
    cases: list[Feeds]
    # Where a model magnifies rounding errors so much that ONNX Runtime hardly agrees with itself,
    # it is also checked in parts: these nodes' inputs are compared, and their outputs are fed.
    is_seam: Callable[[Any], bool] | None = None


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def tokens(batch: int, length: int, low: int = 1000, high: int = 20000) -> Any:
    return np.random.default_rng(length).integers(low, high, (batch, length))


def sentences(batch: int, length: int) -> Feeds:
    """Each sentence is padded by one more token than the one before it."""
    mask = np.arange(length) < length - np.arange(batch)[:, None]
    return {
        "input_ids": tokens(batch, length),
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def phonemes(length: int) -> Feeds:
    """Both scales of noise are zero, so that two engines can agree."""
    return {
        "input": tokens(1, length, 3, 60),
        "input_lengths": np.array([length]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def download(repository: str, file: str) -> Callable[[Path, Feeds], object]:
    return lambda path, _: shutil.copyfile(hf_hub_download(repository, file), path)


def export(
    load: Callable[[], Any], forward: Forward, dynamic: tuple[int, ...] = (0,)
) -> Callable[[Path, Feeds], object]:
    """Traces `forward(load(), *inputs)`, with any size allowed on the `dynamic` axes."""

    class Wrapper(torch.nn.Module):  # type: ignore[misc,unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = load()

        def forward(self, *inputs: Any) -> Any:
            return forward(self.model, *inputs)

    return lambda path, feeds: torch.onnx.export(
        Wrapper().eval(),
        tuple(torch.from_numpy(value) for value in feeds.values()),
        str(path),
        input_names=list(feeds),
        output_names=["output"],
        dynamic_axes={name: {axis: f"{name}_{axis}" for axis in dynamic} for name in feeds},
        opset_version=17,
        dynamo=False,
    )


def pretrained(kind: str, name: str) -> Callable[[], Any]:
    return lambda: getattr(transformers, kind).from_pretrained(name, attn_implementation="eager")


def mobilenet_v2(weights: dict[str, Any], x: Any) -> Any:
    """MobileNetV2 on timm's weights, as timm itself would bring in a second build of PyTorch."""

    def layer(x: Any, conv: str, norm: str, stride: int = 1) -> Any:
        taps = weights[f"{conv}.weight"]
        groups = taps.shape[0] if conv.endswith("_dw") else 1
        x = functional.conv2d(x, taps, None, stride, int(taps.shape[-1]) // 2, 1, int(groups))
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = functional.relu6(layer(x, "conv_stem", "bn1", 2))
    x = functional.relu6(layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for stage, (count, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)], 1):
        for index in range(count):
            at = f"blocks.{stage}.{index}"
            y = functional.relu6(layer(x, f"{at}.conv_pw", f"{at}.bn1"))
            y = functional.relu6(layer(y, f"{at}.conv_dw", f"{at}.bn2", 1 if index else stride))
            y = layer(y, f"{at}.conv_pwl", f"{at}.bn3")
            x = x + y if index else y
    x = functional.relu6(layer(x, "conv_head", "bn2"))
    x = functional.adaptive_avg_pool2d(x, 1).flatten(1)
    return functional.linear(x, weights["classifier.weight"], weights["classifier.bias"])


def mobilenet_v2_weights() -> Any:
    return load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))


def next_tokens(model: Any, ids: Any) -> Any:
    """Passes the causal mask in, since the model's own way to make it cannot be traced."""
    mask = torch.full((ids.shape[1], ids.shape[1]), -torch.inf).triu(1)
    return model(ids, attention_mask=mask[None, None], use_cache=False).logits


MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [sentences(1, 128), sentences(1, 16), sentences(3, 7), sentences(8, 33)]
IMAGES = [{"input": noise(batch, 3, 224, 224)} for batch in (1, 2)]

MODELS = {
    "minilm": Model(download(MINILM, "onnx/model.onnx"), SENTENCES),
    "minilm_quantized": Model(
        download(MINILM, "onnx/model_quantized.onnx"),
        SENTENCES,
        lambda node: node.op_type == "DynamicQuantizeLinear",
    ),
    "resnet18": Model(
        export(
            pretrained("AutoModelForImageClassification", "microsoft/resnet-18"),
            lambda model, x: model(x).logits,
        ),
        IMAGES,
    ),
    "mobilenet_v2": Model(export(mobilenet_v2_weights, mobilenet_v2), IMAGES),
    "whisper_tiny_encoder": Model(
        export(
            pretrained("AutoModel", "openai/whisper-tiny"),
            lambda model, x: model.encoder(x).last_hidden_state,
        ),
        [{"input": noise(1, 80, 3000)}],
    ),
    # Text to speech: flows, transposed convolutions, and sizes that depend on the data.
    "piper": Model(
        download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        [phonemes(15), phonemes(32)],
        lambda node: node.name == "/dec/conv_pre/Conv",
    ),
    # A vision transformer, which resizes its position embeddings.
    "dinov2_small": Model(
        export(
            pretrained("AutoModel", "facebook/dinov2-small"),
            lambda model, x: model(x).last_hidden_state,
        ),
        IMAGES,
    ),
    # A causal language model.
    "distilgpt2": Model(
        export(pretrained("AutoModelForCausalLM", "distilbert/distilgpt2"), next_tokens, (0, 1)),
        [{"input": tokens(2, 12)}, {"input": tokens(1, 5)}],
    ),
    # An encoder and a decoder, with relative positions.
    "t5_small": Model(
        export(
            pretrained("AutoModel", "google-t5/t5-small"),
            lambda model, x, y: model(x, decoder_input_ids=y, use_cache=False).last_hidden_state,
            (0, 1),
        ),
        [
            {"source": tokens(2, 20), "target": tokens(2, 6)},
            {"source": tokens(1, 9), "target": tokens(1, 11)},
        ],
    ),
    # Speech recognition from raw samples, with strided and grouped convolutions.
    "wav2vec2": Model(
        export(
            pretrained("AutoModelForCTC", "facebook/wav2vec2-base-960h"),
            lambda model, x: model(x).logits,
            (0, 1),
        ),
        [{"input": noise(1, 16000)}, {"input": noise(2, 5000)}],
    ),
}
