"""Functions of position, and what their formulas can read."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, cast

import numpy as np

from . import _native
from ._arrays import Call, VectorLike, is_foreign
from ._checks import instance, real_dtype, unmasked
from ._expr import Expr, Tensor, from_rows, objects, to_rows

if TYPE_CHECKING:
    from ._space import Space

CoefficientLike: TypeAlias = (
    "float | np.number[Any] | str | Expr | Sequence[Any] | np.ndarray[Any, Any] | Callable[[Point], Any]"
    " | Mapping[Any, Any] | Field | Coefficient"
)

Formula: TypeAlias = "CoefficientLike | Callable[[Point, Sample], Any]"


class Coefficient:
    """A scalar, vector or matrix function of position. Whatever takes one also takes any `value` that makes one:

    - a real or complex number, a `Parameter`, or a vector or matrix of those. As the coefficient of a term, a vector stands for a
      diagonal matrix. In Dirichlet data, None leaves a component free.
    - text, such as "sin(pi*x)", "1, 0, y" or "2, x; -x, 1".
    - a function of a `Point`, which is called once and traced: `lambda p: numpy.sin(p.x)`.
    - a dict by the name or number of a region, or for boundary data of a boundary. The key `...` covers the rest, which
      is otherwise zero. The value None keeps a group out of the rest.
    - a `Field`.
    """

    def __init__(self, value: CoefficientLike) -> None:
        self._native = to_coefficient(value)

    @staticmethod
    def parse(text: str, *, constants: Mapping[str, float] | None = None) -> Coefficient:
        """Parse text with named `constants` beside x, y, z, i and pi. Raises ValueError, pointing at the place."""
        return Coefficient._wrap(_native.Coefficient.parse(text, list((constants or {}).items())))

    @staticmethod
    def from_points(space: Space, values: VectorLike) -> Coefficient:
        """Copy a value for each quadrature point of `space`, in the order of `Space.coordinates`.

        The shape is (cells, points), (cells, entries, points) or (cells, rows, columns, points).
        """
        array: Any = values if is_foreign(values) else np.asarray(unmasked("values", values))
        shape, ends = tuple(array.shape), (space.mesh.cells, space.points_per_cell)
        if not 2 <= len(shape) <= 4 or (shape[0], shape[-1]) != ends or 0 in shape:
            raise ValueError(f"values has shape {shape}; give ({ends[0]}, ..., {ends[1]}), by cell, entry and point")
        if not is_foreign(array) and array.dtype.kind == "c":
            real, imaginary = (Coefficient.from_points(space, part) for part in (array.real, array.imag))
            return Coefficient(lambda p: p.tensor(real) + 1j * p.tensor(imaginary))
        rows, columns = (1, 1, *shape[1:-1])[-2:]
        with Call(space.device, real_dtype(space.dtype)) as call:
            return Coefficient._wrap(
                _native.Coefficient.from_points(space._native, call.read("values", array.reshape(-1)), rows, columns)
            )

    @staticmethod
    def of_unknown(space: Space, formula: Callable[[Point, Sample], Any]) -> Coefficient:
        """Trace a function of the point and the unknown of `space`, such as k(u). It makes a term nonlinear."""
        with tracing() as p:
            rows = to_rows(formula(p, Sample(p, space, None)))
            return Coefficient._wrap(_native.Coefficient.from_formula(p._trace, rows, [], space._native))

    @staticmethod
    def flux(space: Space, k: CoefficientLike) -> Coefficient:
        """Return -K ∇u as a formula in the unknown of `space`, for the K of `Term.diffusion`."""
        return Coefficient._wrap(to_coefficient(k).flux(space._native))

    def by_region(self) -> Coefficient:
        """Return the coefficient with its pieces kept by region where a boundary term reads it."""
        return Coefficient._wrap(self._native.by_region())

    @staticmethod
    def _wrap(handle: _native.Coefficient) -> Coefficient:
        coefficient = object.__new__(Coefficient)
        coefficient._native = handle
        return coefficient

    def __repr__(self) -> str:
        return "<Coefficient {} x {}>".format(*shape_of(self._native))


def shape_of(coefficient: _native.Coefficient) -> tuple[int, ...]:
    """Return the rows and the columns."""
    return np.array(_native.Trace().coefficient(coefficient)).shape


def to_formula(space: Space, value: Any) -> _native.Coefficient:
    """Return the library's form of a coefficient whose text and functions can read the unknown of `space`."""
    if isinstance(value, str):
        return space.parse(value)._native
    if isinstance(value, Mapping):
        pieces = {key: None if piece is None else to_formula(space, piece) for key, piece in value.items()}
        return to_coefficient({key: piece and Coefficient._wrap(piece) for key, piece in pieces.items()})
    return Coefficient.of_unknown(space, value)._native if callable(value) else to_coefficient(value)


