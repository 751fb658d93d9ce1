"""What model_suite.py runs in a process of its own: a peer on a model, or the making of a case."""

import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

FEWEST_RUNS = 3

Feeds = dict[str, Any]
Run = Callable[[], object]
# Loads a model for this many threads, and gives a function that runs it into fixed buffers.
Loader = Callable[[str, Feeds, int], Run]


def onnx_runtime() -> Loader:
    import onnxruntime

    def load(model: str, feeds: Feeds, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for name, value in feeds.items():
            binding.bind_cpu_input(name, value)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        return lambda: session.run_with_iobinding(binding)

    return load


def open_vino() -> Loader:
    # The converter is not needed, and importing it reports usage over the network.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    def load(model: str, feeds: Feeds, threads: int) -> Run:
        core = openvino.Core()
        graph = core.read_model(model)
        graph.reshape({name: list(value.shape) for name, value in feeds.items()})
        settings = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for name, value in feeds.items():
            request.get_tensor(name).data[...] = value
        return lambda: request.infer(share_outputs=True)

    return load


def read_feeds(folder: str) -> Feeds:
    return {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}


def process_megabytes(label: str) -> float:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(label) + 1]) / 1024


def time_peer(peer: str, model: str, inputs: str, threads: str, seconds: str) -> None:
    """Takes each figure as `phasor bench` does."""
    load = {"onnxruntime": onnx_runtime, "openvino": open_vino}[peer]()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak of the imports
    idle_mb = process_megabytes("VmRSS:")
    feeds = read_feeds(inputs)
    start = time.perf_counter()
    run = load(model, feeds, int(threads))
    run()
    start_us = (time.perf_counter() - start) * 1e6
    for _ in range(FEWEST_RUNS - 1):
        run()
    peak_mb = process_megabytes("VmHWM:") - idle_mb
    times: list[float] = []
    end = time.perf_counter() + float(seconds)
    while len(times) < FEWEST_RUNS or time.perf_counter() < end:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    median_us = statistics.median(times) * 1e6
    print(json.dumps({"median_us": median_us, "start_us": start_us, "peak_mb": peak_mb}))


def resize_inputs(source: str, target: str, *shape: str) -> None:
    """Repeats or crops the inputs in `source`, to give them all one shape."""
    for name, value in read_feeds(source).items():
        np.save(Path(target, name), np.resize(value, [int(size) for size in shape]))


def convert_tensorflow(folder: str, target: str) -> None:
    """The frozen graph in `folder` as ONNX, from its `inputs` to its `expected` outputs."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import onnx
    import tensorflow
    import tf2onnx

    graph = tensorflow.compat.v1.GraphDef.FromString(Path(folder, "model.pb").read_bytes())
    feeds = read_feeds(f"{folder}/inputs")
    for node in graph.node:
        if node.name in feeds:  # It may be an inner node, or have a fixed shape.
            node.op = "Placeholder"
            node.ClearField("input")
            node.ClearField("attr")
            node.attr["dtype"].type = tensorflow.as_dtype(feeds[node.name].dtype).as_datatype_enum
            for _ in feeds[node.name].shape:
                node.attr["shape"].shape.dim.add(size=-1)
    outputs = list(read_feeds(f"{folder}/expected"))
    model, _ = tf2onnx.convert.from_graph_def(
        tensorflow.compat.v1.graph_util.extract_sub_graph(graph, outputs),
        input_names=[f"{name}:0" for name in feeds],
        output_names=[f"{name}:0" for name in outputs],
        tensors_to_rename={f"{name}:0": name for name in feeds},
    )
    onnx.save(model, target)


def write_mlp(folder: str) -> None:
    """A small multilayer perceptron with seeded weights, and one input for it."""
    import onnx
    from onnx import helper, numpy_helper

    widths = [64, 128, 128, 10]
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i, shape in enumerate(itertools.pairwise(widths)):
        for name, size in ((f"w{i}", shape), (f"b{i}", shape[1:])):
            weights.append(numpy_helper.from_array(random.random(size, np.float32) - 0.5, name))
        nodes.append(helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"y{i}"]))
        activation = "Relu" if i + 2 < len(widths) else "Softmax"
        nodes.append(helper.make_node(activation, [f"y{i}"], [f"x{i + 1}"]))
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, widths[i]])
        for i in (0, len(widths) - 1)
    )
    graph = helper.make_graph(nodes, "mlp", [first], [last], weights)
    Path(folder, "inputs_0").mkdir(parents=True, exist_ok=True)
    np.save(Path(folder, "inputs_0/x0"), random.random((1, widths[0]), np.float32))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, Path(folder, "model.onnx"))


if __name__ == "__main__":
    commands: list[Callable[..., None]] = [time_peer, resize_inputs, convert_tensorflow, write_mlp]
    {command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
