"""Writes this folder's `periodic-*`, `prisms-*`, `slab-*` and `sheared-*`. Needs the PyPI packages gmsh and mfem."""

from collections.abc import Callable
from pathlib import Path

import gmsh  # type: ignore
import mfem.ser as mfem  # type: ignore

geo, mesh = gmsh.model.geo, gmsh.model.mesh


def rectangle(size: float, cuts: tuple[float, ...] = (0, 1)) -> list[tuple[int, int]]:
    """The unit square, as one surface between each two cuts along x."""
    low, high = ([geo.addPoint(x, y, 0, size) for x in cuts] for y in (0, 1))
    upright = [geo.addLine(a, b) for a, b in zip(low, high, strict=True)]
    loops = [
        [geo.addLine(low[i], low[i + 1]), upright[i + 1], -geo.addLine(high[i], high[i + 1]), -upright[i]]
        for i in range(len(cuts) - 1)
    ]
    return [(2, geo.addPlaneSurface([geo.addCurveLoop(loop)])) for loop in loops]


def side(axis: int, level: int) -> list[int]:
    """The entities on one side of the unit square or cube."""
    low, high = [-0.01] * 3, [1.01] * 3
    low[axis], high[axis] = level - 0.01, level + 0.01
    return [tag for _, tag in gmsh.model.getEntitiesInBoundingBox(*low, *high, gmsh.model.getDimension() - 1)]


def finish(regions: dict[str, list[int]], periodic: tuple[int, ...] = ()) -> None:
    """Names the regions and the sides, pairs the sides across the periodic axes, and meshes."""
    geo.synchronize()
    dimension = gmsh.model.getDimension()
    for number, (name, entities) in enumerate(regions.items(), 1):
        gmsh.model.addPhysicalGroup(dimension, entities, number, name)
    for axis in range(dimension):
        if axis in periodic:
            shift = [float(i == j or (i, j) == (axis, 3)) for i in range(4) for j in range(4)]
            mesh.setPeriodic(dimension - 1, side(axis, 1), side(axis, 0), shift)
            continue
        for level, end in enumerate(("min", "max")):
            gmsh.model.addPhysicalGroup(dimension - 1, side(axis, level), 1 + 2 * axis + level, "xyz"[axis] + end)
    mesh.generate(dimension)


def periodic_square() -> None:
    """Unstructured quadrilaterals, periodic in x."""
    geo.mesh.setRecombine(*rectangle(0.25)[0])
    finish({"square": [1]}, (0,))


def periodic_cube() -> None:
    """Three hexahedra along each axis, periodic in x and y."""
    line = geo.extrude([(0, geo.addPoint(0, 0, 0))], 1, 0, 0, [3])[1]
    square = geo.extrude([line], 0, 1, 0, [3], recombine=True)[1]
    geo.extrude([square], 0, 0, 1, [3], recombine=True)
    finish({"cube": [1]}, (0, 1))


def periodic_tetrahedra() -> None:
    """Unstructured tetrahedra, periodic along every axis."""
    geo.extrude(rectangle(0.25), 0, 0, 1)
    finish({"cube": [1]}, (0, 1, 2))


def layers() -> None:
    """Prisms below z = 1/2 and tetrahedra above."""
    top = geo.extrude(rectangle(2), 0, 0, 0.5, [1], recombine=True)[0]
    geo.extrude([top], 0, 0, 0.5)
    finish({"prisms": [1], "tetrahedra": [2]})


def slab() -> None:
    """A hexahedron beside two prisms, all of them affine. Each is also in the group `all`."""
    halves = rectangle(2, (0, 0.5, 1))
    geo.synchronize()
    for _, curve in gmsh.model.getEntities(1):
        geo.mesh.setTransfiniteCurve(curve, 2)
    for _, surface in halves:
        geo.mesh.setTransfiniteSurface(surface)
    geo.mesh.setRecombine(*halves[0])
    geo.extrude(halves, 0, 0, 1, [1], recombine=True)
    finish({"hexahedra": [1], "prisms": [2], "all": [1, 2]})


