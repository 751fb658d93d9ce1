"""Runs a model through the phasor command, for the scripts that check the importers."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def run_phasor(command: Path, model: Path, feeds: dict[str, Any], fetches: list[str]) -> list[Any]:
    """An array for each fetch. A failure raises CalledProcessError, with the cause as `stderr`."""
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results")
        arguments = [str(command), "run", str(model), "--output-dir", str(results)]
        for number, (name, value) in enumerate(feeds.items()):
            np.save(f"{scratch}/{number}.npy", value)
            arguments += ["--input", f"{name}={scratch}/{number}.npy"]
        for name in fetches:
            arguments += ["--fetch", name]
        subprocess.run(arguments, check=True, capture_output=True, text=True)
        return [np.load(results / f"{re.sub('[/:]', '_', name)}.npy") for name in fetches]
