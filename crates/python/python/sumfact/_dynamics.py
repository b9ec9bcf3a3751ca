"""Eigenvalues, time steps, and series of files."""

from __future__ import annotations

import dataclasses
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks, _native
from ._arrays import Array, Call, VectorLike
from ._checks import instance
from ._coefficient import Coefficient, CoefficientLike, Field, Formula, to_formula
from ._expr import Expr, Parameter
from ._mesh import Mesh
from ._notices import warn_of
from ._operator import Assembly, Operator
from ._solver import ConvergenceError, Monitor, Preconditioner, _BaseReport, _monitor, _settings, snake_case
from ._space import Dirichlet, Fields, Space, lend_fields, to_dirichlet
from ._term import Term, to_terms


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Modes(_BaseReport):
    """Eigenvalues with their modes, and an `outcome` as in `Report`. It prints as a sentence.

    The `eigenvalues` ascend, and the `frequencies` are √λ / 2π. Row k of `vectors` is the mode of eigenvalue k; they are
    orthonormal under M. `residual` is about the error of a mode, and its square about that of an eigenvalue.
    """

    eigenvalues: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    vectors: Array = dataclasses.field(repr=False)
    residual: float
    preconditioner: str
    notices: list[str]


class Eigensolver:
    """Finds eigenvalues of A u = λ M u, for a symmetric `a` and a positive definite `m`.

    They are the lowest, or those nearest to `near`. A multiple one is repeated. Constants and rigid motions count;
    fields with no curl in hcurl do not. The modes are zero where `dirichlet` fixes unknowns. `tolerance` is the residual
    to reach: by default 1e-6, or 1e-4 in float32. `preconditioner` and `monitor` are as for a `Solver`.
    """

    def __init__(
        self,
        a: Operator,
        m: Operator,
        /,
        *,
        dirichlet: Dirichlet | None = None,
        near: float | None = None,
        preconditioner: Preconditioner = "auto",
        tolerance: float | None = None,
        max_iterations: int = 1000,
        monitor: Monitor | None = None,
    ) -> None:
        self._operators = instance("a", a, Operator)._native, instance("m", m, Operator)._native
        self._settings = _settings(dirichlet, preconditioner, tolerance, max_iterations)
        self._space, self._near, self._monitor = a._space, near, _monitor(monitor)

    def solve(self, count: int) -> Modes:
        """Return `count` eigenvalues with their modes. Raises ConvergenceError unless they converge."""
        modes = self.attempt(count)
        if not modes.converged:
            raise ConvergenceError(str(modes))
        return modes

    def attempt(self, count: int) -> Modes:
        """Do the same as `solve`, but return whether or not they converge. Ctrl-C interrupts the iterations."""
        wanted = _checks.count("count", count), self._near
        vectors, fields = _native.modes(self._operators, *self._settings, wanted, self._monitor)
        fields["outcome"] = snake_case(fields["outcome"])
        for name in ("eigenvalues", "frequencies"):
            fields[name] = np.array(fields[name])
        warn_of(fields["notices"])
        return Modes(vectors=np.array([self._space._array(vector) for vector in vectors]), **fields)

    def __repr__(self) -> str:
        return f"<Eigensolver on {self._space}>"


def _unknowns(space: Space, value: Any) -> Any:
    """Interpolate a value, unless it could be a vector of unknowns."""
    is_function = callable(value) or isinstance(value, numbers.Number | str | Expr | Mapping | Field | Coefficient)
    return space.interpolate(value) if is_function else value


