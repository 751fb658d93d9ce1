from typing import Any, Protocol, overload

from numpy.typing import ArrayLike, NDArray

from phasor._core import Output

class _Normalization(Protocol):
    @overload
    def __call__(self, x: Output) -> Output: ...
    @overload
    def __call__(self, x: ArrayLike) -> NDArray[Any]: ...

class _Unary(Protocol):
    @overload
    def __call__(self, x: Output) -> Output: ...
    @overload
    def __call__(self, x: ArrayLike, *, overwrite: bool = False) -> NDArray[Any]: ...

class _Binary(Protocol):
    @overload
    def __call__(self, x: Output, y: Output | ArrayLike) -> Output: ...
    @overload
    def __call__(self, x: ArrayLike, y: ArrayLike, *, overwrite: bool = False) -> NDArray[Any]: ...

class _BinaryWithDefault(Protocol):
    @overload
    def __call__(self, x: Output, y: Output | ArrayLike = 0) -> Output: ...
    @overload
    def __call__(
        self, x: ArrayLike, y: ArrayLike = 0, *, overwrite: bool = False
    ) -> NDArray[Any]: ...

class _Resampling(Protocol):
    @overload
    def __call__(self, x: Output, sizes: Output | ArrayLike) -> Output: ...
    @overload
    def __call__(self, x: ArrayLike, sizes: ArrayLike) -> NDArray[Any]: ...

Identity: _Unary
Neg: _Unary
Exp: _Unary
Log: _Unary
Sqrt: _Unary
Tanh: _Unary
Sigmoid: _Unary
Abs: _Unary
Sign: _Unary
Floor: _Unary
Round: _Unary
HardTanh: _Unary
Pow: _Binary
Stabilize: _Binary
Max: _BinaryWithDefault
Eq: _BinaryWithDefault
Neq: _BinaryWithDefault
Gt: _BinaryWithDefault
Lt: _BinaryWithDefault
Pool: _Resampling
DownSample: _Resampling
UpSample: _Resampling
NormalizeZeroMeanAndUnitVariance: _Normalization
UnitVec: _Normalization

@overload
def MaxPool(x: Output, sizes: Output | ArrayLike, ignore_border: bool) -> Output: ...
@overload
def MaxPool(x: ArrayLike, sizes: ArrayLike, ignore_border: bool) -> NDArray[Any]: ...
@overload
def CosineSim(x: Output, y: Output | ArrayLike) -> Output: ...
@overload
def CosineSim(x: ArrayLike, y: ArrayLike) -> float: ...
