"""Functions of position, and what their formulas can read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from . import _native
from ._arrays import Call, Operand, is_foreign
from ._checks import instance, unmasked
from ._expr import Expr, Tape, Tensor, objects, reading, readings

if TYPE_CHECKING:
    from ._space import Space

Function: TypeAlias = (
    "float | np.number[Any] | str | Expr | Sequence[Any] | np.ndarray[Any, Any] | Callable[[Point], Any]"
    " | Mapping[Any, Any] | Field | Coefficient"
)


class Coefficient:
    """A scalar, vector or matrix function of position. Whatever takes one also takes any `value` that makes one:

    - a number, a `Parameter`, or a vector or matrix of those. As the coefficient of a term, a vector stands for a
      diagonal matrix. In Dirichlet data, None leaves a component free.
    - text, such as "sin(pi*x)", "1, 0, y" or "2, x; -x, 1".
    - a function of a `Point`, which is called once and traced: `lambda p: numpy.sin(p.x)`.
    - a dict by the name or number of a region, or for boundary data of a boundary. The key `...` covers the rest, which
      is otherwise zero. The value None keeps a group out of the rest.
    - a `Field`.
    """

    def __init__(self, value: Function) -> None:
        self._native = native(value)

    @staticmethod
    def parse(text: str, *, constants: Mapping[str, float] | None = None) -> Coefficient:
        """Parse text with named `constants` beside x, y, z and pi. Raises ValueError, pointing at the place."""
        return Coefficient._of(_native.Coefficient.parse(text, list((constants or {}).items())))

    @staticmethod
    def from_points(space: Space, values: Operand) -> Coefficient:
        """Copy a value for each quadrature point of `space`, in the order of `Space.coordinates`.

        The shape is (cells, points), (cells, entries, points) or (cells, rows, columns, points).
        """
        array: Any = values if is_foreign(values) else np.asarray(unmasked("values", values))
        shape, ends = tuple(array.shape), (space.mesh.cells, space.points_per_cell)
        if not 2 <= len(shape) <= 4 or (shape[0], shape[-1]) != ends or 0 in shape:
            raise ValueError(f"values has shape {shape}; give ({ends[0]}, ..., {ends[1]}), by cell, entry and point")
        rows, columns = (1, 1, *shape[1:-1])[-2:]
        with Call(space.device, space.dtype) as call:
            return Coefficient._of(
                _native.Coefficient.from_points(space._native, call.read("values", array.reshape(-1)), rows, columns)
            )

    @staticmethod
    def _of(made: _native.Coefficient) -> Coefficient:
        coefficient = object.__new__(Coefficient)
        coefficient._native = made
        return coefficient

    def __repr__(self) -> str:
        return "<Coefficient {} x {}>".format(*self._native.shape())


def native(value: Any) -> _native.Coefficient:
    """Return the library's form of anything that makes a `Coefficient`."""
    if isinstance(value, Coefficient):
        return value._native
    if isinstance(value, str):
        return _native.Coefficient.parse(value, [])
    if isinstance(value, Mapping):
        pieces = [None if piece is None else native(piece) for piece in value.values()]
        groups = [None if key is ... else str(key) for key in value]
        return _native.Coefficient.piecewise(list(zip(groups, pieces, strict=True)))
    if isinstance(value, Field):
        value = Point().field(value).vector()
    entries, tape = objects(value(Point()) if callable(value) else value), Tape()
    free = [i for i, entry in enumerate(entries) if entry is None] if entries.ndim == 1 else []
    if free:
        entries[free] = 0
    rows = tape.record(entries)
    return _native.Coefficient.trace(tape.steps, rows, free)


class Field:
    """A function of `space`, such as a temperature, that formulas read through `Point.field`. It starts as zero.

    Whatever was built from it takes new values when it is next used, and compiles nothing. Errors call it `name`.
    """

    def __init__(self, space: Space, *, name: str = "field") -> None:
        self._space, self._name, self._native = space, name, _native.Field(name, space._native)

    def set(self, u: Operand) -> None:
        """Copy `u` into the field."""
        with Call(self._space.device, self._space.dtype) as call:
            self._native.set(call.read("u", u, self._space.dofs))

    def __repr__(self) -> str:
        return f"<Field {self._name!r} of {self._space}>"


class Point:
    """The place at which a traced function is evaluated, with `x`, `y` and `z`. A plane mesh has a constant z."""

    def __init__(self) -> None:
        self.x: Expr = reading("position", None, 0)
        self.y: Expr = reading("position", None, 1)
        self.z: Expr = reading("position", None, 2)

    def field(self, field: Field) -> Sample:
        """Read a field of any space on the same mesh. Robin and Neumann data can read only the value of an h1 field."""
        return Sample(instance("field", field, Field)._space, field._native)

    def scalar(self, coefficient: Function) -> Expr:
        """Read a scalar coefficient, which may be given by region or point by point."""
        entries = self.tensor(coefficient)
        if entries.size != 1:
            raise ValueError(f"the coefficient has shape {entries.shape}, not that of a scalar; use `tensor`")
        return cast(Expr, entries.item())

    def tensor(self, coefficient: Function) -> Tensor:
        """Read a vector or matrix coefficient, which must have one shape in all regions."""
        made = native(coefficient)
        return readings("coefficient", made, made.shape())

    def __repr__(self) -> str:
        return "<Point>"


class Sample:
    """A function at a `Point`: the unknown of a custom term, or a `Field`. All is in physical coordinates.

    Reading what the space does not have is a ValueError from whatever is then built with the formula.
    """

    def __init__(self, _space: Space, _field: _native.Field | None, /) -> None:
        self._space, self._field = _space, _field

    def value(self) -> Expr:
        """Return the value of a function with one component."""
        return reading("value", self._field, 0, 0)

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
        return reading("divergence", self._field, 0, 0)

    def _tensor(self, quantity: str) -> Tensor:
        return readings(quantity, self._field, self._space._native.shape(quantity))

    def __repr__(self) -> str:
        return f"<Sample of {self._space}>"