def sheared(build: Callable[[], None], order: int, degree: int) -> Callable[[], None]:
    """Raises the order, and adds ((y + 2z) / 3)^degree to x, which keeps the volume."""

    def shear() -> None:
        build()
        mesh.setOrder(order)
        for tag in mesh.getNodes()[0]:
            x, y, z = mesh.getNode(tag)[0]
            mesh.setNode(tag, [x + ((y + 2 * z) / 3) ** degree, y, z], [])

    return shear


def partitioned() -> None:
    layers()
    mesh.partition(3)


def write(path: Path, build: Callable[[], None], **options: float) -> None:
    gmsh.initialize(readConfigFiles=False)
    gmsh.option.setNumber("General.Terminal", 0)
    for name, value in {"MeshSizeMin": 0.25, **options}.items():
        gmsh.option.setNumber("Mesh." + name, value)
    build()
    gmsh.write(str(path))
    gmsh.finalize()


def write_mfem(path: Path, shape: int, collection: str, degree: int, ordering: int) -> None:
    """Has MFEM write a sheared unit cube of two boxes, with its nodes in the given collection."""

    class Shear(mfem.VectorPyCoefficient):  # type: ignore[misc]
        def EvalValue(self, at: list[float]) -> list[float]:
            x, y, z = at
            return [x + ((y + 2 * z) / 3) ** degree, y, z]

    cube = mfem.Mesh.MakeCartesian3D(2, 1, 1, shape)
    cube.Finalize(True)
    elements = mfem.FiniteElementCollection.New(collection)
    space = mfem.FiniteElementSpace(cube, elements, 3, ordering)
    nodes = mfem.GridFunction(space)
    nodes.ProjectCoefficient(Shear(3))
    cube.NewNodes(nodes, False)
    cube.Print(str(path), 15)


if __name__ == "__main__":
    here = Path(__file__).parent
    write(here / "periodic-square.msh", periodic_square, RecombinationAlgorithm=3)
    write(here / "periodic-square-v22.msh", periodic_square, RecombinationAlgorithm=3, MshFileVersion=2.2, SaveAll=1)
    write(here / "periodic-tetrahedra.msh", periodic_tetrahedra)
    write(here / "periodic-cube.msh", periodic_cube)
    write(here / "periodic-cube-binary.msh", periodic_cube, Binary=1)
    write(here / "periodic-cube-v22-binary.msh", periodic_cube, Binary=1, MshFileVersion=2.2, SaveAll=1)
    write(here / "prisms-tetrahedra.msh", layers)
    write(here / "prisms-tetrahedra-partitioned.msh", partitioned)
    write(here / "prisms-tetrahedra-o5.msh", sheared(layers, 5, 5), Binary=1, MshFileVersion=2.2)
    write(here / "slab-o5-v22.msh", sheared(slab, 5, 5), MshFileVersion=2.2)
    write(here / "slab-o3-serendipity.msh", sheared(slab, 3, 2), SecondOrderIncomplete=1)
    write_mfem(here / "sheared-tetrahedra-p4.mesh", mfem.Element.TETRAHEDRON, "H1_3D_P4", 4, 0)
    write_mfem(here / "sheared-tetrahedra-bernstein.mesh", mfem.Element.TETRAHEDRON, "H1Pos_3D_P3", 1, 1)
    write_mfem(here / "sheared-prisms-p4.mesh", mfem.Element.WEDGE, "H1@U_3D_P4", 4, 1)
    write_mfem(here / "sheared-prisms-gauss.mesh", mfem.Element.WEDGE, "L2_3D_P2", 2, 0)
    write_mfem(here / "sheared-hexahedra-cubic.mesh", mfem.Element.HEXAHEDRON, "Cubic", 3, 0)
