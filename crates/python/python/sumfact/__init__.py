"""Matrix-free high-order finite element operators on CPUs and GPUs, by sum factorization.

>>> from sumfact import Mesh, Operator, Solver, Space, Term
>>> space = Space(Mesh.unit_box([4, 4]), "h1", 2)
>>> a = Operator(space, [Term.diffusion(1.0)])
>>> u, report = Solver(a, dirichlet=space.dirichlet("x^2")).solve(space.source(-2.0))
>>> space.l2_error(u, lambda p: p.x**2) < 1e-9
True
"""

from . import _native
from ._arrays import Vector
from ._coefficient import Coefficient, Field, Point, Sample
from ._device import Counters, Device
from ._dynamics import Eigensolver, Modes, Series, Stepper
from ._expr import Expr, Parameter, determinant, inverse, select, table
from ._mesh import Group, Mesh
from ._notices import Notice
from ._operator import Nonlinear, Operator
from ._solid import Solid
from ._solver import ConvergenceError, Newton, NewtonReport, Report, Solver
from ._space import Dirichlet, Extreme, Space, write_vtu
from ._term import Flux, Term

__version__: str = _native.VERSION

__all__ = [
    "Coefficient",
    "ConvergenceError",
    "Counters",
    "Device",
    "Dirichlet",
    "Eigensolver",
    "Expr",
    "Extreme",
    "Field",
    "Flux",
    "Group",
    "Mesh",
    "Modes",
    "Newton",
    "NewtonReport",
    "Nonlinear",
    "Notice",
    "Operator",
    "Parameter",
    "Point",
    "Report",
    "Sample",
    "Series",
    "Solid",
    "Solver",
    "Space",
    "Stepper",
    "Term",
    "Vector",
    "determinant",
    "inverse",
    "select",
    "table",
    "write_vtu",
]
