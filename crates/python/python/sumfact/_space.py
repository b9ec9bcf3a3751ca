"""Finite element spaces, and the functions in them."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._arrays import Array, Call, VectorLike, to_numpy
from ._checks import converted, count, instance, precision, real_dtype
from ._coefficient import (
    Coefficient,
    CoefficientLike,
    Field,
    Formula,
    explaining_names,
    shape_of,
    to_coefficient,
    to_formula,
)
from ._device import Device, or_default
from ._mesh import Mesh
from ._notices import warn_of

if TYPE_CHECKING:
    from ._term import Term

Fields: TypeAlias = "Mapping[str, tuple[Space, VectorLike] | tuple[Space, VectorLike, Formula]]"
Pin: TypeAlias = "tuple[CoefficientLike, ArrayLike]"


@dataclasses.dataclass(frozen=True)
class Extreme:
    """A least or greatest value, and the coordinates of a point that has it."""

    value: float
    point: tuple[float, ...]


class Space:
    """The functions of one family and order on a mesh, with their unknowns numbered on a device.

    The families are continuous ("h1"), discontinuous ("l2"), Nédélec ("hcurl") and Raviart-Thomas ("hdiv"). The lowest
    order is 1, and for l2 0. `components` takes that many copies of h1 or l2; those of one node are next to each other
    in a vector. Operators and loads use `points` points of the `quadrature` along each direction, by default
    order + 2, or order + 1 on straight triangles and tetrahedra. `dtype` is float64 or float32, or for a complex
    problem complex128 or complex64. Spaces with no `device` share one `Device()`. Above order 10, or with "lobatto",
    triangles, tetrahedra and prisms are split, with a notice.

    `vectors` gives the first component of each vector in space, which turns across a pair of faces that is periodic by
    a rotation. By default, as many components as the mesh has coordinates are one vector, and any other number are
    scalars.

    `slip` names boundaries along which the vector slides, with u·n = 0. One unknown of each node there stays zero, and
    its component follows from the others; `probe` and all else that reads the function see the whole vector.

    The methods for results take a formula `f` in the function `u`: text such as "dot(grad(u), n)", a function of the
    `Point` and the unknown's `Sample`, or a `Coefficient`. A `group` is a region or a boundary; a number that both have
    is written as "region:1" or "boundary:1".
    """

    def __init__(
        self,
        mesh: Mesh,
        family: Literal["h1", "l2", "hcurl", "hdiv"],
        order: int,
        *,
        components: int = 1,
        vectors: Sequence[int] | None = None,
        slip: Sequence[str | int] = (),
        quadrature: Literal["gauss", "lobatto"] = "gauss",
        points: int | None = None,
        dtype: DTypeLike = np.float64,
        device: Device | None = None,
    ) -> None:
        self._mesh, self._device, self._dtype = instance("mesh", mesh, Mesh), or_default(device), np.dtype(dtype)
        is_f32 = precision(real_dtype(dtype)).itemsize == 4
        self._element = instance("family", family, str), count("order", order), count("components", components)
        rule = instance("quadrature", quadrature, str), None if points is None else count("points", points)
        firsts = None if vectors is None else [count("each of vectors", first) for first in vectors]
        element = *self._element, firsts, [slip] if isinstance(slip, str) else [str(wall) for wall in slip]
        self._native = _native.Space(self._device._native, mesh._native, element, rule, is_f32)
        if self._dtype.kind == "c":
            self._native = self._native.complex()
        self._fields: tuple[Space, ...] = ()
        if notices := self._native.mesh().notices()[len(mesh.notices) :]:
            self._mesh = Mesh._wrap(self._native.mesh())
            warn_of(notices)

    @staticmethod
    def mixed(fields: Iterable[Space], /) -> Space:
        """Make the space of several coupled real fields on one mesh, such as a velocity and a pressure.

        Its vectors hold one field after the other. `split` and `join` lead to each one's own space, which interpolates,
        and gives its results. Its terms come from `Term.coupled`, or name their field with `Term.field`.
        """
        spaces = tuple(instance("each of fields", field, Space) for field in fields)
        native = _native.Space.mixed([field._native for field in spaces])
        space = copy.copy(spaces[0])
        space._native, space._fields = native, spaces
        return space

    @property
    def fields(self) -> tuple[Space, ...]:
        """The space of each field of a mixed space. Any other is its own."""
        return self._fields or (self,)

    def split(self, u: VectorLike, /) -> list[Any]:
        """Return a copy of each field of a function in a mixed space."""
        with Call(self._device, self._dtype) as call:
            return [call.returned(field) for field in self._mixed().split(call.read("u", u, self.dofs))]

    def join(self, fields: Iterable[VectorLike], /) -> Any:
        """Return the function, or the load, of a mixed space that has these fields."""
        with Call(self._device, self._dtype) as call:
            return call.returned(self._mixed().join([call.read(f"field {k}", field) for k, field in enumerate(fields)]))

    def join_dirichlet(self, fields: Iterable[Dirichlet | None], /) -> Dirichlet:
        """Make the condition of a mixed space from that of each field, or None for a field that has none."""
        given = [None if field is None else instance("each of fields", field, Dirichlet)._native for field in fields]
        return Dirichlet(self, self._mixed().join_dirichlet(given))

    def _mixed(self) -> _native.Space:
        if not self._fields:
            raise ValueError("only a mixed space has fields to split or join; make one with `Space.mixed`")
        return self._native

    @property
    def mesh(self) -> Mesh:
        """The mesh, which is the split one if the space needed that."""
        return self._mesh

    @property
    def device(self) -> Device:
        """The device that holds the vectors and runs the kernels."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the numbers in vectors and kernels."""
        return self._dtype

    @property
    def family(self) -> str:
        """One of "h1", "l2", "hcurl" and "hdiv"."""
        return self._element[0]

    @property
    def order(self) -> int:
        """The polynomial order."""
        return self._element[1]

    @property
    def dofs(self) -> int:
        """The number of unknowns."""
        return self._native.sizes()[0] // (2 if self._dtype.kind == "c" else 1)

    @property
    def components(self) -> int:
        """The number of entries in a function's value: the copies of h1 or l2, or the dimension."""
        return self._native.sizes()[1]

    @property
    def points_per_cell(self) -> int:
        """The number of quadrature points in a cell. Among several shapes, those with fewer are padded with zeros."""
        return self._native.points_per_cell()

    def zeros(self) -> Array:
        """Return the zero function."""
        return np.zeros(self.dofs, self._dtype)

    def interpolate(self, function: CoefficientLike, /) -> Array:
        """Return the interpolant: the values at the nodes, or for hcurl and hdiv the tangential or normal parts."""
        return self._array(self._native.discretize("interpolate", to_coefficient(function)))

    def source(self, f: CoefficientLike, /) -> Array:
        """Return the load ∫ f·v for every basis function v."""
        return self._array(self._native.discretize("source", to_coefficient(f)))

    def neumann(self, g: CoefficientLike, /) -> Array:
        """Return the load ∫ g·v over the boundary, or for hdiv ∫ g v·n. A dict is by boundary."""
        return self._array(self._native.discretize("neumann", to_coefficient(g)))

    def load(self, terms: Term | Iterable[Term], /) -> Array:
        """Return the right-hand side of a load, such as `Term.pressure`, or of a list of them. None may read `u`."""
        from ._term import to_terms

        loads = to_terms(terms if isinstance(terms, Iterable) else [terms])
        return sum((self._array(self._native.load(load)) for load in loads), self.zeros())

    def point_load(self, force: CoefficientLike, point: ArrayLike) -> Array:
        """Return the load F·v at a point, which may lie inside a cell."""
        return self._array(self._native.point_load(to_coefficient(force), _coordinates(point)))

    def dirichlet(
        self,
        g: CoefficientLike | None = None,
        /,
        *,
        pins: Sequence[Pin] | Mapping[str, Pin] = (),
        dofs: ArrayLike | None = None,
        values: ArrayLike = 0.0,
    ) -> Dirichlet:
        """Interpolate `g` on the boundary: all of it for h1, its tangential part for hcurl, its normal part for hdiv.

        A dict is by boundary or by group of points or edges, and leaves the others open. Where they meet, the one given
        first wins. A solver keeps a value with no name off the boundaries that its Robin terms name;
        `{...: 0, "top": None}` keeps it off one with a Neumann load.

        Each of `pins` is a value and the point of a vertex; a dict names them for `reaction`. The unknowns `dofs` are
        fixed at `values`.
        """
        if g is None and dofs is None and not pins:
            raise TypeError("a Dirichlet condition needs data, pins or dofs")
        named = pins.items() if isinstance(pins, Mapping) else [(None, pin) for pin in pins]
        points = [(name, to_coefficient(value), _coordinates(point)) for name, (value, point) in named]
        listed = None
        if dofs is not None:
            numbers, field, whole = converted("dofs", dofs, np.uintp).ravel(), Field(self), self.zeros()
            if numbers.size and numbers.max() >= self.dofs:
                raise ValueError(f"dofs holds {numbers.max()}, which is beyond the {self.dofs} unknowns; count from 0")
            whole[numbers] = converted("values", values, self._dtype)
            field.set(whole)
            listed = to_coefficient(field), numbers
        return Dirichlet(
            self, _native.Dirichlet(self._native, None if g is None else to_coefficient(g), points, listed)
        )

    def parse(self, text: str, /, **names: CoefficientLike) -> Coefficient:
        """Parse text that may read the unknown `u`, the normal `n` and further `names`, whose dicts are by region."""
        values = [(name, to_coefficient(value)) for name, value in names.items() if not isinstance(value, Field)]
        fields = [(name, value._native) for name, value in names.items() if isinstance(value, Field)]
        with explaining_names():
            return Coefficient._wrap(self._native.parse(text, values, fields))

    def probe(self, u: VectorLike, f: Formula, points: ArrayLike) -> Any:
        """Return `f` at a point, or at an array of points whose last axis has the coordinates.

        Where cells meet, it is their mean. A point outside the mesh is a ValueError that gives the distance.
        """
        at, formula = np.atleast_1d(converted("points", points, np.float64)), to_formula(self, f)
        if at.shape[-1] != self._mesh.space_dimension:
            raise ValueError(
                f"points has shape {at.shape}; give {self._mesh.space_dimension} coordinates in its last axis"
            )
        with Call(self._device, self._dtype) as call:
            values = _native.probes(self._native, call.read("u", u, self.dofs), formula, at.ravel())
        return _shaped(np.frombuffer(values), at.shape[:-1], shape_of(formula), formula.is_complex())

    def integral(self, u: VectorLike, f: Formula, group: str | int | None = None) -> Any:
        """Return the integral of `f` over all cells, or over a group."""
        formula = to_formula(self, f)
        with Call(self._device, self._dtype) as call:
            values = _native.integral(self._native, call.read("u", u, self.dofs), formula, _label(group))
        return _shaped(values, (), shape_of(formula), formula.is_complex())

    def maximum(self, u: VectorLike, f: Formula, group: str | int | None = None) -> Extreme:
        """Find the greatest value of a scalar `f` in all cells, or in a group, also between the nodes."""
        return self._extreme(u, f, group, is_greatest=True)

    def minimum(self, u: VectorLike, f: Formula, group: str | int | None = None) -> Extreme:
        """Find the least value of a scalar `f` in all cells, or in a group, also between the nodes."""
        return self._extreme(u, f, group, is_greatest=False)

    def _extreme(self, u: VectorLike, f: Formula, group: str | int | None, *, is_greatest: bool) -> Extreme:
        with Call(self._device, self._dtype) as call:
            vector, formula = call.read("u", u, self.dofs), to_formula(self, f)
            value, point = _native.extreme(self._native, vector, formula, _label(group), is_greatest)
        return Extreme(value, tuple(point))

    def reaction(self, residual: VectorLike, support: str | int, dirichlet: Dirichlet | None = None) -> Any:
        """Return the force or the heat that a support supplies, from the `residual` A u - b.

        The support is a sliding wall, or a boundary, a group of points or edges, or a pin that `dirichlet` fixes.
        For those, pass the `dirichlet` that the solver had.
        """
        fixed = to_dirichlet(dirichlet)
        with Call(self._device, self._dtype) as call:
            values = _native.reaction(self._native, call.read("residual", residual, self.dofs), fixed, str(support))
        return _shaped(values, (), (self.components,), self._dtype.kind == "c")

    def transfer(self, source: Space, u: VectorLike, f: Formula = "u") -> Array:
        """Interpolate `f`, a formula in the function `u` of the space `source` on another mesh.

        A node that is outside that mesh by less than a quarter of a cell takes the value at the nearest point.
        """
        formula = to_formula(instance("source", source, Space), f)
        with Call(source.device, source.dtype) as call:
            return self._array(_native.transfer(self._native, source._native, call.read("u", u, source.dofs), formula))

    def l2_error(self, u: VectorLike, exact: CoefficientLike) -> float:
        """Return the L2 norm of `u` - `exact`, where `exact` is anything that makes a `Coefficient`."""
        with Call(self._device, self._dtype) as call:
            return self._native.l2_error(call.read("u", u, self.dofs), to_coefficient(exact))

    def l2_norm(self, u: VectorLike) -> float:
        """Return the L2 norm of `u`."""
        return self.l2_error(u, 0.0)

    def coordinates(self) -> Array:
        """Return the quadrature points, in shape (cells, space dimension, points), with x fastest among the points."""
        return self._at_points("coordinates").reshape(self._mesh.cells, -1, self.points_per_cell)

    def weights(self) -> Array:
        """Return w |J| at those points, in shape (cells, points), so that a weighted sum is an integral."""
        return self._at_points("weights").reshape(self._mesh.cells, -1)

    def _at_points(self, what: str) -> Array:
        return to_numpy(self._native.at_points(what), self._device, real_dtype(self._dtype))

    def _array(self, vector: _native.Vector) -> Array:
        return to_numpy(vector, self._device, self._dtype)

    def __repr__(self) -> str:
        elements = " x ".join(f"{field.family} of order {field.order}" for field in self.fields)
        return f"<Space {elements}, {self.dofs} {self._dtype} unknowns on {self._device.backend}>"