def to_coefficient(value: Any) -> _native.Coefficient:
    """Return the library's form of anything that makes a `Coefficient`."""
    if isinstance(value, Coefficient):
        return value._native
    if isinstance(value, str):
        with explaining_names():
            return _native.Coefficient.parse(value, [])
    if isinstance(value, Mapping):
        pieces = [None if piece is None else to_coefficient(piece) for piece in value.values()]
        groups = [None if key is ... else str(key) for key in value]
        return _native.Coefficient.piecewise(list(zip(groups, pieces, strict=True)))
    if isinstance(value, Field):
        return to_coefficient(lambda p: p.field(value).vector())
    with tracing() as p:
        entries = objects(value(p) if callable(value) else value)
        free = [i for i, entry in enumerate(entries) if entry is None] if entries.ndim == 1 else []
        entries.flat[free] = 0
        return _native.Coefficient.from_formula(p._trace if callable(value) else None, to_rows(entries), free, None)


_NAMES = {
    "u": "`space.parse(text)` can read the unknown",
    "t": "name a `Parameter`, as in `space.parse(text, t=time)`",
    "flux": "name it, as in `space.parse(text, flux=Coefficient.flux(space, k))`",
    "stress": "name it, as in `space.parse(text, stress=solid.stress(space))`",
    "mises": "name it, as in `space.parse(text, mises=solid.mises(space))`",
}


@contextlib.contextmanager
def explaining_names() -> Iterator[None]:
    """Add to the error for a name that only the command defines by itself how to define it here."""
    try:
        yield
    except ValueError as error:
        for name, remedy in _NAMES.items():
            if f"unknown name `{name}`" in str(error):
                raise ValueError(f"{error}\n{remedy}") from None
        raise


@contextlib.contextmanager
def tracing() -> Iterator[Point]:
    """Make the point for one call of a user's function. What is computed from it expires with the `with` block."""
    point = Point()
    try:
        yield point
    finally:
        point._trace.end()


class Field:
    """A function of `space`, such as a temperature, that formulas read through `Point.field`. It starts as zero.

    Whatever was built from it takes new values when it is next used, and compiles nothing. Errors call it `name`.
    """

    def __init__(self, space: Space, *, name: str = "field") -> None:
        self._space, self._name, self._native = space, name, _native.Field(name, space._native)

    def set(self, u: VectorLike) -> None:
        """Copy `u` into the field."""
        with Call(self._space.device, self._space.dtype) as call:
            self._native.set(call.read("u", u, self._space.dofs))

    def __repr__(self) -> str:
        return f"<Field {self._name!r} of {self._space}>"


class Point:
    """The place at which a traced function is evaluated, with `x`, `y` and `z`. A plane mesh has a constant z."""

    x: Expr
    y: Expr
    z: Expr

    def __init__(self) -> None:
        self._trace = _native.Trace()
        self.x, self.y, self.z = from_rows(self._trace.position())

    def field(self, field: Field) -> Sample:
        """Read a field of any space on the same mesh."""
        return Sample(self, instance("field", field, Field)._space, field._native)

    def normal(self, space: Space) -> Tensor:
        """Read the outward unit normal of the mesh of `space`, which exists only on a boundary."""
        return from_rows(self._trace.normal(space._native))

    def scalar(self, coefficient: CoefficientLike) -> Expr:
        """Read a scalar coefficient, which may be given by region or point by point."""
        entries = self.tensor(coefficient)
        if entries.size != 1:
            raise ValueError(f"the coefficient has shape {entries.shape}, not that of a scalar; use `tensor`")
        return cast(Expr, entries.item())

    def tensor(self, coefficient: CoefficientLike) -> Tensor:
        """Read a vector or matrix coefficient, which must have one shape in all regions."""
        return from_rows(self._trace.coefficient(to_coefficient(coefficient)))

    def __repr__(self) -> str:
        return "<Point>"


class Sample:
    """A function at a `Point`: the unknown of a custom term, or a `Field`. All is in physical coordinates.

    Reading what the space does not have is a ValueError from whatever is then built with the formula.
    """

    def __init__(self, _point: Point, _space: Space, _field: _native.Field | None, _number: int = 0, /) -> None:
        self._trace, self._space, self._field, self._number = _point._trace, _space, _field, _number

    def value(self) -> Expr:
        """Return the value of a function with one component."""
        return cast(Expr, self._tensor("value")[0])

    def vector(self) -> Tensor:
        """Return the value of a function with any number of components."""
        return self._tensor("vector")

    def gradient(self) -> Tensor:
        """Return the gradient in h1 or l2: a vector, or for several components a matrix with a row for each."""
        return self._tensor("gradient")

    def curl(self) -> Tensor:
        """Return the curl in hcurl, or in h1 or l2 with a component for each dimension. In 2D it has one entry."""
        return self._tensor("curl")

    def divergence(self) -> Expr:
        """Return the divergence in hdiv, or in h1 or l2 with a component for each dimension."""
        return cast(Expr, self._tensor("divergence")[0])

    def _no_number(self, *_: object) -> NoReturn:
        raise TypeError("a Sample is no number; read it with `value()`, `vector()` or `gradient()`")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _no_number
    __pow__ = __neg__ = _no_number

    def _tensor(self, quantity: str) -> Tensor:
        return from_rows(self._trace.sample(self._space._native, self._field, self._number, quantity))

    def __repr__(self) -> str:
        return f"<Sample of {self._space}>"
