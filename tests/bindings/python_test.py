import ast
import gc
import inspect
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import phasor
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from phasor import ops, transforms

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def evaluate(*outputs):
    return phasor.Session(outputs[0].scope).run({}, outputs)


def session_of(function, dtype="float32"):
    scope = phasor.Scope()
    ops.Identity(scope, function(ops.Placeholder(scope, dtype, name="x")), name="y")
    return phasor.Session(scope, threads=1)


def test_builds_and_runs_a_graph():
    scope = phasor.Scope()
    x = ops.Placeholder(scope.sub_scope("in"), np.complex64, [None, 6], name="x")
    y = ops.Sum(scope, abs(ops.FFT(scope, x * 1j)) ** 2, [1], keep_dims=True)
    assert (x.name, y.dtype, y.shape) == ("in/x", np.float32, (None, 1))
    assert scope["in/x"] == x and scope.inputs == [x] and scope.outputs == [y]
    assert "in/x" in scope and "x" not in scope and x not in [y, "in/x", None]
    (got,) = phasor.Session(scope).run({x: GRID.astype(np.complex64)}, [y.name])
    assert_allclose(got, (abs(np.fft.fft(GRID)) ** 2).sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (1 - x) / 2 + -x * np.float64(3),
        lambda x: 2 ** (x / 8) + 1 / (x + 1),
        lambda x: GRID - x,
        lambda x: GRID.T @ x,
        lambda x: x @ GRID.T,
        lambda x: (x - 7) // 4 + 30 // (x + 1),
        lambda x: (x - 7) % 4 + 30 % (x + 1),
        lambda x: (x > 2) & ~(x > 9) | (x > 20) ^ (x > 22),
        lambda x: x < 3,
        lambda x: x <= 3,
        lambda x: x > 3,
        lambda x: x >= 3,
    ],
)
def test_operators_follow_numpy(function):
    assert_allclose(session_of(function).run({"x": GRID}, ["y"])[0], function(GRID), rtol=1e-6)


def test_ops_take_lists_attributes_and_optional_operands():
    scope = phasor.Scope()
    joined = ops.Concat(scope, [GRID, GRID], 1)
    values, indices = ops.TopK(scope, [1.0, 5.0, 3.0], 2).outputs()
    total = ops.Cast(scope, ops.Sum(scope, GRID), "int16")
    product = ops.Einsum(scope, [GRID, GRID], "ij,ij->i")
    got = evaluate(joined, values, indices, total, product, ops.Reshape(scope, [7], []))
    wanted = [np.hstack([GRID, GRID]), [5, 3], [1, 2], 276, (GRID**2).sum(1), 7]
    for result, expected in zip(got, wanted, strict=True):
        assert_array_equal(result, expected)


def test_the_defaults_of_every_op_convert():
    for _, function in inspect.getmembers(ops, inspect.isfunction):
        parameters = list(inspect.signature(function).parameters.values())[1:]
        required = [p for p in parameters if p.default is p.empty]
        operands = [[GRID] if "Sequence" in str(p.annotation)[:26] else GRID for p in required]
        try:
            assert isinstance(function(phasor.Scope(), *operands), phasor.Output)
        except phasor.Error as error:
            assert function.__name__ in str(error)


def test_control_flow_and_inlining():
    scope = phasor.Scope()
    two = ops.Const(scope, 2, "float32")
    (chosen,) = ops.If(scope, two > 3, lambda s: [two], lambda s: [ops.Neg(s, two)])
    (power,) = ops.Loop(scope, 5, [two], lambda s, trip, last: phasor.Trip([two * last[0]]))
    _, sums = ops.Scan(
        scope, [GRID[0] * 0], [GRID], lambda s, c, row: phasor.Trip(*[[c[0] + row[0]]] * 2)
    )
    other = phasor.Scope()
    ops.Square(other, ops.Placeholder(other, name="x"))
    (square,) = ops.Inline(scope, other, {"x": two})
    (again,) = ops.Inline(scope, other, {other.inputs[0]: square}, other.outputs)
    assert evaluate(chosen, power, square, again) == [-2, 64, 4, 16]
    with pytest.raises(ValueError, match="another graph"):
        ops.Inline(scope, other, {ops.Placeholder(scope, name="x"): two})
    assert_array_equal(evaluate(sums)[0], GRID.cumsum(0))
    with pytest.raises(ZeroDivisionError):
        ops.If(scope, True, lambda s: [1 / 0], lambda s: [two])


@pytest.mark.parametrize("code", "?bhilqBHILQefdFD")
def test_every_type_passes_through(code):
    array = GRID.astype(code)
    (got,) = session_of(lambda x: x, array.dtype).run({"x": array}, ["y"])
    assert_array_equal(got, array, strict=True)
    assert got.flags.writeable and not np.shares_memory(got, array)