def _coordinates(point: ArrayLike) -> list[float]:
    return [float(x) for x in converted("the point", point, np.float64).ravel()]


def _label(group: str | int | None) -> str | None:
    return None if group is None else str(group)


def _shaped(values: ArrayLike, points: tuple[int, ...], entries: tuple[int, ...], is_complex: bool) -> Any:
    """Return an array with axes for the points and then for a vector or a matrix, or one number."""
    array = (
        np.array(values)
        .view(complex if is_complex else float)
        .reshape([*points, *(length for length in entries if length > 1)])
    )
    return array if array.ndim else array.item()


class Dirichlet:
    """The unknowns that a Dirichlet condition fixes, with their values. `Space.dirichlet` makes one."""

    def __init__(self, _space: Space, _handle: _native.Dirichlet, /) -> None:
        self._space, self._native = _space, _handle

    def dofs(self) -> NDArray[np.intp]:
        """Return the unknowns that are fixed, in ascending order."""
        dofs = np.array(self._native.dofs(), np.intp)
        return dofs[::2] // 2 if self._space.dtype.kind == "c" else dofs

    def values(self) -> Array:
        """Return the function with the given values there, and zero elsewhere, for the parameters as they are now."""
        return self._space._array(self._native.values())

    def __repr__(self) -> str:
        return f"<Dirichlet on {len(self.dofs())} of {self._space.dofs} unknowns>"


