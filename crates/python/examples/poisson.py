"""Solves -Δu = f in the unit cube twice, with sumfact's multigrid and with SciPy's CG, and checks both."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from sumfact import Mesh, Operator, Solver, Space, Term


def exact(p: Any) -> Any:
    return np.exp(p.x) * np.sin(np.pi * p.y) * np.cos(p.z)


space = Space(Mesh.unit_box([5, 5, 5]), "h1", 4)
a = Operator(space, [Term.diffusion(1.0)])
b = space.source(lambda p: np.pi**2 * exact(p))
boundary = space.dirichlet(exact)

u, report = Solver(a, dirichlet=boundary).solve(b)
error = space.l2_error(u, exact)
print(f"{space}\n{report}\nthe L2 error is {error:.1e}")

# SciPy knows nothing of Dirichlet conditions, so it solves for a correction that is zero on the boundary.
free = np.ones(space.dofs)
free[boundary.dofs()] = 0.0
g, diagonal = boundary.values(), a.diagonal()
inside = LinearOperator(a.shape, lambda x: free * (a @ x), dtype=a.dtype)
jacobi = LinearOperator(a.shape, lambda x: x / diagonal, dtype=a.dtype)
correction, status = cg(inside, free * (b - a @ g), M=jacobi, rtol=1e-11)
gap = space.l2_norm(g + correction - u)
print(f"SciPy's solution differs by {gap:.1e}")

if not (error < 1e-5 and status == 0 and gap < 1e-8):
    raise SystemExit("that is too much")