class Stepper:
    """Follows R ü + C u̇ + A(u) = f through time, up to `until`. Iterating over it takes the steps, and gives each time.

    A is the sum of `terms`, which need not be linear, and f that of `loads`, such as `Term.source`. C and R are masses
    with the coefficients `capacity` and `density`. Whatever is not given is zero. Formulas read the time from the
    parameter `time`, which the stepper starts from and then sets; any other `Parameter` keeps its value. For heat, the
    capacity is the density times the specific heat, and there is no `density`.

    `initial` and `initial_velocity` are u and u̇ at the start: arrays of unknowns, or a number, text, function or dict
    to interpolate. `dirichlet` and `preconditioner` are as for a `Solver`, and `assembly` as for a `Nonlinear`.

    With no density the scheme is TR-BDF2, which is L-stable. With one it is the implicit midpoint rule, which keeps a
    wave's energy. Both are of second order. With no `step`, each may add a relative error of `tolerance`: by default
    1e-5, or 1e-6 with a density.
    """

    def __init__(
        self,
        space: Space,
        terms: Iterable[Term],
        *,
        until: float,
        time: Parameter | None = None,
        capacity: Formula | None = None,
        density: Formula | None = None,
        loads: Iterable[Term] = (),
        dirichlet: Dirichlet | None = None,
        initial: VectorLike | CoefficientLike | None = None,
        initial_velocity: VectorLike | CoefficientLike | None = None,
        step: float | None = None,
        tolerance: float | None = None,
        preconditioner: Preconditioner = "auto",
        assembly: Assembly = "auto",
    ) -> None:
        self._space, self._noticed = instance("space", space, Space), 0
        clock = None if time is None else instance("time", time, Parameter)._native
        c, r = (None if value is None else to_formula(space, value) for value in (capacity, density))
        settings = clock, until, step, tolerance, instance("preconditioner", preconditioner, str), assembly
        given = {"initial": _unknowns(space, initial), "initial_velocity": _unknowns(space, initial_velocity)}
        with Call(space.device, space.dtype) as call:
            u, v = (None if value is None else call.read(name, value, space.dofs) for name, value in given.items())
            sides = to_terms(terms), to_terms(loads)
            self._native = _native.Stepper(space._native, sides, (c, r), to_dirichlet(dirichlet), (u, v), settings)

    def advance(self) -> bool:
        """Take one step, and say whether there was one left. Raises ConvergenceError if even a very short one fails."""
        advanced, failure = self._native.advance()
        notices = self._native.describe()[4]
        fresh, self._noticed = notices[self._noticed :], len(notices)
        warn_of(fresh)
        if failure is not None:
            raise ConvergenceError(failure)
        return advanced

    def __iter__(self) -> Iterator[float]:
        while self.advance():
            yield self.time

    @property
    def time(self) -> float:
        """The time that has been reached."""
        return self._native.describe()[0]

    @property
    def steps(self) -> int:
        """The number of steps so far."""
        return self._native.describe()[1]

    @property
    def rejected_steps(self) -> int:
        """How many steps were tried, and then replaced by shorter ones."""
        return self._native.describe()[2]

    @property
    def iterations(self) -> int:
        """The Krylov iterations of all steps together."""
        return self._native.describe()[3]

    def solution(self) -> Array:
        """Return a copy of u at the time that has been reached."""
        return self._space._array(self._native.vector("solution"))

    def velocity(self) -> Array:
        """Return a copy of u̇. With no density, it is zero until a step has been taken."""
        return self._space._array(self._native.vector("velocity"))

    def residual(self) -> Array:
        """Return R ü + C u̇ + A(u) - f, from which `Space.reaction` takes what a support supplies."""
        return self._space._array(self._native.vector("residual"))

    def __repr__(self) -> str:
        return f"<Stepper at t = {self.time} on {self._space}>"


class Series:
    """Frames in time for ParaView: the `path` STEM.pvd lists STEM-000000.vtu and so on, for functions on `mesh`.

    The list is replaced after each frame is complete, so it is valid whenever the program ends.
    """

    def __init__(self, path: str | os.PathLike[str], mesh: Mesh) -> None:
        self._path, self._native = os.fspath(path), _native.Series(path, instance("mesh", mesh, Mesh)._native)

    def write(self, time: float, fields: Fields) -> None:
        """Write a frame with the `fields` of `write_vtu`, for a time after that of the last."""
        with lend_fields(fields) as listed:
            self._native.write(time, listed)

    def __repr__(self) -> str:
        return f"<Series {self._path}>"
