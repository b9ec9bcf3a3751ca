"""Linear elastic materials."""

from __future__ import annotations

from . import _native
from ._checks import instance
from ._coefficient import Coefficient, CoefficientLike, to_coefficient
from ._mesh import Mesh
from ._space import Space


class Solid:
    """An isotropic, linear elastic material on `mesh`, for `Term.solid`. A dict gives a property by region.

    A plane mesh is in plane strain, unless it is axisymmetric or `plane_stress` is set. `thermal_strain` is the strain
    that the solid would take in all directions if it were free; `Term.thermal_strain` is its load.
    """

    def __init__(
        self,
        mesh: Mesh,
        young: CoefficientLike,
        poisson: CoefficientLike,
        *,
        plane_stress: bool = False,
        thermal_strain: CoefficientLike = 0.0,
    ) -> None:
        ratio = instance("mesh", mesh, Mesh)._native, to_coefficient(poisson)
        self._native = _native.Solid(to_coefficient(young), ratio, plane_stress, to_coefficient(thermal_strain))

    @staticmethod
    def lame(constants: CoefficientLike, *, plane_stress: bool = False, thermal_strain: CoefficientLike = 0.0) -> Solid:
        """Make a solid from the vector (λ, μ)."""
        solid = object.__new__(Solid)
        solid._native = _native.Solid(to_coefficient(constants), None, plane_stress, to_coefficient(thermal_strain))
        return solid

    def stress(self, space: Space) -> Coefficient:
        """Return the 3 x 3 stress as a formula in the unknown of `space`, for `Space.probe` and its like.

        In 2D, the last entry is the stress out of the plane, or the hoop stress.
        """
        return Coefficient._wrap(self._native.stress(instance("space", space, Space)._native, False))

    def mises(self, space: Space) -> Coefficient:
        """Return the von Mises stress, likewise."""
        return Coefficient._wrap(self._native.stress(instance("space", space, Space)._native, True))

    def __repr__(self) -> str:
        return "<Solid>"
