"""The functions of ND4J's class Transforms: lazy on an Output, and run at once on an array."""

from phasor._core.transforms import *  # noqa: F403
