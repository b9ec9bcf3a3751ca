"""Linear and nonlinear solvers, and their reports."""

from __future__ import annotations

import dataclasses
import re
import threading
from collections.abc import Callable
from typing import Any, Generic, Literal, TypeAlias, TypeVar, overload

from numpy.typing import NDArray

from . import _native
from ._arrays import Array, Call, Vector, VectorLike, to_numpy, unaliased
from ._checks import count, instance
from ._notices import warn_of
from ._operator import Nonlinear, Operator
from ._space import Dirichlet, Space, to_dirichlet

Preconditioner: TypeAlias = Literal["auto", "none", "jacobi", "multigrid", "direct"]
Monitor: TypeAlias = Callable[[int, float], object]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _BaseReport:
    outcome: str
    iterations: int
    _summary: str = dataclasses.field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether the residual meets the tolerance, and the estimated error is small."""
        return self.outcome == "converged"

    def __str__(self) -> str:
        return self._summary


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report(_BaseReport):
    """How one linear solve went. It prints as a sentence.

    `outcome` is "converged", "uncertain" (the precision cannot hold the answer), "iteration_limit", "stagnation",
    "breakdown", "not_finite" or "stopped", and `method` is "cg", "minres" or "gmres". `residual` is
    ‖b - A u‖ / ‖b - A g‖ over the free unknowns, computed afresh from u, where g holds the Dirichlet values.
    `error_estimate` is for the solver's relative error in u. `notices` say what the user should know about how the
    problem was solved.
    """

    residual: float
    tolerance: float
    error_estimate: float
    method: str
    preconditioner: str
    notices: list[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class NewtonReport(_BaseReport):
    """How one nonlinear solve went, with an `outcome` as in `Report`. It prints as a sentence.

    `residuals` are ‖b - R(u)‖ over the free unknowns at the start and after each step, relative to the first.
    """

    linear_iterations: int
    residuals: list[float]


class ConvergenceError(RuntimeError):
    """A solve did not converge. `attempt` returns the solution so far and the report instead."""


def snake_case(name: str) -> str:
    """Spell the name of an outcome as Python does."""
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


ReportT = TypeVar("ReportT", bound=_BaseReport)


@dataclasses.dataclass
class _Inverse:
    """Hands the library's vectors to a user's preconditioner, and its results back."""

    space: Space
    function: Callable[[Any], VectorLike]
    is_on_device: bool = False

    def __call__(self, r: _native.Vector) -> _native.Vector:
        device, dtype = self.space.device, self.space.dtype
        z = self.function((Vector._wrap if self.is_on_device else to_numpy)(r, device, dtype))
        with Call(device, dtype) as call:
            return call.read("the result of the preconditioner", z, self.space.dofs).copy()


class _BaseSolver(Generic[ReportT]):
    _report: type[ReportT]
    _inverse: _Inverse | None = None

    def __init__(self, space: Space, native: _native.Solver, monitor: Monitor | None) -> None:
        self._space, self._native, self._monitor, self._lock = space, native, monitor, threading.RLock()

    @overload
    def solve(
        self, b: NDArray[Any], *, guess: NDArray[Any] | None = None, out: NDArray[Any] | None = None
    ) -> tuple[Array, ReportT]: ...
    @overload
    def solve(
        self, b: VectorLike, *, guess: VectorLike | None = None, out: VectorLike | None = None
    ) -> tuple[Any, ReportT]: ...
    def solve(
        self, b: VectorLike, *, guess: VectorLike | None = None, out: VectorLike | None = None
    ) -> tuple[Any, ReportT]:
        """Return the solution for the right-hand side `b`, and a report. Ctrl-C interrupts the iterations.

        The solve starts from `guess`, or from zero. The solution goes where `Operator.apply` would put it, and `out`
        may be `guess`. Raises ConvergenceError unless the solve converges.
        """
        u, report = self.attempt(b, guess=guess, out=out)
        if not report.converged:
            raise ConvergenceError(str(report))
        return u, report

    def attempt(
        self, b: VectorLike, *, guess: VectorLike | None = None, out: VectorLike | None = None
    ) -> tuple[Any, ReportT]:
        """Do the same as `solve`, but return whether or not the solve converges."""
        dofs = self._space.dofs
        with self._lock, Call(self._space.device, self._space.dtype) as call:
            load = call.read("b", b, dofs)
            if self._inverse is not None:
                self._inverse.is_on_device = call._has_device_input
            start = None if guess is None or guess is out else call.read("guess", guess, dofs)
            u = call.write(out, dofs)
            load = unaliased(load, u)
            if guess is None or guess is not out:
                u.assign(None if start is None else unaliased(start, u))
            fields = self._native.attempt(load, u, self._monitor)
        fields["outcome"] = snake_case(fields["outcome"])
        warn_of(fields.get("notices", ()))
        return call.result, self._report(**fields)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self._space}>"


def _monitor(monitor: Monitor | None) -> Monitor | None:
    if monitor is not None and not callable(monitor):
        raise TypeError(f"monitor must be callable, not {type(monitor).__name__}")
    return monitor


def _settings(
    dirichlet: Dirichlet | None, preconditioner: str, tolerance: float | None, max_iterations: int
) -> tuple[_native.Dirichlet | None, tuple[str, float | None, int]]:
    return to_dirichlet(dirichlet), (
        instance("preconditioner", preconditioner, str),
        tolerance,
        count("max_iterations", max_iterations),
    )


class Solver(_BaseSolver[Report]):
    """Solves A u = b for any number of right-hand sides: by CG, by MINRES once A proves indefinite, or by GMRES.

    `dirichlet` fixes some unknowns. The "auto" preconditioner is the cheapest of "jacobi", "multigrid" and "direct" (a
    sparse factorization), and moves up if it is slow; it is built from `approximation` if that is given, and follows
    parameters and fields. `tolerance` is the relative residual to reach: by default 1e-10, or the rounding floor where
    that is larger. The estimated error must be small too: by default 1e-7, or 1e-4 in float32. `monitor` gets each
    iteration's number and estimated residual, and stops the solve by returning True.

    `preconditioner` may also be a function of your own, which returns an approximation of A⁻¹ r and may change from
    call to call. The residual r is a NumPy array, or a `Vector` if b is on a device. The method is then GMRES.
    """

    _report = Report

    def __init__(
        self,
        a: Operator,
        /,
        *,
        dirichlet: Dirichlet | None = None,
        preconditioner: Preconditioner | Callable[[Any], VectorLike] = "auto",
        approximation: Operator | None = None,
        tolerance: float | None = None,
        max_iterations: int = 10_000,
        monitor: Monitor | None = None,
    ) -> None:
        operators = [a] if approximation is None else [a, approximation]
        if any(instance("the operator", operator, Operator)._is_transposed for operator in operators):
            raise ValueError("a solver cannot take a transpose; build the operator of the adjoint form")
        monitor = _monitor(monitor)
        approximate = None if approximation is None else approximation._native
        self._inverse = _Inverse(a._space, preconditioner) if callable(preconditioner) else None
        settings = _settings(
            dirichlet, "none" if callable(preconditioner) else preconditioner, tolerance, max_iterations
        )
        super().__init__(a._space, _native.Solver.linear(a._native, approximate, self._inverse, *settings), monitor)


class Newton(_BaseSolver[NewtonReport]):
    """Solves R(u) = b by Newton's method with a line search, to `tolerance` times the first residual.

    `dirichlet`, `preconditioner` and the error allowed are as for a `Solver`, and `max_iterations` limits the steps.
    """

    _report = NewtonReport

    def __init__(
        self,
        problem: Nonlinear,
        /,
        *,
        dirichlet: Dirichlet | None = None,
        preconditioner: Preconditioner = "auto",
        tolerance: float = 1e-10,
        max_iterations: int = 50,
    ) -> None:
        settings = _settings(dirichlet, preconditioner, tolerance, max_iterations)
        space = instance("the problem", problem, Nonlinear)._space
        super().__init__(space, _native.Solver.newton(problem._native, *settings), None)
