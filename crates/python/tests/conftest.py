"""What the tests share."""

from pathlib import Path

import pytest

from sumfact import Device, Mesh, Operator, Space, Term


@pytest.fixture(scope="session")
def repository() -> Path:
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def space() -> Space:
    """Quadratics on 21 cells, so that the last SIMD batch is partly filled."""
    return Space(Mesh.unit_box([7, 3]), "h1", 2, device=Device("cpu"))


@pytest.fixture(scope="session")
def skew(space: Space) -> Operator:
    """An operator that differs from its transpose."""
    return Operator(space, [Term.diffusion([[2.0, 5.0], [-1.0, 3.0]]), Term.mass("1 + x")])
