"""Schäfer and Turek's steady flow round a cylinder (2D-1, at a Reynolds number of 20), in Taylor-Hood elements.

Usage: cylinder.py [MESH]. It prints the drag and lift coefficients and the pressure drop as JSON, and writes
cylinder.vtu.
"""

import json
import sys

from sumfact import Flux, Mesh, Newton, Nonlinear, Point, Sample, Space, Term, write_vtu

VISCOSITY, PEAK, HEIGHT, DIAMETER = 1e-3, 0.3, 0.41, 0.1

mesh = Mesh.read(sys.argv[1] if len(sys.argv) > 1 else "examples/cylinder.msh")
velocities, pressures = Space(mesh, "h1", 4, components=2), Space(mesh, "h1", 3)
space = Space.mixed([velocities, pressures])


def navier_stokes(_: Point, u: Sample, p: Sample) -> list[Flux]:
    momentum = Flux.gradient(VISCOSITY * u.gradient()) + Flux.vector(u.gradient() @ u.vector())
    return [momentum + Flux.divergence(-p.value()), Flux.value(-u.divergence())]


problem = Nonlinear(space, [Term.coupled(space, navier_stokes)])
walls = velocities.dirichlet(
    {"wall": 0, "cylinder": 0, "inlet": lambda p: [4 * PEAK * p.y * (HEIGHT - p.y) / HEIGHT**2, 0]}
)
flow, _ = Newton(problem, dirichlet=space.join_dirichlet([walls, None])).solve(space.zeros())
u, p = space.split(flow)
write_vtu("cylinder.vtu", {"u": (velocities, u), "p": (pressures, p)})

# The force on the cylinder is the opposite of what it takes to hold the fluid there.
force = -velocities.reaction(space.split(problem.residual(flow))[0], "cylinder", walls)
drag, lift = 2 * force / ((2 * PEAK / 3) ** 2 * DIAMETER)
front, back = pressures.probe(p, "u", [[0.15, 0.2], [0.25, 0.2]])
print(json.dumps({"drag": drag, "lift": lift, "pressure_drop": front - back}))