@pytest.mark.parametrize(
    "array",
    [
        GRID.T,
        GRID[::-1, ::2],
        GRID.astype(GRID.dtype.newbyteorder()),
        (GRID + 1j).astype(">c8").T,
        np.broadcast_to(GRID[0], (3, 6)),
        unaligned(GRID),
        GRID[:0],
        GRID[1, 1, ...],
    ],
)
def test_any_layout_gives_right_answers(array):
    session = session_of(lambda x: x + 1, array.dtype)
    assert_array_equal(session.run({"x": array}, ["y"])[0], array + 1)
    assert_array_equal(transforms.Neg(array), -array)


def test_true_division_refuses_integers():
    with pytest.raises(TypeError, match="Cast"):
        ops.Placeholder(phasor.Scope(), "uint8") / 255


def test_any_byte_but_zero_is_true():
    mask = np.uint8([0, 1, 2, 255]).view(bool)
    session = session_of(lambda x: ops.Cast(x.scope, x, "int32"), bool)
    assert_array_equal(session.run({"x": mask}, ["y"])[0], [0, 1, 1, 1])


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDLPack])
def test_arrays_cross_without_copies(wrap):
    session = session_of(lambda x: -x)
    assert_array_equal(session.run({"x": wrap(GRID.T)}, ["y"])[0], -GRID.T)
    array = np.ones(1 << 20, np.float32)
    tracemalloc.start()  # it sees NumPy's allocations, and not Phasor's
    (got,) = session.run({"x": wrap(array)}, ["y"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10
    del session
    gc.collect()
    assert_array_equal(np.from_dlpack(got), -array)


def test_a_const_keeps_the_values_that_it_was_given():
    array = GRID.copy()
    const = ops.Const(phasor.Scope(), array)
    array[:] = 0
    evaluate(const)[0][:] = 0
    assert_array_equal(evaluate(const)[0], GRID)


def test_lists_take_the_type_of_the_feed_if_it_holds_them():
    session = session_of(lambda x: x, "int8")
    assert_array_equal(session.run({"x": [1, 2]}, ["y"])[0], np.int8([1, 2]), strict=True)
    for value in [1.5, 300, 1j, np.int16([1])]:
        with pytest.raises(phasor.Error):
            session.run({"x": value}, ["y"])


def test_an_error_names_the_line_and_spoils_nothing():
    scope = phasor.Scope()
    x = ops.Const(scope, GRID)
    for build in [lambda: ops.Add(scope, x, [1, 2]), lambda: x + np.float32([1, 2])]:
        line = build.__code__.co_firstlineno
        with pytest.raises(phasor.Error, match=rf"Add.*\[4,6\].*python_test.py:{line}") as caught:
            build()
    assert pickle.loads(pickle.dumps(caught.value)).code == "INVALID_ARGUMENT"
    assert_array_equal(evaluate(x + 1)[0], GRID + 1)


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda s: s.run({"x": GRID}, ["z"]), phasor.Error, "'z'"),
        (lambda s: s.run({}, ["y"]), phasor.Error, "needs to be fed"),
        (lambda s: s.run({"x": GRID.astype(float)}, ["y"]), phasor.Error, "not float64"),
        (lambda s: s.run({"x": GRID}, ["y"], timeout=0), phasor.Error, "deadline"),
        (lambda s: s.run({"x": GRID}, "y"), TypeError, "list"),
        (lambda s: s.run({0: GRID}, ["y"]), TypeError, "Output or a str"),
        (lambda s: s.run({"x": "text"}, ["y"]), TypeError, "no array of type"),
        (lambda s: s.run({"x": np.ma.masked_less(GRID, 3)}, ["y"]), TypeError, "mask"),
        (lambda s: ops.Sum(phasor.Scope(), GRID, keep_dims="no"), TypeError, "keep_dims"),
        (lambda s: s.run({"x": [1, None]}, ["y"]), TypeError, "only numbers"),
        (lambda s: ops.Const(phasor.Scope(), GRID) == 0, TypeError, "ops.Equal"),
        (lambda s: ops.Const(phasor.Scope(), GRID) != GRID, TypeError, "ops.Equal"),
        (lambda s: ops.Loop(phasor.Scope(), 1, [0], lambda *_: [0]), TypeError, "Trip"),
        (lambda s: transforms.Neg(range(3), overwrite=True), TypeError, "overwritten"),
        (lambda s: transforms.Neg([1], overwrite=True), TypeError, "overwritten"),
        (lambda s: transforms.Sqrt([1, 4]), phasor.Error, r"int64\[2\]: sqrt"),
        (lambda s: transforms.Max(np.int8([1]), 300), phasor.Error, "300"),
        (lambda s: bool(ops.Const(phasor.Scope(), 1)), TypeError, "no value"),
        (lambda s: evaluate(ops.Const(phasor.Scope(), 1, "bfloat16")), TypeError, "Cast"),
        (lambda s: phasor.load("no such\udcff.pb"), phasor.Error, "no such"),
    ],
)
def test_bad_input_raises(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call(session_of(lambda x: -x))


def test_graphs_save_load_and_pickle(tmp_path):
    scope = phasor.Scope()
    y = ops.Placeholder(scope, name="x") * GRID
    phasor.save(scope, tmp_path / "é.pb", [y.name])
    for copy in [
        phasor.load(tmp_path / "é.pb"),
        phasor.loads((tmp_path / "é.pb").read_bytes()),
        pickle.loads(pickle.dumps(scope)),
    ]:
        assert_array_equal(phasor.Session(copy).run({"x": 2}, copy.outputs)[0], 2 * GRID)


def test_transforms_are_eager_on_arrays_and_lazy_on_outputs():
    lazy = ops.Const(phasor.Scope(), GRID)
    for function, wanted in [
        (transforms.Sqrt, np.sqrt(GRID)),
        (transforms.Gt, GRID > 0),
        (lambda x: transforms.Max(x, 2.5), np.maximum(GRID, 2.5)),
        (lambda x: transforms.Pow(x, GRID * 0 + 2), GRID**2),
        (lambda x: transforms.Max(x, [9, 0] * 3), np.maximum(GRID, [9, 0] * 3)),
        (lambda x: transforms.UpSample(x, [2, 1]), GRID.repeat(2, 0)),
        (lambda x: transforms.MaxPool(x, [2, 2], True), GRID[1::2, 1::2]),
        (transforms.UnitVec, GRID / np.linalg.norm(GRID)),
        (lambda x: transforms.CosineSim(x, -GRID), -1),
        (lambda x: transforms.CosineSim(x, GRID.tolist()), 1),
    ]:
        assert_allclose(function(GRID), wanted, rtol=1e-6)
        assert_allclose(evaluate(function(lazy))[0], wanted, rtol=1e-6)


def test_transforms_overwrite_any_writable_view():
    array = GRID.copy()
    assert transforms.Neg(array, overwrite=True) is array
    transforms.Neg(array[:, ::2], overwrite=True)
    assert_array_equal(array, GRID * ([1, -1] * 3))
    array.flags.writeable = False
    for view in [array, array.T]:
        with pytest.raises((phasor.Error, ValueError), match="read-only"):
            transforms.Neg(view, overwrite=True)


def test_a_stream_carries_its_state_for_any_number_of_threads():
    scope = phasor.Scope()
    x, total = (ops.Placeholder(scope, "int64", [], name=name) for name in ["x", "total"])
    y = total + x
    stream = phasor.Session(scope).stream({"x": []}, [y], {"total": y}, {total: 10})
    with ThreadPoolExecutor(4) as pool:
        sums = sorted(pool.map(lambda _: stream.step(1)[0], range(200)))
    assert sums == list(range(11, 211))
    assert stream.new_stream().step(2) == [12]
    assert stream.states() == [210]
    stream.reset()
    assert stream.states() == [10]


def test_a_run_releases_the_gil():
    session = session_of(transforms.Exp)
    array = np.zeros(1 << 16, np.float32)
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now a thread runs only when the other lets go of the GIL
    try:
        thread.start()
        go.set()
        for _ in range(100_000):
            if not ran:
                session.run({"x": array}, ["y"])
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_python_exits_cleanly_while_a_daemon_thread_computes():
    program = """
import threading, numpy, phasor
started = threading.Event()
def work():
    while True:
        phasor.transforms.Exp(numpy.ones(1000))
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_bfloat16_products_round_only_when_asked():
    scope = phasor.Scope()
    x = ops.Placeholder(scope, "float32", [8, 64])
    y = x @ np.eye(64, dtype=np.float32)
    fine = np.full((8, 64), 1 + 2**-12, np.float32)
    assert_array_equal(phasor.Session(scope).run({x: fine}, [y])[0], fine)
    (coarse,) = phasor.Session(scope, bfloat16_products=True).run({x: fine}, [y])
    cpu = Path("/proc/cpuinfo").read_text()
    assert_array_equal(coarse, 1 if "avx512_bf16" in cpu and "AuthenticAMD" in cpu else fine)


@pytest.mark.parametrize("module", [phasor._core, transforms])
def test_the_stubs_declare_what_the_modules_define(module):
    def compare(body, defined):
        names = {getattr(node, "name", None) or node.target.id for node in body if named(node)}
        public = {name for name in vars(defined) if not name.startswith("_")} - {"transforms"}
        assert {name for name in names if not name.startswith("_")} - {"code"} == public
        for node in body:
            if isinstance(node, ast.ClassDef) and node.name in public:
                compare(node.body, getattr(defined, node.name))

    def named(node):
        return isinstance(node, ast.FunctionDef | ast.ClassDef | ast.AnnAssign)

    compare(ast.parse(Path(module.__file__).with_suffix(".pyi").read_text()).body, module)
