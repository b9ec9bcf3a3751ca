"""Meshes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _elements, _native, _shapes
from ._checks import converted, count
from ._notices import warn_of

Bodies: TypeAlias = Literal["refuse", "fuse", "apart"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Group:
    """A group of cells, faces, edges or points: its number, its name if it has one, and how many members it has."""

    id: int
    name: str | None
    count: int


class Mesh:
    """An unstructured mesh, curved to any order.

    `points` has a row of coordinates for each point. `cells` has a row of points for each cell, counted from 0, whose
    length tells the shape; or it is a dict of such arrays by shape, as in `{"tetrahedron": …, "prism": …}`. Rows of four
    in 3D are tetrahedra if they share triangles, and otherwise a surface of quadrilaterals.

    A segment, quadrilateral or hexahedron lists its points at equal steps with x fastest: a square is (0,0), (1,0), (0,1),
    (1,1). A triangle, tetrahedron, prism or pyramid lists them as VTK and meshio do. `regions` gives each cell a number.
    `faces` has a row of corner points, in any order, for each face, and `boundaries` gives each of those a number. Among
    quadrilateral faces, a triangle repeats a point.

    Cells are reordered for locality; `cell_tags` leads back. A tangled or malformed mesh is a ValueError.

    So are bodies that touch or overlap without sharing points, unless `bodies` is "fuse", which joins them where their
    faces coincide, or "apart", which leaves each its own boundary.
    """

    def __init__(
        self,
        points: ArrayLike,
        cells: ArrayLike | Mapping[str, ArrayLike],
        *,
        geometry_order: int = 1,
        regions: ArrayLike = (),
        region_names: Mapping[int, str] | None = None,
        faces: ArrayLike = (),
        boundaries: ArrayLike = (),
        boundary_names: Mapping[int, str] | None = None,
        bodies: Bodies = "refuse",
    ) -> None:
        coordinates, order = converted("points", points, np.float64), count("geometry_order", geometry_order)
        if coordinates.ndim != 2:
            raise ValueError(f"points has shape {coordinates.shape}; give a row of coordinates for each point")
        dimension, rows = _shapes.blocks(cells, order, coordinates.shape[1])
        sizes = dimension, coordinates.shape[1], order
        by_cell = converted("regions", regions, np.int64).ravel(), list((region_names or {}).items())
        corners, ids = converted("faces", faces, np.uintp), converted("boundaries", boundaries, np.int64)
        by_face = corners.ravel(), ids.ravel(), list((boundary_names or {}).items())
        self._native = _native.Mesh.from_arrays(sizes, coordinates, rows, by_cell, by_face, bodies)
        warn_of(self.notices)

    @staticmethod
    def _wrap(native: _native.Mesh) -> Mesh:
        mesh = object.__new__(Mesh)
        mesh._native = native
        return mesh

    @staticmethod
    def _loaded(native: _native.Mesh) -> Mesh:
        warn_of(native.notices())
        return Mesh._wrap(native)

    @staticmethod
    def read(path: str | os.PathLike[str], *, groups: str | None = None, bodies: Bodies = "refuse") -> Mesh:
        """Read a Gmsh, MFEM, VTK, Abaqus, Exodus II, Medit, Netgen, Nastran or I-DEAS file, whatever its extension.

        `groups` names the cell array of a VTK file that numbers its regions and boundaries. Raises OSError if the file
        cannot be read.
        """
        os.stat(path)
        return Mesh._loaded(_native.Mesh.read(path, bodies, groups))

    @staticmethod
    def unit_box(cells: Sequence[int]) -> Mesh:
        """Make the unit interval, square or cube with this many cells along each axis, and boundaries xmin … zmax."""
        return Mesh._wrap(_native.Mesh.unit_box([count("each of cells", along) for along in cells]))

    @staticmethod
    def from_meshio(mesh: Any, *, groups: str | None = None, bodies: Bodies = "refuse") -> Mesh:
        """Convert a `meshio.Mesh`. Its cells of the highest dimension are the cells, and those one lower are faces.

        Regions and boundaries come from its cell sets, and from the integer cell data named `groups`: by default Gmsh's
        physical groups, if it has them. A cell's tag is its place among all of the mesh's cells. The periodic faces
        of a Gmsh file stay paired.
        """
        return Mesh._loaded(_elements.from_meshio(mesh, groups, bodies))

    @staticmethod
    def from_gmsh(model: Any, *, bodies: Bodies = "refuse") -> Mesh:
        """Convert the mesh of `gmsh.model`, with its physical groups and periodic faces, as its file would be."""
        return Mesh._loaded(_elements.from_model(model, bodies))

    @staticmethod
    def from_gmsh_arrays(nodes: Sequence[Any], elements: Sequence[Any], *, bodies: Bodies = "refuse") -> Mesh:
        """Convert what Gmsh's `getNodes` and `getElements` return. Tags may have gaps, and there are no groups."""
        return Mesh._loaded(_elements.from_arrays(nodes, elements, bodies))

    def write_vtu(self, path: str | os.PathLike[str]) -> None:
        """Write the cells and the faces of the boundaries for ParaView, with an array for each group."""
        self._native.write_vtu(path)

    def refine(self, times: int = 1) -> Mesh:
        """Return the mesh with every edge halved `times` times, following its curves."""
        return Mesh._wrap(self._native.refine(count("times", times)))

    def split(self) -> Mesh:
        """Return the mesh with each cell cut into a quadrilateral or a hexahedron at each corner, unless all are such."""
        return Mesh._wrap(self._native.split())

    @property
    def shapes(self) -> dict[str, int]:
        """The number of cells of each shape."""
        return dict(self._native.shapes())

    def scale(self, factor: float) -> Mesh:
        """Return the mesh with all coordinates multiplied, as by 0.001 for one in millimetres."""
        return Mesh._wrap(self._native.scale(factor))

    def axisymmetric(self) -> Mesh:
        """Return a plane mesh as a body of revolution, with x as the radius. Its integrals are over the full turn."""
        return Mesh._wrap(self._native.axisymmetric())

    @property
    def is_axisymmetric(self) -> bool:
        """Whether the mesh stands for a body of revolution."""
        return self._native.is_axisymmetric()

    @property
    def dimension(self) -> int:
        """The dimension of the cells."""
        return self._native.sizes()[0]

    @property
    def space_dimension(self) -> int:
        """The number of coordinates, which is higher for a curve or a surface."""
        return self._native.sizes()[1]

    @property
    def cells(self) -> int:
        """The number of cells."""
        return self._native.sizes()[2]

    @property
    def geometry_order(self) -> int:
        """The polynomial order of the cells' maps."""
        return self._native.sizes()[3]

    @property
    def regions(self) -> list[Group]:
        """The groups of cells."""
        return self._groups("cells")

    @property
    def boundaries(self) -> list[Group]:
        """The groups of faces."""
        return self._groups("faces")

    @property
    def edge_groups(self) -> list[Group]:
        """The groups of edges of a 3D mesh, which Dirichlet data can name."""
        return self._groups("edges")

    @property
    def point_groups(self) -> list[Group]:
        """The groups of points of a 2D or 3D mesh, which Dirichlet data can name."""
        return self._groups("points")

    def point(self, group: str | int, /) -> tuple[float, ...]:
        """Return the coordinates of the one point in a group of points, as for `Space.probe` or `Space.point_load`."""
        return tuple(self._native.point(str(group)))

    @property
    def notices(self) -> list[str]:
        """What the user should know about how the mesh was read. Each was issued as a `Notice` then."""
        return self._native.notices()

    def measure(self) -> float:
        """Compute the length, area or volume."""
        return self._native.measure()

    def cell_tags(self) -> NDArray[np.int64]:
        """Return what the file or the arrays called each cell, or the cell that it was split from."""
        return np.array(self._native.cell_tags(), np.uint64).astype(np.int64)

    def _groups(self, kind: str) -> list[Group]:
        return [Group(id=number, name=name, count=members) for number, name, members in self._native.groups(kind)]

    def __repr__(self) -> str:
        return f"<Mesh of {self.cells} cells in {self.dimension}D, order {self.geometry_order}>"
