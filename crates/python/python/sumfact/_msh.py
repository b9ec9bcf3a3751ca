"""Other libraries' meshes as the bytes of a binary Gmsh 2.2 file, so that one reader deals with every shape."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._checks import converted

# Where meshio, which follows VTK, has each of Gmsh's nodes. It leaves the other types in Gmsh's order.
_HEXAHEDRON20 = [*range(8), 8, 11, 16, 9, 17, 10, 18, 19, 12, 15, 13, 14]
_PLACES = {
    "tetra10": [*range(8), 9, 8],
    "hexahedron20": _HEXAHEDRON20,
    "hexahedron27": [*_HEXAHEDRON20, 24, 22, 20, 21, 23, 25, 26],
    "wedge15": [*range(6), 6, 8, 12, 7, 13, 14, 9, 11, 10],
}


class _Block(NamedTuple):
    """Elements of one of Gmsh's types. One that is in several groups comes once for each."""

    type: int
    tags: ArrayLike
    nodes: ArrayLike
    group: ArrayLike = 0
    entity: ArrayLike = 0


class _Link(NamedTuple):
    """A periodic entity: the map from its master if that is known, and pairs of a node and its master."""

    dimension: int
    entity: int
    master: int
    affine: ArrayLike | None
    pairs: ArrayLike

    def text(self) -> str:
        entries = [] if self.affine is None else np.ravel(self.affine).tolist()
        affine = f"Affine {' '.join(map(repr, entries))}\n" if len(entries) == 16 else ""
        pairs = " ".join(map(str, np.ravel(self.pairs)))
        return f"{self.dimension} {self.entity} {self.master}\n{affine}{np.size(self.pairs) // 2}\n{pairs}"


def _integers(what: str, values: ArrayLike) -> NDArray[np.int32]:
    array = converted(what, values, np.int64)
    if array.size and not 0 <= array.min() <= array.max() < 2**31:
        raise ValueError(f"{what} run from {array.min()} to {array.max()}; renumber them from 0 to 2^31 - 1")
    return array.astype(np.int32)


def _section(name: str, count: int, contents: bytes) -> bytes:
    return f"${name}\n{count}\n".encode() + contents + f"\n$End{name}\n".encode()


def _nodes(tags: NDArray[np.int32], positions: NDArray[np.float64], entities: ArrayLike | None) -> bytes:
    """`entities` has the dimension and the tag of each node's entity, which format 2.2 keeps with parametric nodes."""
    fields = [("tag", "i4", ()), ("position", "f8", (3,))]
    if entities is None:
        return _section("Nodes", tags.size, np.rec.fromarrays([tags, positions], fields).tobytes())
    owners, records = _integers("the nodes' entities", entities).reshape(tags.size, 2), []
    for dimension in range(4):
        own = owners[:, 0] == dimension
        columns = [tags[own], positions[own], owners[own], np.zeros((np.sum(own), dimension % 3))]
        kind = [*fields, ("entity", "i4", (2,)), ("parameters", "f8", (dimension % 3,))]
        records.append(np.rec.fromarrays(columns, kind).tobytes())
    return _section("ParametricNodes", tags.size, b"".join(records))


def _file(
    node_tags: ArrayLike,
    coordinates: ArrayLike,
    blocks: Iterable[_Block],
    names: Sequence[tuple[int, int, str]] = (),
    links: Sequence[_Link] = (),
    node_entities: ArrayLike | None = None,
) -> bytes:
    """`names` are (dimension, group, name)."""
    tags, positions = _integers("the nodes' tags", node_tags).ravel(), converted("the coordinates", coordinates, float)
    if positions.size != 3 * tags.size:
        raise ValueError(f"{tags.size} nodes need three coordinates each, but {positions.size} were given")
    tables = []
    for block in blocks:
        if size := np.size(block.tags):
            labels = np.broadcast_arrays(*(_integers("tags", each) for each in (block.tags, block.group, block.entity)))
            members = _integers("the elements' nodes", block.nodes)
            if members.size % size:
                raise ValueError(f"{size} elements of type {block.type} cannot share {members.size} nodes equally")
            tables.append((block.type, np.column_stack([*labels, members.reshape(size, -1)])))
    elements = b"".join(np.array([kind, len(table), 2], "i4").tobytes() + table.tobytes() for kind, table in tables)
    named = "\n".join(f'{dimension} {group} "{name}"' for dimension, group, name in names)
    sections = [
        b"$MeshFormat\n2.2 1 8\n" + np.int32(1).tobytes() + b"\n$EndMeshFormat\n",
        _section("PhysicalNames", len(names), named.encode()),
        _nodes(tags, positions.reshape(-1, 3), node_entities),
        _section("Elements", sum(len(table) for _, table in tables), elements),
        _section("Periodic", len(links), "\n".join(link.text() for link in links).encode()),
    ]
    return b"".join(sections)


