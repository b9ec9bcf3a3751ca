"""Linear elastic materials."""

from __future__ import annotations

from . import _native
from ._checks import instance
from ._coefficient import Coefficient, CoefficientLike, to_coefficient
from ._mesh import Mesh
from ._notices import warn_of
from ._space import Space


class Solid:
    """An isotropic, linear elastic material on `mesh`, for `Term.solid`. A dict gives a property by region.

    A plane mesh is in plane strain, unless it is axisymmetric or `plane_stress` is set. `thermal_strain` is the strain
    that the solid would take in all directions if it were free; `Term.thermal_strain` is its load, which belongs in
    the right-hand side beside any others.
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
        self._init(young, ratio, plane_stress, thermal_strain)

    def _init(
        self,
        stiffness: CoefficientLike,
        ratio: tuple[_native.Mesh, _native.Coefficient] | None,
        plane_stress: bool,
        strain: CoefficientLike,
    ) -> Solid:
        self._native = _native.Solid(to_coefficient(stiffness), ratio, plane_stress, to_coefficient(strain))
        self._lacks_load = not (isinstance(strain, int | float) and strain == 0)
        return self

    @staticmethod
    def lame(constants: CoefficientLike, *, plane_stress: bool = False, thermal_strain: CoefficientLike = 0.0) -> Solid:
        """Make a solid from the vector (λ, μ) of Lamé's constants. The options are those of `Solid`."""
        return object.__new__(Solid)._init(constants, None, plane_stress, thermal_strain)

    def stress(self, space: Space) -> Coefficient:
        """Return the 3 x 3 stress as a formula in the unknown of `space`, for `Space.probe` and its like.

        In 2D, the last entry is the stress out of the plane, or the hoop stress.
        """
        return self._stress(space, is_mises=False)

    def mises(self, space: Space) -> Coefficient:
        """Return the von Mises stress as a formula in the unknown of `space`, for `Space.maximum` and its like."""
        return self._stress(space, is_mises=True)

    def _stress(self, space: Space, *, is_mises: bool) -> Coefficient:
        if self._lacks_load:
            remedy = "add `Term.thermal_strain(solid)` to the right-hand side"
            warn_of([f"this stress counts a thermal strain whose load has not been made; {remedy}"])
        return Coefficient._wrap(self._native.stress(instance("space", space, Space)._native, is_mises))

    def __repr__(self) -> str:
        return "<Solid>"
