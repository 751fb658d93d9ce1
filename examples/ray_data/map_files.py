"""Maps a saved graph over many .npy files with Ray Data, on a local cluster of two workers.

    pip install . --requirement examples/ray_data/requirements.txt
    python examples/ray_data/map_files.py MODEL INPUT_FOLDER OUTPUT_FOLDER

The graph has one input, and its first output is saved under each file's name. On a cluster of your
own, call `ray.init()` in place of `start_local_cluster`, with folders that all its nodes can reach.
"""

import argparse
import os
import site
import tempfile
from pathlib import Path

import numpy as np
import phasor

WORKERS = 2


class RunGraph:
    """One for each worker, which so plans once for each shape."""

    def __init__(self, graph: phasor.Scope, folder: Path) -> None:
        (self.input,) = graph.inputs
        self.fetches = graph.outputs[:1]
        self.session = phasor.Session(graph, threads=1)  # Ray gives a worker one core
        self.folder = folder

    def __call__(self, row: dict[str, str]) -> dict[str, str]:
        source = Path(row["path"])
        try:
            (result,) = self.session.run({self.input: np.load(source)}, self.fetches)
        except (phasor.Error, EOFError, OSError, TypeError, ValueError) as error:
            return {"error": f"{source}: {error}"}
        np.save(self.folder / source.name, result)
        return {"error": ""}


def start_local_cluster(home: Path) -> None:
    """Starts Ray so that it listens and connects on loopback alone."""
    # Even with reports off, Ray asks cloud metadata servers where it runs, unless it finds this.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        # On any system, 0 has Ray use loopback, and not look for a route to a public DNS server.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    import ray  # it reads the environment when it is imported

    ray.init(
        address="local",
        num_cpus=WORKERS,
        num_gpus=0,
        resources={"TPU": 0},  # if it found one, it would ask a metadata server about it
        include_dashboard=False,
    )


def map_files(graph: phasor.Scope, files: list[Path], folder: Path) -> list[str]:
    """Gives a message for each file that failed."""
    import ray.data

    rows = ray.data.from_items([{"path": str(file)} for file in files]).map(
        RunGraph,
        fn_constructor_args=(graph, folder),  # Ray pickles the graph for each worker
        compute=ray.data.ActorPoolStrategy(size=WORKERS),
    )
    return [row["error"] for row in rows.iter_rows() if row["error"]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Maps a saved graph over a folder of .npy files.")
    for name in ["model", "input_folder", "output_folder"]:
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    files = sorted(arguments.input_folder.glob("*.npy"))
    if not files:
        parser.error(f"{arguments.input_folder} has no .npy files")
    if arguments.input_folder == arguments.output_folder:
        parser.error("the results would overwrite the inputs")
    try:
        graph = phasor.load(arguments.model)
    except phasor.Error as error:
        parser.error(str(error))
    if len(graph.inputs) != 1:
        parser.error(f"the graph must have one input, not {len(graph.inputs)}")
    arguments.output_folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as home:
        start_local_cluster(Path(home))
        errors = map_files(graph, files, arguments.output_folder)
    print(f"Mapped {len(files) - len(errors)} of {len(files)} files.")
    if errors:
        raise SystemExit("\n".join(errors))


if __name__ == "__main__":
    main()
