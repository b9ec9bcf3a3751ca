"""Time the ten lowest modes of an elastic part on one core in sumfact and in NGSolve, and check that they agree.

Run it with the Python that `./setup ngsolve` installs. Reading the mesh is not timed. Both programs stop at a relative
residual of 1e-6. NGSolve's own eigensolvers take a fixed number of steps, so its matrices and preconditioners, which
`ngsolve_driver.py` lists, run here under Lanczos's method if they are factorizations and otherwise under LOBPCG.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import ngsolve as ng
import numpy as np

sys.dont_write_bytecode = True
from ngsolve_driver import BLOCKS, FACTORIZATIONS, assemble, discretize, read_mesh
from problems import PROBLEMS, Problem, write_mesh

COUNT, SPARE, TOLERANCE = 10, 3, 1e-6

Map = Callable[[Any], Any]  # from vectors, which are the rows of an array, to their images


def on_rows(matrix: Any, like: Any) -> Map:
    x, y = like.CreateVector(), like.CreateVector()

    def apply(rows: Any) -> Any:
        images = np.empty_like(rows)
        for row, image in zip(rows, images):
            x.FV().NumPy()[:] = row
            y.data = matrix * x
            image[:] = y.FV().NumPy()
        return images

    return apply


def lanczos(inverse: Map, mass: Map, start: Any) -> tuple[Any, int]:
    """A single vector is the cheapest way, though it may miss a copy of a multiple eigenvalue."""
    most = 20 * COUNT
    basis, reduced, w = np.zeros((most, start.shape[1])), np.zeros((most + 1, most + 1)), inverse(start[:1])
    weighed = mass(w)
    for k in range(most):
        length = np.sqrt(np.vdot(w, weighed))
        if k > COUNT:
            thetas, vectors = np.linalg.eigh(reduced[:k, :k], "U")
            if np.all(length * abs(vectors[-1, -COUNT:]) <= TOLERANCE * thetas[-COUNT:]):
                vectors[:, -COUNT:].T @ basis[:k]  # the modes, which sumfact makes too
                return 1 / thetas[: -COUNT - 1 : -1], k
        basis[k] = w / length
        w = inverse(weighed / length)
        for _ in range(2):
            amounts = mass(w) @ basis[: k + 1].T
            w -= amounts @ basis[: k + 1]
            reduced[: k + 1, k] += amounts[0]
        weighed = mass(w)
    sys.exit("Lanczos's method did not converge")


def lobpcg(stiffness: Map, mass: Map, inverse: Map, start: Any) -> tuple[Any, int]:
    """Each block is a list of its vectors and their products with both matrices. Converged vectors rest."""
    size = len(start)
    w, basis, active = inverse(start), [start[:0]] * 3, np.arange(size)
    for iteration in range(1000):
        w -= (w @ basis[2].T) @ basis[0]
        basis = [np.vstack(pair) for pair in zip(basis, [w, stiffness(w), mass(w)])]
        gram = basis[0] @ basis[2].T
        scales = gram.diagonal() ** -0.5
        squares, axes = np.linalg.eigh(scales * gram * scales[:, None])
        normal = (scales[:, None] * axes / np.sqrt(abs(squares)))[:, squares > 1e-12]
        values, weights = np.linalg.eigh(normal.T @ (basis[0] @ basis[1].T) @ normal)
        values, modes, others = values[:size], normal @ weights[:, :size], normal @ weights[:, size:]
        if iteration > 0:
            modes = np.hstack([modes, others @ np.linalg.qr(others.T @ gram[:, size:] @ modes[size:, active])[0]])
        basis = [modes.T @ block for block in basis]
        residuals = basis[1][active] - values[active, None] * basis[2][active]
        w = inverse(residuals)
        is_open = np.einsum("ij,ij->i", residuals, w) > TOLERANCE**2 * values[active]
        w, active = w[is_open], active[is_open]
        if np.all(active >= COUNT):
            return values[:COUNT], iteration
    sys.exit("LOBPCG did not converge")


def ngsolve(problem: Problem, path: str, method: str) -> dict[str, Any]:
    ng.SetNumThreads(1)
    ng.SetHeapSize(200_000_000)
    mesh = read_mesh(path)
    begin = time.perf_counter()
    space, integral = discretize(problem, mesh, method, [])
    a = ng.BilinearForm(space, symmetric=True, symmetric_storage=True)
    a += integral
    preconditioner, like = assemble(a, method, None), ng.GridFunction(space).vec
    # The mass of one component serves all three.
    scalars = ng.H1(mesh, order=problem.order, dirichlet="held")
    matrix = ng.BilinearForm(scalars.TrialFunction() * scalars.TestFunction() * ng.dx).Assemble().mat
    scalar_mass, free = on_rows(matrix, ng.GridFunction(scalars).vec), np.array(list(scalars.FreeDofs()))
    free = np.repeat(free, 3) if method in BLOCKS else np.tile(free, 3)

    def mass(rows: Any) -> Any:
        parts = rows.reshape(len(rows), -1, 3).swapaxes(1, 2) if method in BLOCKS else rows
        images = scalar_mass(parts.reshape(-1, scalars.ndof)).reshape(len(rows), 3, -1)
        return (images.swapaxes(1, 2) if method in BLOCKS else images).reshape(rows.shape)

    approximate = on_rows(preconditioner, like)

    def inverse(rows: Any) -> Any:
        return approximate(free * rows)

    start = np.random.default_rng(0).uniform(-1, 1, (COUNT + SPARE, len(free)))
    if method in FACTORIZATIONS:
        values, iterations = lanczos(inverse, mass, start)
    else:
        values, iterations = lobpcg(on_rows(a.mat, like), mass, inverse, start)
    seconds = time.perf_counter() - begin
    return {"eigenvalues": values, "iterations": iterations, "dofs": len(free), "seconds": seconds}


def sumfact(binary: str, problem: Problem, path: str) -> dict[str, Any]:
    flags = f"--order {problem.order} --young 1 --poisson {problem.physics.nu} --dirichlet 1=0 --count {COUNT}"
    command = [binary, "eigen", path, *flags.split(), "--backend", "cpu", "--threads", "1", "--json"]
    return dict(json.loads(subprocess.check_output(command)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sumfact", required=True, help="the command")
    solids = [name for name, problem in PROBLEMS.items() if problem.physics.kind == "elasticity"]
    parser.add_argument("--problem", default="bracket", choices=solids)
    parser.add_argument("--scale", type=float, default=9, help="the default gives the bracket about 300,000 unknowns")
    parser.add_argument("--methods", default="patch,entity,pardiso", help="those of NGSolve; also cholesky and bddc")
    args = parser.parse_args()
    problem, results = PROBLEMS[args.problem], {}
    with tempfile.TemporaryDirectory() as folder:
        write_mesh(path := f"{folder}/part.mesh", problem.mesh.build(args.scale))
        for name in ["sumfact", *args.methods.split(",")]:
            found = sumfact(args.sumfact, problem, path) if name == "sumfact" else ngsolve(problem, path, name)
            results[name] = found
            print(f"{name:10}{found['dofs']:9} unknowns{found['iterations']:5} iterations{found['seconds']:8.2f} s")
    ours = results.pop("sumfact")
    print(f"NGSolve's best takes {min(it['seconds'] for it in results.values()) / ours['seconds']:.2f} times as long")
    for name, found in results.items():
        if not np.allclose(found["eigenvalues"], ours["eigenvalues"], rtol=1e-8, atol=0):
            sys.exit(f"{name} gives {found['eigenvalues']}, but sumfact {ours['eigenvalues']}")


if __name__ == "__main__":
    main()
