"""What must not pass in silence: notices and NaN."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from sumfact import Mesh, Notice, Operator, Solver, Space, Term


def test_a_solvers_notices_are_warnings_from_the_callers_line(space: Space) -> None:
    with pytest.warns(Notice) as caught:
        _, report = Solver(Operator(space, [Term.diffusion()])).solve(space.source("0.003 + cos(pi*x)"))
    assert [str(warning.message) for warning in caught] == report.notices
    assert {warning.filename for warning in caught} == {__file__}


def test_a_meshs_notices_are_warnings_once(repository: Path) -> None:
    whole = Mesh.read(repository / "tests/meshes/plate-mixed.msh")
    with pytest.warns(Notice, match="split"):
        assert Space(whole, "h1", 11).mesh.shapes == whole.split().shapes == {"quadrilateral": 189}
    with pytest.warns(Notice, match="clockwise"):
        mesh = Mesh([[1.0], [0.0]], [[0, 1]])
    with warnings.catch_warnings(action="error"):
        assert mesh.refine().notices == mesh.notices


@pytest.mark.parametrize(
    "function",
    [
        np.sign,
        *(f for pick in (np.minimum, np.maximum) for f in (lambda a, f=pick: f(a, 1), lambda a, f=pick: f(1, a))),
    ],
)
def test_traced_functions_keep_a_nan_as_numpys_do(space: Space, function: Any) -> None:
    with pytest.raises(ValueError, match="NaN"):
        space.interpolate(lambda p: function(np.sqrt(p.x - 0.5)))
    x = space.interpolate("x")
    np.testing.assert_allclose(space.interpolate(lambda p: function(4 * p.x - 1.1)), function(4 * x - 1.1), atol=1e-14)
