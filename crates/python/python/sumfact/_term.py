"""The terms of a form."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _native
from ._checks import count, instance
from ._coefficient import CoefficientLike, Point, Sample, to_coefficient, tracing
from ._expr import Argument, Tensor, to_rows
from ._solid import Solid
from ._space import Space


class Flux:
    """What multiplies the test function v and its derivatives, in the shapes that `Sample` gives. Fluxes add with +.

    The `physics` of a custom term returns one, made by the methods below. `Flux()` is zero.
    """

    def __init__(self, *_parts: tuple[str, Any]) -> None:
        self._parts = _parts

    @staticmethod
    def value(f: Any) -> Flux:
        """∫ f v, for a v with one component."""
        return Flux(("value", f))

    @staticmethod
    def vector(f: Any) -> Flux:
        """∫ f·v."""
        return Flux(("vector", f))

    @staticmethod
    def gradient(f: Any) -> Flux:
        """∫ f·∇v, or ∫ F:∇v for a v with several components."""
        return Flux(("gradient", f))

    @staticmethod
    def curl(f: Any) -> Flux:
        """∫ f·curl v."""
        return Flux(("curl", f))

    @staticmethod
    def divergence(f: Any) -> Flux:
        """∫ f div v."""
        return Flux(("divergence", f))

    def __add__(self, other: Flux) -> Flux:
        return Flux(*self._parts, *other._parts) if isinstance(other, Flux) else NotImplemented

    def __repr__(self) -> str:
        return f"<Flux {' + '.join(quantity for quantity, _ in self._parts)}>"


class Term:
    """One integral in a form a(u, v), made by one of the methods below from anything that makes a `Coefficient`.

    K is a scalar, a diagonal or a full matrix in physical coordinates.
    """

    def __init__(self, _name: str, _handle: _native.Term, /) -> None:
        self._name, self._native = _name, _handle

    @staticmethod
    def mass(c: CoefficientLike = 1.0, /) -> Term:
        """∫ c u v for h1 and l2, or ∫ (K u)·v for hcurl and hdiv in any pairing."""
        return _built_in("mass", c)

    @staticmethod
    def diffusion(k: CoefficientLike = 1.0, /) -> Term:
        """∫ (K ∇u)·∇v, for h1, or cell by cell for l2."""
        return _built_in("diffusion", k)

    @staticmethod
    def convection(b: CoefficientLike, /) -> Term:
        """∫ (b·∇u) v, for h1, or cell by cell for l2."""
        return _built_in("convection", b)

    @staticmethod
    def curl_curl(k: CoefficientLike = 1.0, /) -> Term:
        """∫ (K curl u)·curl v, for hcurl. In 2D the curl and K are scalars."""
        return _built_in("curl_curl", k)

    @staticmethod
    def div_div(c: CoefficientLike = 1.0, /) -> Term:
        """∫ c div u div v, for hdiv."""
        return _built_in("div_div", c)

    @staticmethod
    def elasticity(lame: CoefficientLike, /) -> Term:
        """∫ λ div u div v + 2μ ε(u):ε(v), for h1 with a component for each dimension. `lame` is the vector (λ, μ)."""
        return _built_in("elasticity", lame)

    @staticmethod
    def robin(c: CoefficientLike, /) -> Term:
        """∫ c u v over boundary faces for h1, or ∫ c (n x u)·(n x v) for hcurl.

        A dict is by boundary; a plain value covers the whole boundary. A wall that loses h (u - T) to a fluid has
        `Term.robin({"wall": h})`, and the load `Term.neumann({"wall": h * T})`.
        """
        return _built_in("robin", c)

    @staticmethod
    def solid(solid: Solid, /) -> Term:
        """The stiffness of a `Solid`, for h1 with a component for each dimension."""
        return Term("solid", instance("solid", solid, Solid)._native.term(False))

    @staticmethod
    def source(f: CoefficientLike, /) -> Term:
        """The load ∫ f·v. `Space.load` makes a right-hand side of a load.

        In a `Nonlinear`, a load stands on the left with a minus sign, and its data may read the unknown.
        """
        return _built_in("source", f)

    @staticmethod
    def neumann(g: CoefficientLike, /) -> Term:
        """The load ∫ g·v over the boundary: a flux into the body, or a traction. A dict is by boundary."""
        return _built_in("neumann", g)

    @staticmethod
    def pressure(p: CoefficientLike, /) -> Term:
        """The load -∫ p n·v over the boundary. A dict is by boundary."""
        return _built_in("pressure", p)

    @staticmethod
    def thermal_strain(solid: Solid, /) -> Term:
        """The load of the thermal strain of a `Solid`, for `Space.load`."""
        instance("solid", solid, Solid)._lacks_load = False
        return Term("thermal_strain", solid._native.term(True))

    @staticmethod
    def custom(space: Space, physics: Callable[[Point, Sample], Flux]) -> Term:
        """An integral over the cells that you write yourself, for an unknown of `space`.

        `physics` runs once, here. It gets the point and the unknown, and returns what multiplies the test function. If
        that is linear in the unknown, the term can go into an `Operator`; any term can go into a `Nonlinear`.
        """
        return _custom(space, physics, on_boundary=False)

    @staticmethod
    def custom_boundary(space: Space, physics: Callable[[Point, Sample, Tensor], Flux]) -> Term:
        """A `custom` term over the boundary: all outer faces, unless `on` names some.

        `physics` gets the outward unit normal after the point and the unknown.
        Derivatives are those of the cell behind the face.
        """
        return _custom(space, physics, on_boundary=True)

    @staticmethod
    def coupled(space: Space, physics: Callable[..., Sequence[Flux]]) -> Term:
        """A custom term in all fields of a mixed space.

        `physics` gets the point and then the unknown of each field. It returns a list of what multiplies each field's
        test function, where `Flux()` is zero.
        """
        return _custom(space, physics, on_boundary=False, is_coupled=True)

    @staticmethod
    def coupled_boundary(space: Space, physics: Callable[..., Sequence[Flux]]) -> Term:
        """A `coupled` term over the boundary, where the last argument of `physics` is the outward unit normal."""
        return _custom(space, physics, on_boundary=True, is_coupled=True)

    def field(self, field: int, /) -> Term:
        """Return the term, or the load, in one field of a mixed space. Fields count from 0."""
        return self.block(field, field)

    def block(self, test: int, trial: int, /) -> Term:
        """Return the term in the equation of the field `test` of a mixed space, with the field `trial` as its unknown."""
        return Term(self._name, self._native.block(count("a field", test), count("a field", trial)))

    def on(self, group: str | int, /) -> Term:
        """Return the term over one region, or a boundary term over one boundary. Each further call adds a group."""
        if not isinstance(group, str | numbers.Integral):
            raise TypeError(f"a group is a name or a number, not {type(group).__name__}; call `on` once for each")
        return Term(self._name, self._native.on(str(group)))

    def __repr__(self) -> str:
        return f"<Term {self._name}>"


def _built_in(name: str, coefficient: CoefficientLike) -> Term:
    return Term(name, _native.Term.built_in(name, to_coefficient(coefficient)))


def _custom(space: Space, physics: Callable[..., Any], *, on_boundary: bool, is_coupled: bool = False) -> Term:
    with tracing() as p:
        fields = len(instance("space", space, Space).fields)
        if fields > 1 and not is_coupled:
            raise ValueError("a custom term is in one field; give it that field's space, or use `Term.coupled`")
        unknowns = [Sample(p, space, None, k) for k in range(fields)]
        result = physics(p, *unknowns, p.normal(space)) if on_boundary else physics(p, *unknowns)
        if is_coupled and not isinstance(result, list | tuple):
            raise TypeError(f"physics must return a list with a Flux for each field, not a {type(result).__name__}")
        fluxes = [_parts(flux) for flux in (result if is_coupled else [result])]
        return Term("custom", _native.Term.custom(space._native, on_boundary, is_coupled, p._trace, fluxes))


def _parts(flux: Flux) -> list[tuple[str, list[list[Argument]]]]:
    parts = [(quantity, to_rows(f)) for quantity, f in instance("the result of physics", flux, Flux)._parts]
    for quantity, rows in parts:
        if quantity in ("value", "divergence") and len(rows) * len(rows[0]) != 1:
            raise ValueError(f"Flux.{quantity} takes a scalar, but was given {len(rows)} x {len(rows[0])} entries")
    return parts


def to_terms(terms: Iterable[Term]) -> list[_native.Term]:
    """Return the library's form of some terms."""
    if isinstance(terms, Term):
        raise TypeError("terms must be a list of terms; put this one in brackets")
    return [instance("each of terms", term, Term)._native for term in terms]
