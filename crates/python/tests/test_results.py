"""Results, supports and materials, against closed forms."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sumfact import (
    Coefficient,
    Field,
    Mesh,
    Newton,
    Nonlinear,
    Notice,
    Operator,
    Solid,
    Solver,
    Space,
    Term,
    table,
    write_vtu,
)


def test_results_take_text_functions_and_many_points() -> None:
    space = Space(Mesh.unit_box([3, 2]), "h1", 2)
    u, points = space.interpolate("x * (1 - x) + y"), np.random.default_rng(1).random((4, 5, 2))
    x, y = points[..., 0], points[..., 1]
    assert_allclose(space.probe(u, "u", points), x * (1 - x) + y)
    assert_allclose(space.probe(u, lambda p, u: u.gradient(), points), np.stack([1 - 2 * x, 1 + 0 * y], -1))
    assert space.probe(u, "grad(u).x", [0.25, 1]) == pytest.approx(0.5)
    assert space.probe(u, "u", np.empty((0, 2))).shape == (0,)
    assert space.integral(u, lambda p, u: u.gradient() @ p.normal(space), "xmax") == pytest.approx(-1)
    assert_allclose(space.integral(u, Coefficient.flux(space, 3)), [0, -3], atol=1e-13)
    other = Field(space)
    other.set(2 * u)
    assert space.integral(u, space.parse("k * grad(w).y", k={1: 5}, w=other), "ymax") == pytest.approx(10)
    top = space.maximum(u, "u")
    assert top.value == pytest.approx(1.25) and top.point == pytest.approx((0.5, 1), abs=1e-6)
    assert space.minimum(u, "u", "ymax").value == pytest.approx(1)
    with pytest.raises(ValueError, match=r"outside the mesh, at a distance of 2\.000e0"):
        space.probe(u, "u", [3, 0.5])
    with pytest.raises(ValueError, match="2 coordinates"):
        space.probe(u, "u", [0.5, 0.5, 0.5, 0.5])


def test_a_function_moves_to_another_mesh_and_becomes_its_dirichlet_data() -> None:
    coarse, exact = Space(Mesh.unit_box([2, 2]), "h1", 2, dtype=np.float32), "x^2 - y^2"
    detail = Space(Mesh.unit_box([3, 3]).scale(0.4), "h1", 3)
    moved, edge = detail.transfer(coarse, coarse.interpolate(exact)), Field(detail)
    edge.set(moved)
    dofs = detail.dirichlet(0).dofs()[::-1]
    for fixed in detail.dirichlet(edge), detail.dirichlet(dofs=dofs, values=moved[dofs]):
        u, _ = Solver(Operator(detail, [Term.diffusion()]), dirichlet=fixed).solve(detail.zeros())
        assert detail.l2_error(u, exact) < 1e-7
    with pytest.raises(ValueError, match="beyond"):
        detail.dirichlet(dofs=[detail.dofs], values=1)


def test_a_beam_on_pins_obeys_statics(repository: Path) -> None:
    mesh = Mesh.read(repository / "tests/meshes/benchmarks/beam.msh")
    assert [group.name for group in mesh.point_groups] == ["hinge", "roller"] and not mesh.edge_groups
    space = Space(mesh, "h1", 3, components=2)
    a = Operator(space, [Term.solid(Solid(mesh, 1000, 0.25, plane_stress=True))])
    b, fixed = space.point_load([2, -5], [3.2, 0.25]), space.dirichlet({"hinge": 0}, pins={"end": ([None, 0], [10, 0])})
    u, _ = Solver(a, dirichlet=fixed).solve(b)
    assert_allclose(space.reaction(a @ u - b, "hinge", fixed), [-2, 3.35], atol=1e-7)
    assert_allclose(space.reaction(a @ u - b, "end", fixed), [0, 1.65], atol=1e-7)
    assert len(space.dirichlet(pins=[(0, [0, 0])]).dofs()) == 2


def test_a_heated_cylinder_in_a_tube_presses_on_it(tmp_path: Path) -> None:
    mesh = Mesh.unit_box([2, 2]).axisymmetric()
    space, solid = Space(mesh, "h1", 2, components=2, slip=["xmax", "ymin"]), Solid.lame([0, 1], thermal_strain=0.5)
    a, b = Operator(space, [Term.solid(solid)]), space.load([Term.thermal_strain(solid), Term.pressure(3)])
    u, _ = Solver(a).solve(b)
    assert mesh.is_axisymmetric
    assert_allclose(space.probe(u, solid.stress(space), [0, 0.5]), np.diag([-1, -3, -1]), atol=1e-8)
    assert space.maximum(u, solid.mises(space)).value == pytest.approx(2)
    write_vtu(tmp_path / "u.vtu", {"u": (space, u), "stress": (space, u, solid.stress(space))})
    assert 'Name="stress" NumberOfComponents="9"' in (tmp_path / "u.vtu").read_text()


def test_likely_mistakes_name_their_remedy() -> None:
    space = Space(Mesh.unit_box([2, 2]).axisymmetric(), "h1", 2, components=2)
    solid = Solid(space.mesh, 1, 0.3, thermal_strain=1e-3)
    with pytest.warns(Notice, match="Term.thermal_strain"):
        solid.mises(space)
    Term.thermal_strain(solid)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        solid.mises(space)
    with pytest.raises(ValueError, match="y the axis"):
        space.source(lambda p: [0, p.z])
    with pytest.raises(ValueError, match=r"solid\.stress"):
        space.integral(space.zeros(), "stress.xx")
    with pytest.raises(TypeError, match=r"value\(\)"):
        space.integral(space.zeros(), lambda p, u: 2j * u)
    with pytest.raises(ValueError, match="pass it too"):
        space.reaction(space.zeros(), "xmax")


def test_a_named_point_has_its_coordinates(repository: Path) -> None:
    mesh = Mesh.read(repository / "tests/meshes/benchmarks/beam.msh").scale(0.1)
    assert mesh.point("roller") == pytest.approx((1, 0))


def test_a_table_and_a_load_read_the_unknown() -> None:
    # With k = 1 + 2u, u + u² is linear in x. It is 2 at the end, where u = 1 and the flux 3 - u is 2.
    space = Space(Mesh.unit_box([4]), "h1", 8)
    k = Coefficient.of_unknown(space, lambda p, u: table(u.value(), [-1, 9], [-1, 19]))
    problem = Nonlinear(space, [Term.diffusion(k), Term.neumann({"xmax": space.parse("3 - u")}), Term.source(0)])
    u, _ = Newton(problem, dirichlet=space.dirichlet({"xmin": 0})).solve(space.zeros())
    assert Nonlinear(space, [Term.diffusion(k)], assembly="element").jacobian(u).assembly == "element"
    assert space.l2_error(u, "sqrt(0.25 + 2*x) - 0.5") < 1e-6
    with pytest.raises(ValueError, match="ascending"):
        table(0, [2, 1], [0, 0])
