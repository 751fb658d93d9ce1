"""Fetches or exports public models, and holds Phasor's results against ONNX Runtime's.

Each model lands in FOLDER/NAME/model.onnx, with the feeds of case N in inputs_N/.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
from zoo import MODELS, Feeds, Model

TOLERANCE = 1e-4  # of the largest output


def fetch(model: Model, folder: Path) -> None:
    for number, feeds in enumerate(model.cases):
        inputs = folder / f"inputs_{number}"
        inputs.mkdir(parents=True, exist_ok=True)
        for name, value in feeds.items():
            np.save(inputs / f"{name}.npy", value)
    if not (folder / "model.onnx").exists():
        partial = folder / "model.partial"
        with warnings.catch_warnings(action="ignore"):
            model.write(partial, model.cases[0])
        partial.rename(folder / "model.onnx")


def run_peer(folder: Path, feeds: Feeds) -> Feeds:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


def run_phasor(phasor: Path, folder: Path, number: int, names: list[str]) -> Feeds:
    with tempfile.TemporaryDirectory() as results:
        command = [str(phasor), "run", str(folder / "model.onnx"), "--output-dir", results]
        for path in sorted((folder / f"inputs_{number}").glob("*.npy")):
            command += ["--input", f"{path.stem}={path}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return {name: np.load(Path(results, re.sub("[/:]", "_", name) + ".npy")) for name in names}


def difference(actual: Feeds, expected: Feeds) -> float:
    """The largest error over the largest output. NaN if the shapes differ."""
    errors = [
        np.abs(actual[name] - value).max() / np.abs(value).max()
        if actual[name].shape == value.shape
        else np.nan
        for name, value in expected.items()
    ]
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev check-onnx", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MODELS)}")
    parser.add_argument("--fetch-only", action="store_true", help="check nothing")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--phasor", type=Path, required=True, help="the phasor command")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")

    verdicts = []
    for name in args.names or MODELS:
        folder = args.folder / name
        fetch(MODELS[name], folder)
        for number, feeds in enumerate([] if args.fetch_only else MODELS[name].cases):
            expected = run_peer(folder, feeds)
            try:
                error = difference(run_phasor(args.phasor, folder, number, [*expected]), expected)
            except subprocess.CalledProcessError:
                error = np.nan
            verdicts.append(error <= TOLERANCE)
            shape = str(next(iter(feeds.values())).shape)
            print(f"{name:22} {shape:18} {error:8.1e} {'ok' if verdicts[-1] else 'FAILED'}")
    print(f"{sum(verdicts)} passed, {len(verdicts) - sum(verdicts)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
