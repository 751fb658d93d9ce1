"""Lazy computation graphs in which complex numbers and FFTs are native.

scope = phasor.Scope()
x = phasor.ops.Placeholder(scope, "complex64", [None, 256], name="x")
y = abs(phasor.ops.FFT(scope, x)) ** 2
(power,) = phasor.Session(scope).run({"x": array}, [y])
"""

from collections.abc import Sequence
from typing import NamedTuple

import phasor.ops as ops
import phasor.transforms as transforms
from phasor._core import Error, Output, Scope, Session, Stream, load, loads, save

__all__ = [
    "Error",
    "Output",
    "Scope",
    "Session",
    "Stream",
    "Trip",
    "load",
    "loads",
    "ops",
    "save",
    "transforms",
]


class Trip(NamedTuple):
    """What the body of ops.Loop or ops.Scan gives for one trip."""

    carried: Sequence[Output] = ()
    emitted: Sequence[Output] = ()
    go_on: Output | None = None