def to_dirichlet(dirichlet: Dirichlet | None) -> _native.Dirichlet | None:
    """Return the library's form of a condition, if there is one."""
    return None if dirichlet is None else instance("dirichlet", dirichlet, Dirichlet)._native


def write_vtu(path: str | os.PathLike[str], fields: Fields) -> None:
    """Write functions on one mesh for ParaView, whole or not at all: `write_vtu("u.vtu", {"u": (space, u)})`.

    A third entry is a formula in the function, as in `{"slope": (space, u, "grad(u)")}`. What is complex is
    written as `NAME_real`, `NAME_imag` and `NAME_abs`.
    """
    with lend_fields(fields) as listed:
        _native.write_vtu(path, listed)


@contextlib.contextmanager
def lend_fields(fields: Fields) -> Iterator[list[tuple[str, _native.Space, _native.Vector, _native.Coefficient]]]:
    """Give the fields of a file to the library for one call."""
    if not fields:
        raise ValueError("a VTU file needs a field; add one")
    first = instance("the first of each pair", next(iter(fields.values()))[0], Space)
    with contextlib.ExitStack() as calls:
        listed = []
        for name, field in fields.items():
            space, formula = field[0], to_formula(field[0], field[2] if len(field) == 3 else "u")
            call = calls.enter_context(Call(first.device, space.dtype))
            listed.append((name, space._native, call.read(name, field[1], space.dofs), formula))
        yield listed
