"""Writes this folder's `periodic-*`, `prisms-*`, `pyramids-*`, `slab-*` and `sheared-*`.

Needs the PyPI packages gmsh and mfem.
"""

import math
from collections.abc import Callable
from pathlib import Path

import gmsh  # type: ignore
import mfem.ser as mfem  # type: ignore
import numpy as np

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


def rotation(angle: float, axis: tuple[float, ...] = (0, 0, 1), centre: tuple[float, ...] = (0, 0, 0)) -> list[float]:
    """The rows of the affine map that turns about an axis through a centre."""
    cross = np.cross(np.eye(3), np.divide(axis, np.linalg.norm(axis)))
    turn = np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross
    return [*np.column_stack([turn, centre - turn @ centre]).ravel(), 0, 0, 0, 1]


def sector(turn: list[float], centre: list[float], ray: list[float], inner: float = 0) -> list[int]:
    """A straight-sided sector between a ray and its image. Returns the surface, the two cuts and the outer side."""
    matrix = np.reshape(turn, (4, 4))[:3, :3]

    def ends(radius: float) -> list[int]:
        return [geo.addPoint(*np.add(centre, radius * np.array(side)), 0.5) for side in (ray, matrix @ ray)]

    near, far = ends(inner) if inner else [geo.addPoint(*centre, 0.5)] * 2, ends(1)
    cuts, outer = [geo.addLine(a, b) for a, b in zip(near, far, strict=True)], geo.addLine(*far)
    hole = [geo.addLine(*near[::-1])] if inner else []
    return [geo.addPlaneSurface([geo.addCurveLoop([cuts[0], outer, -cuts[1], *hole])]), *cuts, outer]


def close(pairs: list[tuple[int, int, list[float]]], **boundaries: int) -> None:
    """Pairs each master with its image under a map, names the boundaries, and meshes."""
    geo.synchronize()
    dimension = gmsh.model.getDimension()
    for master, image, affine in pairs:
        mesh.setPeriodic(dimension - 1, [image], [master], affine)
    gmsh.model.addPhysicalGroup(dimension, [1])
    for name, entity in boundaries.items():
        gmsh.model.addPhysicalGroup(dimension - 1, [entity], name=name)
    mesh.generate(dimension)


def periodic_disc() -> None:
    """Triangles in 50 degrees about (1, 2). One of them has both cuts."""
    turn = rotation(math.radians(50), centre=(1, 2, 0))
    _, master, image, outer = sector(turn, [1, 2, 0], [1, 0, 0])
    close([(master, image, turn)], outer=outer, master=master, image=image)


def periodic_ring() -> None:
    """Quadrilaterals in 72 degrees of a ring."""
    turn = rotation(math.radians(72))
    surface, master, image, outer = sector(turn, [0, 0, 0], [1, 0, 0], 0.5)
    for curve in range(1, 5):
        geo.mesh.setTransfiniteCurve(curve, 4)
    geo.mesh.setTransfiniteSurface(surface)
    geo.mesh.setRecombine(2, surface)
    close([(master, image, turn)], outer=outer, master=master, image=image)


def periodic_rod() -> None:
    """One layer of prisms in 60 degrees about the z axis, periodic along that too."""
    turn = rotation(math.radians(60))
    bottom = sector(turn, [0, 0, 0], [1, 0, 0])[0]
    top, _, master, outer, image = (tag for _, tag in geo.extrude([(2, bottom)], 0, 0, 0.5, [1], recombine=True))
    close([(master, image, turn), (bottom, top, [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0.5, 0, 0, 0, 1])], outer=outer)


def periodic_wedge(axis: tuple[float, ...], ray: list[float], *layers: int) -> None:
    """Tetrahedra, or layers of prisms, in 72 degrees about an axis."""
    turn = rotation(math.radians(72), axis)
    bottom = sector(turn, [0, 0, 0], ray)[0]
    made = geo.extrude([(2, bottom)], *np.multiply(axis, 0.4), layers, recombine=bool(layers))
    top, _, master, outer, image = (tag for _, tag in made)
    close([(master, image, turn)], outer=outer, bottom=bottom, top=top)


def periodic_cone() -> None:
    """A flat piece of a pyramid's surface, in 60 degrees about the z axis."""
    turn = rotation(math.radians(60))
    _, master, image, outer = sector(turn, [0, 0, 0], [1, 0, 1])
    close([(master, image, turn)], outer=outer)


def periodic_glide() -> None:
    """Triangles in the unit square, whose right side is the left upside down."""
    rectangle(0.5)
    close([(1, 2, [1, 0, 0, 1, 0, -1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 1])])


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


def pyramids() -> None:
    """A hexahedron below z = 1/2, and above it tetrahedra with a pyramid between."""
    square = rectangle(2)
    geo.synchronize()
    for _, curve in gmsh.model.getEntities(1):
        geo.mesh.setTransfiniteCurve(curve, 2)
    geo.mesh.setTransfiniteSurface(square[0][1])
    geo.mesh.setRecombine(*square[0])
    geo.extrude([geo.extrude(square, 0, 0, 0.5, [1], recombine=True)[0]], 0, 0, 0.5)
    finish({"hexahedra": [1], "others": [2]})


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
    write(here / "periodic-disc.msh", periodic_disc)
    write(here / "periodic-ring-v22.msh", periodic_ring, MshFileVersion=2.2)
    write(here / "periodic-rod.msh", periodic_rod)
    write(here / "periodic-wedge.msh", lambda: periodic_wedge((0, 0, 1), [1, 0, 0], 2))
    write(here / "periodic-wedge-oblique.msh", lambda: periodic_wedge((1, 1, 1), [0.5, -0.5, 0]))
    write(here / "periodic-cone.msh", periodic_cone)
    write(here / "periodic-glide.msh", periodic_glide)
    write(here / "prisms-tetrahedra.msh", layers)
    write(here / "prisms-tetrahedra-partitioned.msh", partitioned)
    write(here / "prisms-tetrahedra-o5.msh", sheared(layers, 5, 5), Binary=1, MshFileVersion=2.2)
    write(here / "pyramids-o4.msh", sheared(pyramids, 4, 4), Binary=1)
    write(here / "pyramids-o2-serendipity.msh", sheared(pyramids, 2, 2), SecondOrderIncomplete=1)
    write(here / "slab-o5-v22.msh", sheared(slab, 5, 5), MshFileVersion=2.2)
    write(here / "slab-o3-serendipity.msh", sheared(slab, 3, 2), SecondOrderIncomplete=1)
    write_mfem(here / "sheared-tetrahedra-p4.mesh", mfem.Element.TETRAHEDRON, "H1_3D_P4", 4, 0)
    write_mfem(here / "sheared-tetrahedra-bernstein.mesh", mfem.Element.TETRAHEDRON, "H1Pos_3D_P3", 1, 1)
    write_mfem(here / "sheared-prisms-p4.mesh", mfem.Element.WEDGE, "H1@U_3D_P4", 4, 1)
    write_mfem(here / "sheared-prisms-gauss.mesh", mfem.Element.WEDGE, "L2_3D_P2", 2, 0)
    write_mfem(here / "sheared-hexahedra-cubic.mesh", mfem.Element.HEXAHEDRON, "Cubic", 3, 0)
