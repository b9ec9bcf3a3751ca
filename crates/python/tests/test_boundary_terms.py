"""Custom terms on the boundary, against integrals and solutions that are known."""

import os
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumfact import Device, Flux, Mesh, Newton, Nonlinear, Operator, Parameter, Space, Term


@pytest.fixture(scope="module", params=["cpu", "opencl"])
def device(request: pytest.FixtureRequest) -> Device:
    if request.param == "opencl" and "OCL_ICD_VENDORS" not in os.environ:
        pytest.skip("needs OpenCL: source .ci/toolchains, and run with_pocl pytest")
    return Device(request.param)


def test_a_custom_robin_term_equals_the_built_in_one(device: Device) -> None:
    space = Space(Mesh.unit_box([7, 3]), "h1", 2, device=device)
    custom = Term.custom_boundary(space, lambda p, u, n: Flux.value((1 + p.x) * u.value()))
    x = np.random.default_rng(4).standard_normal(space.dofs)
    for term, c in (custom, "1 + x"), (custom.on("xmax").on("ymin"), {"xmax": 2, "ymin": "1 + x"}):
        assert_allclose(Operator(space, [term]) @ x, Operator(space, [Term.robin(c)]) @ x, atol=1e-13)


@pytest.mark.parametrize(
    ("corners", "volume"),
    [
        ([[1], [3]], 2),
        ([[1, 1], [3, 1], [1, 2], [2, 2]], 1.5),
        # A frustum between squares of sides 2 and 1.
        ([[1 + x * (2 - z), 1 + y * (2 - z), 1 + z] for z in (0, 1) for y in (0, 1) for x in (0, 1)], 7 / 3),
    ],
)
def test_the_flux_of_the_position_is_the_volume_times_the_dimension(
    device: Device, corners: Any, volume: float
) -> None:
    space = Space(Mesh(corners, [range(len(corners))]).refine(), "h1", 1, device=device)
    term = Term.custom_boundary(space, lambda p, u, n: Flux.value(n @ [p.x, p.y, p.z][: len(n)] * u.value()))
    one = space.interpolate(1)
    assert Operator(space, [term]).form(one, one) == pytest.approx(space.mesh.dimension * volume, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_boundary_term_reads_derivatives_and_vectors(device: Device, dtype: Any) -> None:
    nodes, faces = (Space(Mesh.unit_box([3, 2]), name, 2, dtype=dtype, device=device) for name in ("h1", "hdiv"))
    close = 1e3 * float(np.finfo(dtype).eps)
    a = Operator(nodes, [Term.custom_boundary(nodes, lambda p, u, n: Flux.value(u.gradient() @ n))])
    # ∮ ∂u/∂n = ∫ Δu
    assert a.form(nodes.interpolate("x*x + 2*y*y"), nodes.interpolate(1)) == pytest.approx(6, rel=close)
    a = Operator(faces, [Term.custom_boundary(faces, lambda p, u, n: Flux.vector((u.vector() @ n) * n))])
    assert a.form(*[faces.interpolate("2*x, 3*y")] * 2) == pytest.approx(4 + 9, rel=close)


def test_newton_solves_a_radiating_end(device: Device) -> None:
    """With u = 3 at x = 0, and -u' = e u⁴ at x = 1, u is linear. It ends at 2 if e = 1/16, and at 1 if e = 2."""
    space, e = Space(Mesh.unit_box([4, 2]), "h1", 2, device=device), Parameter(0.0)
    radiation = Term.custom_boundary(space, lambda p, u, n: Flux.value(e * u.value() ** 4)).on("xmax")
    newton = Newton(Nonlinear(space, [Term.diffusion(), radiation]), dirichlet=space.dirichlet({"xmin": 3}))
    for e.value, exact in (1 / 16, "3 - x"), (2, "3 - 2*x"):
        assert space.l2_error(newton.solve(space.zeros())[0], exact) < 1e-8


def test_a_term_keeps_to_its_regions() -> None:
    space = Space(Mesh([[0], [1], [3]], [[0, 1], [1, 2]], regions=[7, 8], region_names={8: "wide"}), "h1", 1)
    mass, one = Term.mass(), space.interpolate(1)
    lengths = [Operator(space, [term]).form(one, one) for term in (mass.on(7), mass.on("wide"), mass.on(7).on(8), mass)]
    assert lengths == pytest.approx([1, 2, 3, 3])


def test_mistakes_on_the_boundary_are_named(space: Space) -> None:
    robin = Term.custom_boundary(space, lambda p, u, n: Flux.value(u.value()))
    with pytest.raises(ValueError, match="lid"):
        Operator(space, [robin.on("lid")])
    with pytest.raises(TypeError, match="once for each"):
        robin.on(["xmin", "xmax"])
    with pytest.raises(ValueError, match="normal"):
        Operator(space, [Term.custom(space, lambda p, u: Flux.value(p.normal(space)[0] * u.value()))])
