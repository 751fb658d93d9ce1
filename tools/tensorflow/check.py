"""Freezes the graphs of cases.py, and holds the phasor command to TensorFlow's results."""

import argparse
import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from cases import CASES, Case
from google.protobuf import text_format
from phasor_command import run_phasor
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

TOLERANCE = 1e-4  # of a result's largest magnitude


def frozen_forms(name: str, case: Case) -> Iterator[tuple[str, Any, list[str], list[str]]]:
    """Each way to save a case: a file name, the GraphDef, and the names of inputs and results."""
    shapes = [[None, *x.shape[1:]] if x.ndim > 1 else x.shape for x in case.inputs]
    specs = [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, case.inputs, strict=True)]

    def describe(file: str, graph: Any, inputs: Any, results: Any) -> Any:
        return file, graph.as_graph_def(), [t.name for t in inputs], [t.name for t in results]

    if name.startswith("version_1"):
        tf.compat.v1.disable_control_flow_v2()
        with tf.Graph().as_default() as graph:
            inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
            results = case.function(*inputs)
        tf.compat.v1.enable_control_flow_v2()
        yield describe(f"{name}.pbtxt", graph, inputs, results)
        return
    function = tf.function(case.function, autograph=False).get_concrete_function(*specs)
    # By default, freezing turns If and While into Switch and Merge nodes.
    for file, lower in ((f"{name}.pb", True), (f"{name}.pbtxt", False)):
        frozen = convert_variables_to_constants_v2(function, lower_control_flow=lower)
        yield describe(file, frozen.graph, frozen.inputs, frozen.outputs)


def run_tensorflow(graph_def: Any, feeds: dict[str, Any], fetches: list[str]) -> Any:
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run(fetches, feeds)


def difference(ours: Any, theirs: Any) -> str | None:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
    if theirs.dtype.kind not in "fc":
        return None if np.array_equal(ours, theirs) else "other integers"
    allowed = TOLERANCE * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    if np.allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True):
        return None
    return f"off by {np.abs(ours - theirs).max():.3g}, where {allowed:.3g} is allowed"


def check(command: Path, name: str, folder: Path) -> bool:
    passed = True
    for file, graph_def, inputs, results in frozen_forms(name, CASES[name]):
        model = folder / file
        if model.suffix == ".pbtxt":
            model.write_text(text_format.MessageToString(graph_def))
        else:
            model.write_bytes(graph_def.SerializeToString())
        feeds = dict(zip(inputs, CASES[name].inputs, strict=True))
        expected = run_tensorflow(graph_def, feeds, results)
        try:
            actual = run_phasor(command, model, feeds, [r.removesuffix(":0") for r in results])
            compared = zip(results, map(difference, actual, expected), strict=True)
            faults = [f"{result}: {fault}" for result, fault in compared if fault]
        except subprocess.CalledProcessError as error:
            faults = [f"exit status {error.returncode}: {error.stderr.strip()}"]
        size = f"{len(graph_def.node)} nodes, {len(results)} results"
        print(f"{'FAIL' if faults else 'ok':4} {file} ({size})", *faults, sep="\n    ", flush=True)
        passed &= not faults
    return passed


def check_manual(command: Path, folder: Path) -> bool:
    """Freezes a model by the manual's own lines, and runs the file that they write."""
    page = (Path(__file__).resolve().parents[2] / "docs/importing.md").read_text()
    model = keras.Sequential([keras.Input((224, 224, 3)), keras.layers.Conv2D(2, 3, strides=32)])
    names = {"tf": tf, "model": model}
    with contextlib.chdir(folder):
        for sample in re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
            exec(sample, names)
    first, *_, last = names["graph"].node
    image = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)
    (actual,) = run_phasor(command, folder / "model.pb", {first.name: image}, [last.name])
    fault = difference(actual, model(image).numpy())
    print(f"FAIL the manual's sample: {fault}" if fault else "ok   the manual's sample")
    return not fault


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev check-tensorflow", description=__doc__)
    parser.add_argument("--phasor", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the graphs here")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        outcomes = [check(options.phasor, name, folder) for name in options.cases or CASES]
        outcomes.append(check_manual(options.phasor, folder))
    print(f"{sum(outcomes)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
