"""Times imported models beside ONNX Runtime and OpenVINO, and holds the ratios to the targets.

A time is the best of several medians, taken by the engines in turn, of a run into fixed buffers.
The peers' times include a Python call of a few microseconds. `start` is the time from the file to
the first result, and `MB` the peak memory, for a peer beyond that of the idle Python process.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from compare import format_time, note

HELPER = Path(__file__).resolve().with_name("model_peers.py")
ENGINES = ["phasor", "onnxruntime", "openvino"]
# By group, against ONNX Runtime: the geometric mean of the ratios, and the worst one.
TARGETS = {
    "streaming": (3.0, 1.5),
    "convolutional": (1.5, 1.2),
    "encoders": (1.1, 1.0),
    "bfloat16": (1.7, 1.0),  # The peers stay in float32.
    "int8": (1.0, 1.0),
}

Figures = dict[str, float]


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


def helper(*arguments: object) -> list[str]:
    return [sys.executable, str(HELPER), *map(str, arguments)]


@dataclass
class Files:
    model: Path
    onnx: Path  # the same model, for the peers
    inputs: Path
    flags: list[str]  # for Phasor


def find_files(case: Case, cache: Path, scratch: Path) -> Files | None:
    """Models come from the shared data, or from the cache that `./dev check-onnx` fills."""
    own = cache / case.model
    shared = Path(os.environ.get("PHASOR_SHARED_DIR", cache), "data", case.model)
    onnx = own / "model.onnx"
    if case.model == "mlp" and not onnx.exists():
        subprocess.run(helper("write_mlp", own), check=True)
    if (shared / "model.pb").exists():
        if not onnx.exists():
            own.mkdir(parents=True, exist_ok=True)
            subprocess.run(helper("convert_tensorflow", shared, onnx), check=True)
        fetches = [f"--fetch={path.stem}" for path in shared.glob("expected/*.npy")]
        files = Files(shared / "model.pb", onnx, shared / "inputs", fetches)
    elif (shared / "model.onnx").exists():
        files = Files(shared / "model.onnx", shared / "model.onnx", shared / "inputs", [])
    elif (own / "inputs_0").exists():
        files = Files(onnx, onnx, own / "inputs_0", [])
    else:
        return None
    if case.group == "bfloat16":
        files.flags.append("--bfloat16")
    if case.shape:
        subprocess.run(helper("resize_inputs", files.inputs, scratch, *case.shape), check=True)
        files.inputs = scratch
    return files


def time_once(engine: str, files: Files, args: argparse.Namespace) -> Figures:
    """Empty if the engine fails."""
    if engine == "phasor":
        command = [str(args.phasor), "bench", str(files.model), "--json"]
        command += [f"--threads={args.threads}", f"--seconds={args.seconds}"]
        command += [f"--input={path.stem}={path}" for path in files.inputs.glob("*.npy")]
        command += files.flags
    else:
        command = helper("time_peer", engine, files.onnx, files.inputs, args.threads, args.seconds)
    with tempfile.TemporaryFile() as report:
        child = os.posix_spawn(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, report.fileno(), 1)],
        )
        _, status, usage = os.wait4(child, 0)
        report.seek(0)
        figures: Figures = json.load(report) if status == 0 else {}
    if figures and engine == "phasor":
        figures["start_us"] = figures["load_us"] + figures["plan_us"] + figures["first_us"]
        figures["peak_mb"] = usage.ru_maxrss / 1024
    return figures


def time_case(files: Files, args: argparse.Namespace) -> dict[str, Figures]:
    """Each figure at its best, for the engines that can run the model."""
    best: dict[str, Figures] = {engine: {} for engine in args.engines}
    for _ in range(args.rounds):
        for engine in list(best):
            figures = time_once(engine, files, args)
            best[engine] = {k: min(v, best[engine].get(k, v)) for k, v in figures.items()}
            if not figures:
                del best[engine]
    return best


def ratio(result: dict[str, Figures], peer: str) -> float | None:
    if "phasor" not in result or peer not in result:
        return None
    return result[peer]["median_us"] / result["phasor"]["median_us"]


def print_row(name: str, result: dict[str, Figures]) -> None:
    line = f"{name:<30}"
    for engine in ENGINES:
        line += f"{format_time(result.get(engine, {}).get('median_us')) or '-':>12}"
        if engine != "phasor":
            line += f"{value:>6.2f}x" if (value := ratio(result, engine)) else " " * 7
    for key, unit in (("start_us", 1000), ("peak_mb", 1)):
        pair = (f"{result[e][key] / unit:.0f}" if e in result else "-" for e in ENGINES[:2])
        line += f"{' / '.join(pair):>14}"
    print(line, flush=True)


def print_means(results: dict[Case, dict[str, Figures]]) -> None:
    for group, targets in TARGETS.items():
        members = (result for case, result in results.items() if case.group == group)
        ratios = [value for result in members if (value := ratio(result, "onnxruntime"))]
        if not ratios:
            continue
        print(f"\n{group}, over {len(ratios)} cases, against ONNX Runtime:")
        figures = {"geometric mean": statistics.geometric_mean(ratios), "worst": min(ratios)}
        for (label, value), target in zip(figures.items(), targets, strict=True):
            print(f"  {label} {value:.2f}x, {'meets' if value >= target else 'MISSES'} {target:g}x")


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="./dev bench-models", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="NAME_OR_GROUP")
    parser.add_argument("--threads", type=int, default=1, choices=range(1, cores + 1), metavar="N")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--rounds", type=int, default=3, help="how many medians to take")
    parser.add_argument("--seconds", type=float, default=1, help="how long each one takes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to FILE")
    parser.add_argument("--folder", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--phasor", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    words = dict.fromkeys(word for case in CASES for word in (case.group, case.model, case.name))
    if unknown := set(args.only) - set(words):
        parser.error(f"nothing is named {unknown.pop()!r}; there are: {' '.join(words)}")
    return args


def main() -> int:
    args = parse_arguments()
    # The same cores for everyone.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    heading = f"{'times in us':<30}{'Phasor':>12}{'ONNX Runtime':>19}{'OpenVINO':>19}"
    print(f"{heading}{'start ms':>14}{'MB':>14}  (Phasor / ONNX Runtime)")
    results = {}
    for case in CASES:
        if args.only and not {case.group, case.model, case.name} & set(args.only):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            if files := find_files(case, args.folder, Path(scratch)):
                results[case] = time_case(files, args)
                print_row(case.name, results[case])
            else:
                note(f"skipping {case.name}: its model is not in ../shared or {args.folder}")
    print_means(results)
    if args.json:
        report = {"threads": args.threads, "cases": {c.name: r for c, r in results.items()}}
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return int("phasor" in args.engines and any("phasor" not in r for r in results.values()))


if __name__ == "__main__":
    sys.exit(main())
