"""Finite element spaces, and the functions in them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import Array, Call, VectorLike, to_numpy
from ._checks import count, instance, precision
from ._coefficient import CoefficientLike, to_coefficient
from ._device import Device, or_default
from ._mesh import Mesh
from ._notices import warn_of


class Space:
    """The functions of one family and order on a mesh, with their unknowns numbered on a device.

    The families are continuous ("h1"), discontinuous ("l2"), Nédélec ("hcurl") and Raviart-Thomas ("hdiv"). The lowest
    order is 1, and for l2 0. `components` takes that many copies of h1 or l2; those of one node are next to each other
    in a vector. Operators and loads use `points` points of the `quadrature` along each direction, by default
    order + 2, or order + 1 on straight triangles and tetrahedra. `dtype` is float64 or float32. Spaces with no `device`
    share one `Device()`. Above order 10, or with "lobatto", triangles, tetrahedra and prisms are split, with a notice.

    `vectors` gives the first component of each vector in space, which turns across a pair of faces that is periodic by
    a rotation. By default, as many components as the mesh has coordinates are one vector, and any other number are
    scalars.
    """

    def __init__(
        self,
        mesh: Mesh,
        family: Literal["h1", "l2", "hcurl", "hdiv"],
        order: int,
        *,
        components: int = 1,
        vectors: Sequence[int] | None = None,
        quadrature: Literal["gauss", "lobatto"] = "gauss",
        points: int | None = None,
        dtype: DTypeLike = np.float64,
        device: Device | None = None,
    ) -> None:
        self._mesh, self._device, self._dtype = instance("mesh", mesh, Mesh), or_default(device), precision(dtype)
        self._element = instance("family", family, str), count("order", order), count("components", components)
        rule = instance("quadrature", quadrature, str), None if points is None else count("points", points)
        element = *self._element, None if vectors is None else [count("each of vectors", first) for first in vectors]
        self._native = _native.Space(self._device._native, mesh._native, element, rule, self._dtype.itemsize == 4)
        if notices := self._native.mesh().notices()[len(mesh.notices) :]:
            self._mesh = Mesh._wrap(self._native.mesh())
            warn_of(notices)

    @property
    def mesh(self) -> Mesh:
        """The mesh, which is the split one if the space needed that."""
        return self._mesh

    @property
    def device(self) -> Device:
        """The device."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the numbers in vectors and kernels."""
        return self._dtype

    @property
    def family(self) -> str:
        """The family."""
        return self._element[0]

    @property
    def order(self) -> int:
        """The order."""
        return self._element[1]

    @property
    def dofs(self) -> int:
        """The number of unknowns."""
        return self._native.sizes()[0]

    @property
    def components(self) -> int:
        """The number of entries in a function's value: the copies of h1 or l2, or the dimension."""
        return self._native.sizes()[1]

    @property
    def points_per_cell(self) -> int:
        """The number of quadrature points in a cell. Among several shapes, those with fewer are padded with zeros."""
        return self._native.sizes()[2]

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

    def dirichlet(self, g: CoefficientLike, /) -> Dirichlet:
        """Interpolate `g` on the boundary: all of it for h1, its tangential part for hcurl, its normal part for hdiv.

        A dict is by boundary, and leaves the others open. Where boundaries meet, the one given first wins. A solver
        keeps a value with no name off the boundaries that its Robin terms name; `{...: 0, "top": None}` keeps it off
        one with a Neumann load.
        """
        return Dirichlet(self, _native.Dirichlet(self._native, to_coefficient(g)))

    def l2_error(self, u: VectorLike, exact: CoefficientLike) -> float:
        """Return the L2 norm of `u` - `exact`."""
        with Call(self._device, self._dtype) as call:
            return self._native.l2_error(call.read("u", u, self.dofs), to_coefficient(exact))

    def l2_norm(self, u: VectorLike) -> float:
        """Return the L2 norm of `u`."""
        return self.l2_error(u, 0.0)

    def coordinates(self) -> Array:
        """Return the quadrature points, in shape (cells, space dimension, points), with x fastest among the points."""
        return self._array(self._native.at_points("coordinates")).reshape(self._mesh.cells, -1, self.points_per_cell)

    def weights(self) -> Array:
        """Return w |J| at those points, in shape (cells, points), so that a weighted sum is an integral."""
        return self._array(self._native.at_points("weights")).reshape(self._mesh.cells, -1)

    def _array(self, vector: _native.Vector) -> Array:
        return to_numpy(vector, self._device, self._dtype)

    def __repr__(self) -> str:
        return (
            f"<Space {self.family} of order {self.order}, {self.dofs} {self._dtype} unknowns on {self._device.backend}>"
        )


class Dirichlet:
    """The unknowns that a Dirichlet condition fixes, with their values. `Space.dirichlet` makes one."""

    def __init__(self, _space: Space, _handle: _native.Dirichlet, /) -> None:
        self._space, self._native = _space, _handle

    def dofs(self) -> NDArray[np.intp]:
        """Return the unknowns that are fixed, in ascending order."""
        return np.array(self._native.dofs(), np.intp)

    def values(self) -> Array:
        """Return the function with the given values there, and zero elsewhere, for the parameters as they are now."""
        return self._space._array(self._native.values())

    def __repr__(self) -> str:
        return f"<Dirichlet on {len(self.dofs())} of {self._space.dofs} unknowns>"


def write_vtu(path: str | os.PathLike[str], fields: Mapping[str, tuple[Space, VectorLike]]) -> None:
    """Write functions on one mesh for ParaView, whole or not at all: `write_vtu("u.vtu", {"u": (space, u)})`."""
    if not fields:
        raise ValueError("a VTU file needs a field; add one")
    first = instance("the first of each pair", next(iter(fields.values()))[0], Space)
    with Call(first.device, first.dtype) as call:
        vectors = [(name, space._native, call.read(name, u, space.dofs)) for name, (space, u) in fields.items()]
        _native.write_vtu(path, vectors)
