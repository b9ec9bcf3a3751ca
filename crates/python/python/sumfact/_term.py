"""The terms of a form."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from . import _native
from ._checks import instance
from ._coefficient import CoefficientLike, Point, Sample, to_coefficient, tracing
from ._expr import to_rows
from ._space import Space


class Flux:
    """What multiplies the test function v and its derivatives, in the shapes that `Sample` gives. Fluxes add with +."""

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

    def __init__(self, _kind: str, _handle: _native.Term, /) -> None:
        self._kind, self._native = _kind, _handle

    @staticmethod
    def mass(c: CoefficientLike = 1.0, /) -> Term:
        """∫ c u v for h1 and l2, or ∫ (K u)·v for hcurl and hdiv in any pairing."""
        return _named("mass", c)

    @staticmethod
    def diffusion(k: CoefficientLike = 1.0, /) -> Term:
        """∫ (K ∇u)·∇v, for h1, or cell by cell for l2."""
        return _named("diffusion", k)

    @staticmethod
    def convection(b: CoefficientLike, /) -> Term:
        """∫ (b·∇u) v, for h1, or cell by cell for l2."""
        return _named("convection", b)

    @staticmethod
    def curl_curl(k: CoefficientLike = 1.0, /) -> Term:
        """∫ (K curl u)·curl v, for hcurl. In 2D the curl and K are scalars."""
        return _named("curl_curl", k)

    @staticmethod
    def div_div(c: CoefficientLike = 1.0, /) -> Term:
        """∫ c div u div v, for hdiv."""
        return _named("div_div", c)

    @staticmethod
    def elasticity(lame: CoefficientLike, /) -> Term:
        """∫ λ div u div v + 2μ ε(u):ε(v), for h1 with a component for each dimension. `lame` is the vector (λ, μ)."""
        return _named("elasticity", lame)

    @staticmethod
    def robin(c: CoefficientLike, /) -> Term:
        """∫ c u v over boundary faces, for h1. A dict is by boundary; a plain value covers the whole boundary."""
        return _named("robin", c)

    @staticmethod
    def custom(space: Space, physics: Callable[[Point, Sample], Flux]) -> Term:
        """An integral over the cells that you write yourself, for an unknown of `space`.

        `physics` runs once, here. It gets the point and the unknown, and returns what multiplies the test function. If
        that is linear in the unknown, the term can go into an `Operator`; any term can go into a `Nonlinear`.
        """
        with tracing() as p:
            flux = physics(p, Sample(p, instance("space", space, Space), None))
            parts = [(quantity, to_rows(f)) for quantity, f in instance("the result of physics", flux, Flux)._parts]
            for quantity, rows in parts:
                if quantity in ("value", "divergence") and (shape := (len(rows), len(rows[0]))) != (1, 1):
                    raise ValueError(f"Flux.{quantity} takes a scalar, but was given {shape[0]} x {shape[1]} entries")
            return Term("custom", _native.Term.custom(space._native, p._trace, parts))

    def __repr__(self) -> str:
        return f"<Term {self._kind}>"


def _named(kind: str, coefficient: CoefficientLike) -> Term:
    return Term(kind, _native.Term.named(kind, to_coefficient(coefficient)))


def to_terms(terms: Iterable[Term]) -> list[_native.Term]:
    """Return the library's form of some terms."""
    if isinstance(terms, Term):
        raise TypeError("terms must be a list of terms; put this one in brackets")
    return [instance("each of terms", term, Term)._native for term in terms]
