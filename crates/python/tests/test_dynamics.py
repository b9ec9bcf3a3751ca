"""Eigenvalues, time steps and series."""

from xml.etree import ElementTree

import numpy as np
import pytest
import scipy.linalg

from sumfact import ConvergenceError, Eigensolver, Mesh, Notice, Operator, Parameter, Series, Space, Stepper, Term


def test_modes_are_those_of_the_dense_matrices():
    space = Space(Mesh.unit_box([3, 2]), "h1", 3)
    a, m = Operator(space, [Term.diffusion("1 + x")]), Operator(space, [Term.mass("2 + y")])
    dense = [np.array([operator @ unit for unit in np.eye(space.dofs)]) for operator in (a, m)]
    exact = scipy.linalg.eigvalsh(*dense)
    modes = Eigensolver(a, m).solve(5)
    np.testing.assert_allclose(modes.eigenvalues, exact[:5], atol=1e-9)
    np.testing.assert_allclose(modes.vectors @ dense[1] @ modes.vectors.T, np.eye(5), atol=1e-9)
    np.testing.assert_allclose(Eigensolver(a, m, near=exact[20]).solve(1).eigenvalues, exact[20:21])
    assert Eigensolver(a, m, monitor=lambda *_: True).attempt(5).outcome == "stopped"
    with pytest.raises(ConvergenceError, match="iteration limit"):
        Eigensolver(a, m, max_iterations=1).solve(5)
    with pytest.raises(ZeroDivisionError):
        Eigensolver(a, m, monitor=lambda *_: 1 / 0).solve(5)
    with pytest.raises(ValueError, match="has only 70"):
        Eigensolver(a, m).solve(71)


def test_a_stepper_follows_its_data_and_a_series_lists_its_frames(tmp_path):
    space, t = Space(Mesh.unit_box([2]), "h1", 2), Parameter(1.0)

    def exact(p):
        return t * p.x**2

    heat = Stepper(
        space,
        [Term.diffusion(1.0)],
        capacity=3.0,
        loads=[Term.source(lambda p: 3 * p.x**2 - 2 * t)],
        dirichlet=space.dirichlet(exact),
        initial=space.interpolate(exact),
        time=t,
        until=2.0,
        step=0.25,
    )
    series = Series(tmp_path / "u.pvd", space.mesh)
    for time in heat:
        series.write(time, {"u": (space, heat.solution())})
    assert space.l2_error(heat.solution(), "2*x^2") < 1e-7
    assert space.l2_error(heat.velocity(), "x^2") < 1e-6
    assert heat.residual().sum() == pytest.approx(4, rel=1e-6)
    frames = list(ElementTree.parse(tmp_path / "u.pvd").iter("DataSet"))
    assert [float(frame.get("timestep")) for frame in frames] == [1.25, 1.5, 1.75, 2.0]
    assert all((tmp_path / frame.get("file")).is_file() for frame in frames)
    with pytest.raises(ValueError, match="not after"):
        series.write(2.0, {"u": (space, heat.solution())})


def test_a_stepper_reports_a_blow_up_and_a_missing_mass():
    space = Space(Mesh.unit_box([2]), "h1", 1)
    terms = [Term.diffusion(1.0), Term.source(space.parse("u^2"))]
    with pytest.raises(ConvergenceError, match="blow up"):
        list(Stepper(space, terms, capacity=1.0, initial=np.ones(3), until=2.0, step=0.1))
    with pytest.warns(Notice, match="static"):
        Stepper(space, [Term.mass(1.0)], until=1.0).advance()


def test_a_stepper_starts_from_a_number_with_the_assembly_that_it_is_given():
    space = Space(Mesh.unit_box([2]), "h1", 2)
    given = {"capacity": 2.0, "loads": [Term.source(6.0)], "initial": 800, "until": 1.0, "step": 0.5}
    heat = Stepper(space, [Term.diffusion(1.0)], assembly="none", **given)
    assert list(heat) == [0.5, 1.0]
    np.testing.assert_allclose(heat.solution(), 803)
    with pytest.raises(ValueError, match="sparse matrix cannot"):
        Stepper(space, [Term.diffusion(1.0)], assembly="sparse", **given)


def test_a_time_that_the_stepper_was_not_given_gets_a_notice():
    space, t = Space(Mesh.unit_box([2]), "h1", 1), Parameter(0.0)
    with pytest.warns(Notice, match="no `time` is given"):
        Stepper(space, [Term.diffusion(1.0)], capacity=1.0, loads=[Term.source(t)], until=1.0, step=1.0).advance()
