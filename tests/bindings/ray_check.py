"""Runs the Ray Data example in the current folder. check_wheel.sh gives it only loopback."""

import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import phasor
from phasor import ops

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/ray_data/map_files.py"

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run it through check_wheel.sh"

scope = phasor.Scope()
abs(ops.RFFT(scope, ops.Placeholder(scope, "float32", [None])))
phasor.save(scope, "spectrum.pb")
random = np.random.default_rng(0)
signals = {f"{i}.npy": random.standard_normal(100 + i, np.float32) for i in range(40)}
Path("in").mkdir()
for name, signal in signals.items():
    np.save(f"in/{name}", signal)
Path("in/broken.npy").write_text("not an array")

command = [sys.executable, EXAMPLE, "spectrum.pb", "in", "out"]
run = subprocess.run(command, capture_output=True, text=True, check=False)
assert "Mapped 40 of 41 files" in run.stdout, run.stdout + run.stderr
assert run.returncode == 1 and "broken.npy" in run.stderr
for name, signal in signals.items():
    np.testing.assert_allclose(np.load(f"out/{name}"), abs(np.fft.rfft(signal)), atol=1e-4)

# The kernel counts each try to reach an address that has no route: here, any but loopback's.
names, counts = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
assert counts[names.index("OutNoRoutes")] == "0", "Ray tried to reach the network"
