"""Solves, and how they get on with Python's threads, signals and processes."""

import gc
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sumfact import ConvergenceError, Flux, Mesh, Newton, Nonlinear, Operator, Parameter, Solver, Space, Term, _native


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-8), (np.float32, 1e-4)])
@pytest.mark.parametrize("preconditioner", ["none", "jacobi", "multigrid", "direct"])
def test_a_solve_finds_a_quadratic(preconditioner: Any, dtype: Any, error: float) -> None:
    space = Space(Mesh.unit_box([5, 4]), "h1", 2, dtype=dtype)
    held = space.dirichlet({"xmin": 0, "ymin": "x^2", "ymax": "x^2"})
    solver = Solver(Operator(space, [Term.diffusion()]), dirichlet=held, preconditioner=preconditioner)
    gc.collect()
    u, report = solver.solve(space.source(-2) + space.neumann({"xmax": 2}))
    assert u.dtype == dtype and space.l2_error(u, "x^2") < error
    assert (report.outcome, report.method, report.preconditioner) == ("converged", "cg", preconditioner)
    assert 0 <= report.error_estimate <= 10 * error
    assert report.residual <= report.tolerance and f"in {report.iterations} iteration" in str(report)


def test_a_guess_is_used(space: Space) -> None:
    solver, guess = Solver(Operator(space, [Term.mass()])), space.interpolate("x")
    u, report = solver.solve(space.source("x"), guess=guess)
    assert report.iterations == 0 and not np.shares_memory(u, guess)
    assert solver.solve(space.source("x"), guess=u, out=u)[1].iterations == 0


def test_dirichlet_data_follows_a_parameter_and_leaves_components_free() -> None:
    space, pull = Space(Mesh.unit_box([2, 2]), "h1", 1, components=2), Parameter(0.0)
    held = space.dirichlet({"xmin": [0, None], "ymin": "free, 0", "xmax": lambda p: [pull * p.x, None]})
    solver = Solver(Operator(space, [Term.elasticity([2, 1])]), dirichlet=held)
    pull.value = 0.1
    assert space.l2_error(solver.solve(space.zeros())[0], "0.1 * x, -0.05 * y") < 1e-10
    assert len(held.dofs()) == 9 and held.values().sum() == pytest.approx(0.3)


def test_an_approximation_gives_the_preconditioner(space: Space) -> None:
    def iterations(**options: Any) -> int:
        return Solver(Operator(space, [Term.mass("exp(9 * x)")]), **options).solve(space.source(1))[1].iterations

    assert iterations(approximation=Operator(space, [Term.mass()])) > 2 * iterations()


def test_a_solve_that_does_not_converge_raises_unless_it_is_an_attempt(space: Space, skew: Operator) -> None:
    solver = Solver(skew, preconditioner="jacobi", max_iterations=2)
    with pytest.raises(ConvergenceError, match="iteration limit"):
        solver.solve(space.source(1))
    report = solver.attempt(space.source(1))[1]
    assert (report.outcome, report.iterations, report.method) == ("iteration_limit", 2, "gmres")
    with pytest.raises(ValueError, match="transpose"):
        Solver(skew.T)


def test_a_monitor_can_stop_a_solve_or_raise(space: Space, skew: Operator) -> None:
    assert Solver(skew, monitor=lambda k, _: 17).attempt(space.source(1))[1].converged
    report = Solver(skew, preconditioner="jacobi", monitor=lambda k, _: k == 3).attempt(space.source(1))[1]
    assert (report.outcome, report.iterations) == ("stopped", 3)
    with pytest.raises(ZeroDivisionError):
        Solver(skew, preconditioner="jacobi", monitor=lambda k, _: 1 / (k - 2) > 0).solve(space.source(1))
    solver = Solver(skew, monitor=lambda *_: solver.solve(space.source(1)))
    with pytest.raises(RuntimeError, match="borrowed"):
        solver.solve(space.source(1))


def cubic(space: Space) -> Nonlinear:
    return Nonlinear(space, [Term.diffusion(), Term.custom(space, lambda _, u: Flux.value(u.value() ** 3))])


def test_newton_solves_a_cubic_reaction(space: Space) -> None:
    newton = Newton(cubic(space), dirichlet=space.dirichlet("1 + x"), preconditioner="jacobi")
    u, report = newton.solve(space.source("(1 + x)^3"))
    assert space.l2_error(u, "1 + x") < 1e-9
    assert len(report.residuals) == report.iterations + 1 <= 7 < report.linear_iterations


def test_the_residual_and_the_jacobian_are_exact(space: Space) -> None:
    u = space.interpolate(2)
    assert_allclose(cubic(space).residual(u), space.source(8), atol=1e-13)
    jacobian = cubic(space).jacobian(u)
    gc.collect()
    assert_allclose(jacobian @ u, space.source(24), atol=1e-13)


def test_other_threads_run_during_an_application() -> None:
    space = Space(Mesh.unit_box([100, 100]), "h1", 4)
    a, x, y, begun = Operator(space, [Term.mass()]), space.zeros(), space.zeros(), threading.Event()
    source, target = (_native.Vector.from_buffer(a.device._native, each, False, True) for each in (x, y))
    thread, interval = threading.Thread(target=begun.wait), sys.getswitchinterval()
    # Python itself no longer switches threads, so the other can end only if the native call lets the GIL go.
    sys.setswitchinterval(1e3)
    try:
        thread.start()
        begun.set()
        assert any(a._native.apply(source, target, False, False) or not thread.is_alive() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("is_linear", [True, False])
def test_ctrl_c_interrupts_a_solve(is_linear: bool) -> None:
    """With no preconditioner, these solves need as many iterations as there are cells, and so would take minutes.

    The signal comes from a thread, which can run only if the solve lets the GIL go.
    """
    space = Space(Mesh.unit_box([400_000]), "h1", 1)
    options: Any = {"dirichlet": space.dirichlet(0), "preconditioner": "none", "max_iterations": 10**6}
    solver = Solver(Operator(space, [Term.diffusion()]), **options) if is_linear else Newton(cubic(space), **options)
    b, u = space.source("exp(x)"), space.zeros()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as caught:
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        solver.attempt(b, out=u)
    signal.signal(signal.SIGINT, handler)
    assert "_native.attempt" in str(caught.traceback[-1].statement)
    assert u.max() < 0.1, "the solve ran to its end, where the maximum is 0.21"
    assert solver.solve(space.zeros())[1].converged


def test_threads_share_an_operator_and_a_solver(space: Space) -> None:
    a = Operator(space, [Term.mass()])
    solver, loads = Solver(a), [space.source(k) for k in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(a.apply, loads)), [a @ b for b in loads])
        assert_allclose([u[0] for u, _ in pool.map(solver.solve, loads)], range(16), rtol=1e-7)


def test_a_forked_child_gets_an_error_rather_than_a_hang(space: Space) -> None:
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        try:
            space.source(1)
        finally:
            os._exit(0 if "spawn" in str(sys.exception()) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_none_leaves_a_boundary_to_a_neumann_load() -> None:
    space = Space(Mesh.unit_box([3]), "h1", 2)
    solver = Solver(Operator(space, [Term.diffusion()]), dirichlet=space.dirichlet({...: 0, "xmax": None}))
    assert space.l2_error(solver.solve(space.neumann({"xmax": 5}))[0], "5 * x") < 1e-9
