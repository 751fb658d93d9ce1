"""Times imported models beside ONNX Runtime and OpenVINO. docs/inference.md has the method."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from report import (
    ROOT,
    Column,
    Figures,
    Row,
    Table,
    Target,
    format_ratio,
    format_time,
    note,
    output_of,
    print_verdicts,
    set_up,
)

RIVAL = "onnxruntime"  # the peer that the targets name
PEERS = [RIVAL, "openvino"]
TARGETS = {
    "streaming": Target(3.0, 1.5, RIVAL),
    "convolutional": Target(1.5, 1.2, RIVAL),
    "encoders": Target(1.1, 1.0, RIVAL),
    "bfloat16": Target(1.7, 1.0, RIVAL),  # The peers stay in float32.
    "int8": Target(1.0, 1.0, RIVAL),
}
# Figures that must be no higher than the rival's: a heading, and how many make one printed unit.
COSTS = {"start_us": ("start ms", 1000), "peak_mb": ("MB", 1)}
# The engines take turns, for this many medians each. All the cases then take some five minutes.
ROUNDS = 3
SECONDS = 0.4
# Those in the shared data. The perceptron is written here, and `./dev check-onnx` has the rest.
SHARED_MODELS = {"gtcrn", "silero_vad", "keyword_spotting", "espcn", "fsrcnn"}
PERCEPTRON = "mlp"


@dataclass(frozen=True)
class Case:
    group: str
    model: str
    shape: tuple[int, ...] = ()  # of every input, in place of the model's own

    @property
    def name(self) -> str:
        suffix = "bfloat16" if self.group == "bfloat16" else ""
        return "_".join(filter(None, [self.model, "x".join(map(str, self.shape)), suffix]))


CASES = [
    *(Case("streaming", name) for name in ("gtcrn", "silero_vad", "keyword_spotting", "mlp")),
    *(Case("convolutional", name) for name in ("resnet18", "mobilenet_v2", "espcn", "fsrcnn")),
    *(Case("encoders", "minilm", (batch, size)) for batch in (1, 8) for size in (16, 128, 512)),
    Case("encoders", "whisper_tiny_encoder"),
    *(Case("bfloat16", "minilm", shape) for shape in ((1, 128), (8, 128))),
    Case("bfloat16", "whisper_tiny_encoder"),
    *(Case("int8", "minilm_quantized", shape) for shape in ((1, 16), (1, 128), (8, 128))),
    *(Case("other", name, (1, 360, 640, 1)) for name in ("espcn", "fsrcnn")),
    *(Case("other", name) for name in ("dinov2_small", "distilgpt2", "t5_small", "wav2vec2")),
    Case("other", "piper"),
]


def is_downloaded(model: str, cache: Path) -> bool:
    return (cache / "models" / model / "model.onnx").exists()


def download(cases: list[Case], cache: Path) -> None:
    public = {case.model for case in cases} - SHARED_MODELS - {PERCEPTRON}
    if missing := sorted(model for model in public if not is_downloaded(model, cache)):
        note(f"downloading {', '.join(missing)}")
        if not output_of(ROOT / "dev", "check-onnx", "--fetch-only", *missing)[1]:
            sys.exit(1)


def shared_folder(model: str) -> Path | None:
    shared = os.environ.get("PHASOR_SHARED_DIR")
    return folder if shared and (folder := Path(shared, "data", model)).exists() else None


def cases_at_hand(cases: list[Case], cache: Path) -> list[Case]:
    missing = set()
    for model in dict.fromkeys(case.model for case in cases):
        if model in SHARED_MODELS and not shared_folder(model):
            note(f"skipping {model}: it is not in ../shared/data or PHASOR_SHARED_DIR")
            missing.add(model)
        elif model not in {*SHARED_MODELS, PERCEPTRON} and not is_downloaded(model, cache):
            note(f"skipping {model}: naming it, its group or `models` downloads it")
            missing.add(model)
    return [case for case in cases if case.model not in missing]


@dataclass
class Files:
    model: Path
    onnx: Path  # the same model, for the peers
    inputs: Path
    flags: list[str]  # for Phasor


class Timer:
    def __init__(self, args: argparse.Namespace) -> None:
        self.threads: int = args.threads
        self.folder: Path = args.cache / "models"
        self.peers = [] if args.no_peers else PEERS
        if self.peers:
            set_up("extend_peers", "model-peers", "tools/bench/requirements.txt")
        else:
            set_up("install_environment", "peers")  # for NumPy and onnx, which make the cases
        self.python: Path = args.cache / ("model-peers" if self.peers else "peers") / "bin/python"

    def helper(self, *arguments: object) -> list[str]:
        return [str(self.python), str(ROOT / "tools/bench/model_peers.py"), *map(str, arguments)]

    def find_files(self, case: Case, scratch: Path) -> Files:
        own = self.folder / case.model
        onnx = own / "model.onnx"
        shared = shared_folder(case.model) if case.model in SHARED_MODELS else None
        if shared is None:
            if case.model == PERCEPTRON and not onnx.exists():
                subprocess.run(self.helper("write_mlp", own), check=True)
            files = Files(onnx, onnx, own / "inputs_0", [])
        elif (shared / "model.pb").exists():
            if self.peers and not onnx.exists():
                own.mkdir(parents=True, exist_ok=True)
                subprocess.run(self.helper("convert_tensorflow", shared, onnx), check=True)
            fetches = [f"--fetch={path.stem}" for path in shared.glob("expected/*.npy")]
            files = Files(shared / "model.pb", onnx, shared / "inputs", fetches)
        else:
            files = Files(shared / "model.onnx", shared / "model.onnx", shared / "inputs", [])
        if case.group == "bfloat16":
            files.flags.append("--bfloat16")
        if case.shape:
            resize = self.helper("resize_inputs", files.inputs, scratch, *case.shape)
            subprocess.run(resize, check=True)
            files.inputs = scratch
        return files

    def time_once(self, engine: str, files: Files) -> Figures:
        """Empty if the engine fails."""
        if engine == "phasor":
            command = [str(ROOT / "bazel-bin/tools/cli/phasor"), "bench", str(files.model)]
            command += ["--json", f"--threads={self.threads}", f"--seconds={SECONDS}", *files.flags]
            command += [f"--input={path.stem}={path}" for path in files.inputs.glob("*.npy")]
        else:
            command = self.helper(
                "time_peer", engine, files.onnx, files.inputs, self.threads, SECONDS
            )
        report, succeeded = output_of(*command)
        figures: Figures = json.loads(report) if succeeded else {}
        if figures and engine == "phasor":
            figures["start_us"] = figures["load_us"] + figures["plan_us"] + figures["first_us"]
        return figures

    def time(self, case: Case) -> Row:
        """Each figure at its best, for the engines that can run the model."""
        best: dict[str, Figures] = {engine: {} for engine in ["phasor", *self.peers]}
        with tempfile.TemporaryDirectory() as scratch:
            files = self.find_files(case, Path(scratch))
            for _ in range(ROUNDS):
                for engine, so_far in list(best.items()):
                    figures = self.time_once(engine, files)
                    best[engine] = {k: min(v, so_far.get(k, v)) for k, v in figures.items()}
                    if not figures:
                        del best[engine]
        own = best.pop("phasor", {})
        return Row(case.group, case.name, own, best, "" if own else "`phasor bench` failed")


def peer_columns(peer: str) -> list[Column]:
    return [
        Column(peer, 13, lambda row: format_time(row.peers.get(peer, {}).get("median_us")) or "-"),
        Column("", 7, lambda row: format_ratio(row.ratio(peer))),
    ]


def cost_column(figure: str) -> Column:
    """Phasor's, and then the rival's."""
    heading, unit = COSTS[figure]

    def cell(row: Row) -> str:
        pair = filter(None, [row.phasor, row.peers.get(RIVAL)])
        return " / ".join(f"{figures[figure] / unit:.0f}" for figures in pair)

    return Column(heading, 14, cell)


def print_costs(rows: list[Row]) -> None:
    compared = [row for row in rows if row.ratio(RIVAL)]
    if not compared:
        return
    print(f"\nno higher than {RIVAL}'s, over {len(compared)}:")
    for figure, (heading, _) in COSTS.items():
        higher = [row.name for row in compared if row.phasor[figure] > row.peers[RIVAL][figure]]
        print(f"  {heading}: {'MISSES in ' + ', '.join(higher) if higher else 'meets it in all'}")


def run(cases: list[Case], args: argparse.Namespace) -> list[Row]:
    """Times the cases whose models are at hand, and prints them."""
    cases = cases_at_hand(cases, args.cache)
    if not cases:
        return []
    timer = Timer(args)
    columns = [
        Column("prepared", 10, lambda row: format_time(row.phasor["median_us"])),
        *(column for peer in timer.peers for column in peer_columns(peer)),
        *map(cost_column, COSTS),
    ]
    table = Table(columns, [case.name for case in cases])
    rows = []
    for case in cases:
        rows.append(timer.time(case))
        table.print_row(rows[-1])
    print_verdicts(rows, TARGETS)
    print_costs(rows)
    return rows
