"""Meshes of Gmsh's API and of meshio, as the tagged nodes and elements that the library's builder takes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import converted

_Tags: TypeAlias = NDArray[np.uint64]

# Where meshio, which follows VTK, has each of Gmsh's nodes. It leaves the other types in Gmsh's order.
_HEXAHEDRON20 = [*range(8), 8, 11, 16, 9, 17, 10, 18, 19, 12, 15, 13, 14]
_NODE_ORDERS = {
    "tetra10": [*range(8), 9, 8],
    "hexahedron20": _HEXAHEDRON20,
    "hexahedron27": [*_HEXAHEDRON20, 24, 22, 20, 21, 23, 25, 26],
    "wedge15": [*range(6), 6, 8, 12, 7, 13, 14, 9, 11, 10],
    "pyramid13": [*range(6), 8, 9, 6, 10, 7, 11, 12],
}


def _tags(name: str, values: ArrayLike) -> _Tags:
    return converted(name, values, np.uint64).ravel()


def _nodes(tags: ArrayLike, points: ArrayLike, entities: ArrayLike = ()) -> tuple[_Tags, NDArray[np.float64], _Tags]:
    """`entities` is empty, or has the dimension and the tag of each node's entity."""
    tags, points = _tags("the nodes' tags", tags), converted("the coordinates", points, np.float64)
    if points.size != 3 * tags.size:
        raise ValueError(f"{tags.size} nodes need three coordinates each, but {points.size} were given")
    return tags, points, _tags("the nodes' entities", entities)


def _block(
    gmsh_type: int, tags: ArrayLike, nodes: ArrayLike, group: ArrayLike = 0, entity: ArrayLike = 0
) -> tuple[int, _Tags, _Tags]:
    """Return elements of one type. Those that are in several groups need a block for each."""
    labels = np.broadcast_arrays(_tags("the elements' tags", tags), _tags("groups", group), _tags("entities", entity))
    return gmsh_type, np.column_stack(labels), _tags("the elements' nodes", nodes)


def from_arrays(nodes: Sequence[Any], elements: Sequence[Any], bodies: str) -> _native.Mesh:
    """Convert what `getNodes` and `getElements` return."""
    blocks = [_block(*block) for block in zip(*elements, strict=True)]
    return _native.Mesh.from_elements(_nodes(nodes[0], nodes[1]), blocks, [], [], bodies)


def from_model(model: Any, bodies: str) -> _native.Mesh:
    """Convert `gmsh.model`."""
    blocks, links = [], []
    for dimension, entity in model.getEntities():
        groups = list(model.getPhysicalGroupsForEntity(dimension, entity)) or [0]
        for gmsh_type, tags, nodes in zip(*model.mesh.getElements(dimension, entity), strict=True):
            blocks += [_block(gmsh_type, tags, nodes, abs(group), entity) for group in groups]
        master, copies, originals, affine = model.mesh.getPeriodicNodes(dimension, entity)
        if master != entity:
            links.append(((dimension, entity), master, list(affine), np.array([copies, originals], np.uint64).T))
    names = [((group[0], abs(group[1])), model.getPhysicalName(*group)) for group in model.getPhysicalGroups()]
    tags, points, _ = model.mesh.getNodes(returnParametricCoord=False)
    return _native.Mesh.from_elements(_nodes(tags, points), blocks, names, links, bodies)


def from_meshio(mesh: Any, groups: str | None, bodies: str) -> _native.Mesh:
    """Convert a `meshio.Mesh`."""
    from meshio.gmsh import meshio_to_gmsh_type

    if groups is not None and groups not in mesh.cell_data:
        raise ValueError(f"the mesh has no cell data {groups!r}; it has {list(mesh.cell_data)}")
    zeros = [np.zeros(len(cells), int) for cells in mesh.cells]
    numbers = mesh.cell_data.get(groups or "gmsh:physical", zeros)
    entities = mesh.cell_data.get("gmsh:geometrical", zeros)
    # meshio keeps Gmsh's names among other field data.
    is_gmsh = (groups or "gmsh:physical") in mesh.cell_data and groups in (None, "gmsh:physical")
    ids = {name: int(data[0]) for name, data in mesh.field_data.items() if is_gmsh and np.shape(data) == (2,)}
    names = [((int(mesh.field_data[name][1]), number), name) for name, number in ids.items()]
    sets = {name: members for name, members in mesh.cell_sets.items() if not name.startswith("gmsh:")}
    highest = max([0, *ids.values(), *(int(np.max(each, initial=0)) for each in numbers)])
    for number, name in enumerate([name for name in sets if name not in ids], highest + 1):
        ids[name] = number
        names += [((dimension, number), name) for dimension in range(4)]

    blocks, first = [], 0
    for k, cells in enumerate(mesh.cells):
        # Which order a wedge18 is in depends on the file that it came from.
        if cells.type not in meshio_to_gmsh_type or cells.type == "wedge18":
            raise ValueError(f"meshio's {cells.type} cells cannot be converted; use Mesh.read on a Gmsh file")
        gmsh_type, tags = meshio_to_gmsh_type[cells.type], first + np.arange(len(cells))
        nodes, entity = np.asarray(cells.data)[:, _NODE_ORDERS.get(cells.type, slice(None))], np.asarray(entities[k])
        blocks.append(_block(gmsh_type, tags, nodes, numbers[k], entity))
        for name, members in sets.items():
            chosen = np.asarray([] if members[k] is None else members[k], np.intp)
            blocks.append(_block(gmsh_type, tags[chosen], nodes[chosen], ids[name], entity[chosen]))
        first += len(cells)
    points = converted("the points", mesh.points, float)
    points = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
    links = []
    for dimension, (entity, master), affine, pairs in getattr(mesh, "gmsh_periodic", None) or ():
        entries, pairs = [] if affine is None else np.ravel(affine).tolist(), np.asarray(pairs, np.int64).reshape(-1, 2)
        if len(entries) == 16 and not _pairs_match(np.reshape(entries, (4, 4))[:3, :3], pairs, points):
            raise ValueError(
                f"the periodic nodes that meshio lists for the {dimension}D entity {entity} do not match those "
                "of its master, as happens when the file's node tags have gaps; use Mesh.read on the file"
            )
        links.append(((dimension, entity), master, entries, _tags("the periodic nodes", pairs)))
    # A link with no pairs needs to know which nodes lie on its entities.
    entities = mesh.point_data.get("gmsh:dim_tags", ()) if links else ()
    return _native.Mesh.from_elements(_nodes(np.arange(len(points)), points, entities), blocks, names, links, bodies)


def _pairs_match(linear: NDArray[Any], pairs: NDArray[np.int64], points: NDArray[np.float64]) -> bool:
    """meshio takes a periodic node's tag for its place among the points, which holds only if the tags count up from 1.

    The points may have been moved or scaled since, so a rigid map is tried only on the distances between them.
    """
    known = points[pairs[np.all(pairs < len(points), axis=1)]]
    own, master = np.linalg.norm(known - known[:1], axis=2).T
    return not np.allclose(linear @ linear.T, np.eye(3)) or np.allclose(own, master, 0, 1e-4 * np.max(own, initial=0))
