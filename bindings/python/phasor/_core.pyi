from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from phasor import Trip

_Input: TypeAlias = Output | ArrayLike
_Path: TypeAlias = str | PathLike[str]
_Feed = TypeVar("_Feed", bound=Output | str)
_State = TypeVar("_State", bound=Output | str)
_Next = TypeVar("_Next", bound=Output | str)
_Value = TypeVar("_Value")
_Shape = TypeVar("_Shape", bound=Sequence[int])

class Error(Exception):
    code: str  # such as "INVALID_ARGUMENT" or "DEADLINE_EXCEEDED"

class Scope:
    def __init__(self) -> None:
        """The root of a new graph. Pickling any scope saves its whole graph."""
    def sub_scope(self, name: str) -> Scope: ...
    def with_control_dependencies(self, first: Sequence[Output]) -> Scope: ...
    def __getitem__(self, name: str, /) -> Output: ...
    def __contains__(self, name: str, /) -> bool: ...
    @property
    def inputs(self) -> list[Output]: ...
    @property
    def outputs(self) -> list[Output]: ...

class Output:
    """`==` says whether two are the same value of a graph; ops.Equal compares elements."""

    __array_ufunc__: None
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any] | str:
        """A str only for "bfloat16", which NumPy lacks."""
    @property
    def shape(self) -> tuple[int | None, ...] | None: ...
    @property
    def scope(self) -> Scope: ...
    def outputs(self) -> list[Output]:
        """All results of its op: `values, indices = ops.TopK(scope, x, 3).outputs()`."""
    def __neg__(self) -> Output: ...
    def __abs__(self) -> Output: ...
    def __invert__(self) -> Output: ...
    def __add__(self, other: _Input, /) -> Output: ...
    def __radd__(self, other: _Input, /) -> Output: ...
    def __sub__(self, other: _Input, /) -> Output: ...
    def __rsub__(self, other: _Input, /) -> Output: ...
    def __mul__(self, other: _Input, /) -> Output: ...
    def __rmul__(self, other: _Input, /) -> Output: ...
    def __truediv__(self, other: _Input, /) -> Output: ...
    def __rtruediv__(self, other: _Input, /) -> Output: ...
    def __floordiv__(self, other: _Input, /) -> Output: ...
    def __rfloordiv__(self, other: _Input, /) -> Output: ...
    def __mod__(self, other: _Input, /) -> Output: ...
    def __rmod__(self, other: _Input, /) -> Output: ...
    def __and__(self, other: _Input, /) -> Output: ...
    def __rand__(self, other: _Input, /) -> Output: ...
    def __or__(self, other: _Input, /) -> Output: ...
    def __ror__(self, other: _Input, /) -> Output: ...
    def __xor__(self, other: _Input, /) -> Output: ...
    def __rxor__(self, other: _Input, /) -> Output: ...
    def __pow__(self, other: _Input, /) -> Output: ...
    def __rpow__(self, other: _Input, /) -> Output: ...
    def __matmul__(self, other: _Input, /) -> Output: ...
    def __rmatmul__(self, other: _Input, /) -> Output: ...
    def __lt__(self, other: _Input, /) -> Output: ...
    def __le__(self, other: _Input, /) -> Output: ...
    def __gt__(self, other: _Input, /) -> Output: ...
    def __ge__(self, other: _Input, /) -> Output: ...

class Session:
    def __init__(
        self,
        scope: Scope,
        threads: int = 0,
        *,
        flush_subnormals: bool = False,
        bfloat16_products: bool = False,
        reference: bool = False,
    ) -> None:
        """0 threads means all cores."""
    def run(
        self,
        feeds: dict[_Feed, _Value],
        fetches: Iterable[Output | str],
        *,
        timeout: float | None = None,
    ) -> list[NDArray[Any]]:
        """Gives a new array for each fetch. `timeout` is in seconds."""
    def stream(
        self,
        shapes: dict[_Feed, _Shape],
        fetches: Iterable[Output | str],
        states: dict[_State, _Next] = ...,
        initial: dict[_State, _Value] = ...,
    ) -> Stream:
        """`states` maps an input to the output that is its next value. They start as zeros."""

class Stream:
    def step(self, *inputs: object) -> list[NDArray[Any]]:
        """Takes the feeds in the order of `shapes`. If it fails, the states stay as they were."""
    def reset(self) -> None: ...
    def new_stream(self) -> Stream:
        """Another stream, at the initial states, that shares this one's plan."""
    def states(self) -> list[NDArray[Any]]:
        """Copies of what the next step will read."""

def load(path: _Path) -> Scope:
    """Reads Phasor's own files, ONNX models and TensorFlow frozen graphs."""

def loads(data: bytes) -> Scope: ...
def save(scope: Scope, path: _Path, outputs: Sequence[Output | str] = ()) -> None: ...
def build(
    scope: Scope, op: str, operands: list[Any], attributes: list[Any], name: str | None = None
) -> Output: ...
def Const(
    scope: Scope, value: ArrayLike, dtype: DTypeLike | None = None, *, name: str | None = None
) -> Output: ...
def If(
    scope: Scope,
    condition: _Input,
    then_branch: Callable[[Scope], Sequence[_Input]],
    else_branch: Callable[[Scope], Sequence[_Input]],
    *,
    name: str | None = None,
) -> list[Output]: ...
def Loop(
    scope: Scope,
    max_trips: _Input | None,
    initial: Sequence[_Input],
    body: Callable[[Scope, Output, list[Output]], Trip],
    *,
    name: str | None = None,
) -> list[Output]:
    """The body takes (scope, trip, carried)."""

def Scan(
    scope: Scope,
    initial: Sequence[_Input],
    sequences: Sequence[_Input],
    body: Callable[[Scope, list[Output], list[Output]], Trip],
    *,
    name: str | None = None,
) -> list[Output]:
    """The body takes (scope, carried, slices), which are along axis 0."""

def Inline(
    scope: Scope, graph: Scope, bindings: dict[_Feed, _Value], fetches: Sequence[Output | str] = ()
) -> list[Output]: ...
