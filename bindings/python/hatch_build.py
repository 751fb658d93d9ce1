"""Has Bazel build what goes into a wheel."""

import os
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        headers = Path(sysconfig.get_path("include"))
        if not (headers / "Python.h").exists():
            raise FileNotFoundError(f"{headers} has no Python.h; on Debian, install python3-dev")
        self.stage = TemporaryDirectory()
        subprocess.run(
            [Path(__file__).with_name("stage.sh"), self.stage.name],
            env={**os.environ, "PHASOR_PYTHON_HEADERS": str(headers)},
            check=True,
        )
        build_data["force_include"][self.stage.name] = "phasor"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
