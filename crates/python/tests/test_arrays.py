"""NumPy's arrays, and DLPack on the host."""

import gc
import os
import sys
import tracemalloc
import weakref
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumfact import Coefficient, Device, Mesh, Operator, Solver, Space, Term, Vector, select


class Versioned:
    """An array that can only be reached through DLPack."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)


class Legacy(Versioned):
    """The same, from before DLPack 1."""

    def __dlpack__(self, stream: int | None = None) -> Any:
        return self.array.__dlpack__(stream=stream)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[key] = value


@pytest.fixture
def x(space: Space) -> Any:
    return np.random.default_rng(1).standard_normal(space.dofs)


def test_an_application_copies_neither_array() -> None:
    space = Space(Mesh.unit_box([100, 100]), "h1", 3, device=Device("cpu"))
    a, x, y = Operator(space, [Term.mass()]), space.interpolate(1.0), space.zeros()
    x.flags.writeable = False
    tracemalloc.start()
    result = a.apply(x, out=y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is y and y.sum() == pytest.approx(1.0)
    assert peak < x.nbytes / 10
    assert not x.flags.owndata, "the interpolant is the library's own memory"


def test_a_solve_works_in_the_memory_of_out(space: Space) -> None:
    u, seen = np.full(space.dofs, 7.0), []
    solver = Solver(Operator(space, [Term.mass()]), monitor=lambda *_: seen.append(u[0]))
    assert solver.solve(space.source(2.0), out=u)[0] is u
    assert seen[0] == 0.0
    assert_allclose(u, 2.0, rtol=1e-8)


def test_inputs_are_converted_if_they_have_to_be(skew: Operator, x: Any) -> None:
    unaligned = np.frombuffer(bytearray(x.nbytes + 1), offset=1)
    unaligned[:] = x
    for same in (list(x), np.repeat(x, 2)[::2], x[::-1].copy()[::-1], x.astype(">f8"), unaligned):
        assert_array_equal(skew @ same, skew @ x)
    for other in (x.astype(np.float32), np.arange(len(x))):
        assert_array_equal(skew @ other, skew @ other.astype(float))


@pytest.mark.parametrize("assembly", ["partial", "element", "none"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arrays_need_not_start_on_a_cache_line(assembly: Any, dtype: Any) -> None:
    space = Space(Mesh.unit_box([33, 31]), "l2", 2, dtype=dtype, device=Device("cpu"))
    b, out = np.empty(space.dofs + 1, dtype)[1:], np.empty(space.dofs + 1, dtype)[1:]
    b[:] = space.source("1 + x")
    Solver(Operator(space, [Term.mass()], assembly=assembly)).solve(b, out=out)
    assert space.l2_error(out, "1 + x") < 1e-5
    values = Operator.values(space)
    at_points = values.apply(out, out=np.empty(values.shape[0] + 1, dtype)[1:])
    assert_allclose(at_points, 1 + space.coordinates()[:, 0].ravel(), rtol=1e-4)
    assert (values.T @ at_points).sum() == pytest.approx(at_points.sum(), rel=1e-4)


def test_a_strided_output_gets_the_result(skew: Operator, x: Any) -> None:
    matrix = np.ones((len(x), 2))
    skew.apply(x, out=matrix[:, 1], add=True)
    assert_allclose(matrix, np.column_stack([np.ones(len(x)), 1 + skew @ x]), atol=1e-13)


@pytest.mark.parametrize("wrap", [np.asarray, Versioned, Legacy])
@pytest.mark.parametrize("shift", [0, 1, 50])
def test_the_output_may_overlap_the_input(skew: Operator, x: Any, wrap: Any, shift: int) -> None:
    memory = np.concatenate([x, np.zeros(shift)])
    skew.apply(wrap(memory[: len(x)]), out=wrap(memory[shift:]))
    assert_array_equal(memory[shift:], skew @ x)


def test_a_solution_may_replace_its_load(space: Space) -> None:
    b = space.source("x * y")
    Solver(Operator(space, [Term.mass()])).solve(b, guess=b, out=b)
    assert space.l2_error(b, "x * y") < 1e-9


def test_unfit_arrays_are_refused(skew: Operator, x: Any) -> None:
    frozen = x.copy()
    frozen.flags.writeable = False
    for error, words, source, out in [
        (ValueError, "x has 104 entries where 105", x[1:], None),
        (ValueError, "out has 104 entries where 105", x, x[1:].copy()),
        (ValueError, "one axis", x.reshape(15, 7), None),
        (ValueError, "one axis|1 entries", 1.0, None),
        (TypeError, "real numbers", x + 1j, None),
        (TypeError, "real numbers", None, None),
        (TypeError, "array of float64", x, x.astype(np.float32)),
        (TypeError, "array of float64", x, list(x)),
        (ValueError, "read-only", x, frozen),
        (ValueError, "read-only", x, Versioned(frozen)),
        (TypeError, "not float64", Versioned(x.astype(np.float32)), None),
        (TypeError, "not float64", Legacy(x.astype(np.int64)), None),
        (ValueError, "not contiguous", Versioned(np.repeat(x, 2)[::2]), None),
        (ValueError, "2 axes", Versioned(x.reshape(15, 7)), None),
    ]:
        with pytest.raises(error, match=words):
            skew.apply(source, out=out)
    assert_array_equal(frozen, x)


@pytest.mark.parametrize("wrap", [Versioned, Legacy])
def test_dlpack_arrays_are_used_in_place_and_let_go(skew: Operator, x: Any, wrap: Any) -> None:
    y = np.zeros_like(x)
    holders = sys.getrefcount(x), sys.getrefcount(y)
    skew.apply(wrap(x), out=wrap(y))
    assert (sys.getrefcount(x), sys.getrefcount(y)) == holders
    assert_array_equal(y, skew @ x)


@pytest.mark.parametrize("wrap", [Versioned, Legacy])
def test_an_exported_vector_shares_its_memory_and_outlives_its_name(skew: Operator, x: Any, wrap: Any) -> None:
    y = skew @ Vector(x, device=skew.device)
    shared, name = np.from_dlpack(wrap(y)), weakref.ref(y)
    assert np.shares_memory(shared, np.asarray(y)) and not np.shares_memory(shared, np.array(y))
    assert not np.shares_memory(shared, np.from_dlpack(y, copy=True))
    del y
    gc.collect()
    assert name() is None
    assert_array_equal(shared, skew @ x)


def test_a_capsule_lets_its_vector_go_whether_or_not_it_is_consumed(skew: Operator, x: Any) -> None:
    vector = Vector(x, device=skew.device)
    native = vector._native
    holders = sys.getrefcount(native)
    exports = [vector.__dlpack__(), vector.__dlpack__(max_version=(1, 2)), np.from_dlpack(vector)]
    assert sys.getrefcount(native) == holders + 3
    del exports
    assert sys.getrefcount(native) == holders


def test_an_immutable_array_is_read_but_never_written(skew: Operator, x: Any) -> None:
    def refuse(*_: Any) -> None:
        raise TypeError("these arrays are immutable")

    silent = type("Silent", (Versioned,), {"__dlpack__": Legacy.__dlpack__})
    for wrap in [silent, *(type("Frozen", (base,), {"__setitem__": refuse}) for base in (Legacy, Versioned))]:
        y = x.copy()
        with pytest.raises(ValueError, match="immutable"):
            skew.apply(x, out=wrap(y))
        with pytest.raises(ValueError, match="immutable"):
            Solver(skew).solve(x, out=wrap(y))
        assert_array_equal(y, x)
        assert_array_equal(skew @ wrap(y), skew @ x)


def test_masked_entries_are_refused_wherever_an_array_enters(space: Space, skew: Operator, x: Any) -> None:
    masked, pair = np.ma.masked_greater(x, 0.5), np.ma.masked_equal([1.0, 2.0], 2.0)
    for use in [
        lambda: skew @ masked,
        lambda: masked @ skew,
        lambda: skew @ np.ma.column_stack([x, masked]),
        lambda: skew.apply(x, out=masked),
        lambda: Vector(masked),
        lambda: Solver(skew).solve(x, guess=masked),
        lambda: Coefficient.from_points(space, np.ma.masked_greater(space.coordinates()[:, 0], 0.5)),
        lambda: Term.diffusion(pair),
        lambda: Term.diffusion([pair, [0.0, 1.0]]),
        lambda: Term.convection(lambda p: p.x * pair),
        lambda: Term.convection(lambda p: select(p.x < 1, pair, 0)),
        lambda: Mesh(pair[:, None], [[0, 1]]),
    ]:
        with pytest.raises(ValueError, match="masked"):
            use()
    assert_array_equal(skew @ np.ma.masked_invalid(x), skew @ x)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_vectors_have_arithmetic_on_their_device(backend: str) -> None:
    if backend == "opencl" and "OCL_ICD_VENDORS" not in os.environ:
        pytest.skip("needs OpenCL: source .ci/toolchains, and run with_pocl pytest")
    device, a, b = Device(backend), np.array([1.0, 2.0, 4.0]), np.array([3.0, -1.0, 0.5])
    x, y = Vector(a, device=device), Vector(b, device=device)
    z = same = (1 - x) * y + np.float64(2) * -x / y + 8 / x - 0.5
    z += z
    z -= a
    assert z is same and isinstance(z, Vector) and isinstance(a + x, np.ndarray)
    assert np.allclose(z, 2 * ((1 - a) * b - 2 * a / b + 8 / a - 0.5) - a) and np.array_equal(x.copy(), a)
    assert (x @ y, x.norm()) == pytest.approx((3, 21**0.5))
    with pytest.raises(ValueError, match="2 entries where 3"):
        x + Vector([1, 2], device=device)