def from_arrays(nodes: Sequence[Any], elements: Sequence[Any]) -> bytes:
    """Write what `getNodes` and `getElements` return."""
    return _file(nodes[0], nodes[1], [_Block(*block) for block in zip(*elements, strict=True)])


def from_model(model: Any) -> bytes:
    """Write `gmsh.model`."""
    blocks, links = [], []
    for dimension, entity in model.getEntities():
        for kind, tags, nodes in zip(*model.mesh.getElements(dimension, entity), strict=True):
            groups = list(model.getPhysicalGroupsForEntity(dimension, entity)) or [0]
            blocks += [_Block(kind, tags, nodes, abs(group), entity) for group in groups]
        master, copies, originals, affine = model.mesh.getPeriodicNodes(dimension, entity)
        if master != entity:
            links.append(_Link(dimension, entity, master, affine, np.column_stack([copies, originals])))
    names = [
        (dimension, group, model.getPhysicalName(dimension, group)) for dimension, group in model.getPhysicalGroups()
    ]
    tags, coordinates, _ = model.mesh.getNodes(returnParametricCoord=False)
    return _file(tags, coordinates, blocks, names, links)


def from_meshio(mesh: Any, groups: str | None) -> bytes:
    """Write a `meshio.Mesh`."""
    from meshio.gmsh import meshio_to_gmsh_type

    if groups is not None and groups not in mesh.cell_data:
        raise ValueError(f"the mesh has no cell data {groups!r}; it has {list(mesh.cell_data)}")
    zeros = [np.zeros(len(cells), int) for cells in mesh.cells]
    numbers = mesh.cell_data.get(groups or "gmsh:physical", zeros)
    entities = mesh.cell_data.get("gmsh:geometrical", zeros)
    # meshio keeps Gmsh's names among other field data.
    is_gmsh = (groups or "gmsh:physical") in mesh.cell_data and groups in (None, "gmsh:physical")
    ids = {name: int(data[0]) for name, data in mesh.field_data.items() if is_gmsh and np.shape(data) == (2,)}
    names = [(int(mesh.field_data[name][1]), number, name) for name, number in ids.items()]
    sets = {name: members for name, members in mesh.cell_sets.items() if not name.startswith("gmsh:")}
    highest = max([0, *ids.values(), *(int(np.max(each, initial=0)) for each in numbers)])
    for number, name in enumerate([name for name in sets if name not in ids], highest + 1):
        ids[name] = number
        names += [(dimension, number, name) for dimension in range(4)]

    blocks, first = [], 0
    for k, cells in enumerate(mesh.cells):
        # Which order a wedge18 is in depends on the file that it came from.
        if cells.type not in meshio_to_gmsh_type or cells.type == "wedge18":
            raise ValueError(f"meshio's {cells.type} cells cannot be converted; use Mesh.read on a Gmsh file")
        kind, tags = meshio_to_gmsh_type[cells.type], first + np.arange(len(cells))
        nodes, entity = np.asarray(cells.data)[:, _PLACES.get(cells.type, slice(None))], np.asarray(entities[k])
        blocks.append(_Block(kind, tags, nodes, np.ravel(numbers[k]), entity))
        for name, members in sets.items():
            chosen = np.asarray([] if members[k] is None else members[k], np.intp)
            blocks.append(_Block(kind, tags[chosen], nodes[chosen], ids[name], entity[chosen]))
        first += len(cells)
    points = converted("the points", mesh.points, float)
    points = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])
    periodic = getattr(mesh, "gmsh_periodic", None) or ()
    links = [_Link(dimension, entity, master, affine, pairs) for dimension, (entity, master), affine, pairs in periodic]
    for link in links:
        _check_pairs(link, points)
    # A link with no pairs needs to know which nodes lie on its entities.
    node_entities = mesh.point_data.get("gmsh:dim_tags") if links else None
    return _file(np.arange(len(points)), points, blocks, names, links, node_entities)


def _check_pairs(link: _Link, points: NDArray[np.float64]) -> None:
    """meshio takes a periodic node's tag for its place among the points, which holds only if the tags count up from 1.

    The points may have been moved or scaled since, so a rigid map is tried only on the distances between them.
    """
    pairs = np.asarray(link.pairs, np.int64).reshape(-1, 2)
    if link.affine is None or np.size(link.affine) != 16:
        return
    linear, known = np.reshape(link.affine, (4, 4))[:3, :3], points[pairs[np.all(pairs < len(points), axis=1)]]
    own, master = np.linalg.norm(known - known[:1], axis=2).T
    if np.allclose(linear @ linear.T, np.eye(3)) and not np.allclose(own, master, 0, 1e-4 * np.max(own, initial=0)):
        raise ValueError(
            f"the periodic nodes that meshio lists for the {link.dimension}D entity {link.entity} do not match those "
            "of its master, as happens when the file's node tags have gaps; use Mesh.read on the file"
        )
