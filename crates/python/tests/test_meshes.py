"""Meshes from files, arrays, meshio and Gmsh."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import meshio
import numpy as np
import pytest

from sumfact import Group, Mesh, Operator, Solver, Space, Term, write_vtu

POINTS = [[0, 0], [1, 0], [3, 0], [0, 1], [1, 1], [3, 1]]


def integral(mesh: Mesh, function: Any) -> float:
    return Space(mesh, "h1", 2).source(function).sum()


def assert_same(mesh: Mesh, expected: Mesh) -> None:
    def facts(each: Mesh) -> tuple[Any, ...]:
        return each.cells, each.geometry_order, each.regions, each.boundaries, Space(each, "h1", 2).dofs

    assert facts(mesh) == facts(expected)
    assert integral(mesh, "exp(x + 2*y - z)") == pytest.approx(integral(expected, "exp(x + 2*y - z)"), rel=1e-12)


def write_and_read(folder: Path, space: Space, function: str) -> meshio.Mesh:
    write_vtu(path := folder / "u.vtu", {"u": (space, space.interpolate(function))})
    return meshio.read(path)


@pytest.fixture
def gmsh() -> Iterator[Any]:
    import gmsh

    gmsh.initialize(interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    yield gmsh
    gmsh.finalize()


def mesh_a_bend(gmsh: Any, shape: str) -> None:
    """Meshes a curved solid, in two groups that overlap."""
    geo = gmsh.model.geo
    corners = [geo.addPoint(x, y, 0) for x, y in [(1, 0), (2, 0), (2, 1), (1, 1.5)]]
    face = geo.addPlaneSurface([geo.addCurveLoop([geo.addLine(corners[k - 1], corners[k]) for k in range(4)])])
    layers = {} if shape == "tetrahedra" else {"numElements": [2], "recombine": True}
    geo.revolve([(2, face)], 0, 0, 0, 0, 1, 0, 1.0, **layers)
    if shape == "hexahedra":
        geo.mesh.setRecombine(2, face)
    geo.synchronize()
    gmsh.model.addPhysicalGroup(3, [1], 4, "steel")
    gmsh.model.addPhysicalGroup(3, [1], 5, "all")
    gmsh.model.addPhysicalGroup(2, [face], 9, "inlet")
    gmsh.option.setNumber("Mesh.RecombinationAlgorithm", 3)
    gmsh.model.mesh.generate(3)


def test_the_tutorials_geometry_gives_its_heat_loss(gmsh: Any, repository: Path, tmp_path: Path) -> None:
    gmsh.open(str(repository / "examples/pipe.geo"))
    gmsh.model.mesh.generate(2)
    gmsh.write(str(tmp_path / "pipe.msh"))
    space = Space(Mesh.read(tmp_path / "pipe.msh"), "h1", 4)
    a = Operator(space, [Term.diffusion({"steel": 50, "wool": 0.04}), Term.robin({"air": 10})])
    u, _ = Solver(a, dirichlet=space.dirichlet({"steam": 130})).solve(space.zeros())
    assert space.neumann({"air": 10}) @ u == pytest.approx(42.206, abs=0.005)


def test_arrays_keep_their_regions_boundaries_and_names() -> None:
    mesh = Mesh(
        POINTS,
        [[0, 1, 3, 4], [1, 2, 4, 5]],
        regions=[7, 8],
        region_names={8: "wide"},
        faces=[[2, 5]],
        boundaries=[3],
        boundary_names={3: "end"},
    )
    assert mesh.regions == [Group(id=7, name=None, count=1), Group(id=8, name="wide", count=1)]
    assert integral(mesh, {"wide": 10, 7: 1}) == pytest.approx(21)
    assert Space(mesh, "h1", 1).neumann({"end": "x"}).sum() == pytest.approx(3)
    assert sorted(mesh.refine().cell_tags()) == [0] * 4 + [1] * 4


def test_a_curved_cell_in_space_has_its_length() -> None:
    angles = np.linspace(0, 1, 7)
    arc = Mesh(np.column_stack([np.cos(angles), np.sin(angles)]), [range(7)], geometry_order=6)
    assert (arc.dimension, arc.space_dimension) == (1, 2)
    assert arc.measure() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "order", "incomplete"),
    [(shape, order, 0) for shape in ("tetrahedra", "hexahedra") for order in (1, 2, 3)]
    + [("hexahedra", 2, 1), ("prisms", 1, 0), ("prisms", 2, 1)],
)
def test_gmsh_and_meshio_give_what_the_file_gives(
    gmsh: Any, tmp_path: Path, shape: str, order: int, incomplete: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    mesh_a_bend(gmsh, shape)
    gmsh.option.setNumber("Mesh.SecondOrderIncomplete", incomplete)
    gmsh.model.mesh.setOrder(order)
    gmsh.write(str(path := tmp_path / "bend.msh"))
    expected = Mesh.read(path)
    assert [group.name for group in expected.regions + expected.boundaries] == ["steel", "all", "inlet"]
    assert_same(Mesh.from_gmsh(gmsh.model), expected)
    # meshio 5.3 lacks this entry, without which it cannot hold such cells.
    monkeypatch.setitem(meshio._mesh.topological_dimension, "wedge15", 3)
    assert_same(Mesh.from_meshio(meshio.read(path, "gmsh")), expected)


def test_periodic_faces_stay_joined(gmsh: Any, tmp_path: Path) -> None:
    gmsh.model.occ.addRectangle(0, 0, 0, 1, 1)
    gmsh.model.occ.synchronize()
    gmsh.model.mesh.setPeriodic(1, [2], [4], [1, 0, 0, 1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])
    gmsh.model.mesh.generate(2)
    gmsh.write(str(path := tmp_path / "strip.msh"))
    for mesh in Mesh.from_gmsh(gmsh.model), Mesh.from_meshio(meshio.read(path, "gmsh")):
        assert_same(mesh, Mesh.read(path))
        assert Space(mesh, "h1", 1).neumann(1).sum() == pytest.approx(2)


@pytest.mark.parametrize("name", ["disc", "ring-v22", "rod", "wedge", "wedge-oblique"])
def test_rotated_pairs_keep_their_maps(repository: Path, name: str) -> None:
    def energy(mesh: Mesh) -> tuple[int, float]:
        space = Space(mesh, "h1", 2, components=mesh.dimension)
        load = space.source(", ".join("xyz"[: mesh.dimension]))
        return space.dofs, load @ load

    path = repository / f"tests/meshes/periodic-{name}.msh"
    assert energy(Mesh.from_meshio(meshio.read(path, "gmsh"))) == pytest.approx(energy(Mesh.read(path)), rel=1e-12)


def test_an_extruded_sector_keeps_its_map_in_gmshs_model(gmsh: Any) -> None:
    geo = gmsh.model.geo
    corners = [geo.addPoint(x, y, 0, 0.3) for x, y in [(0, 0), (1, 0), (0, 1)]]
    base = geo.addPlaneSurface([geo.addCurveLoop([geo.addLine(corners[k], corners[k - 2]) for k in range(3)])])
    _, _, master, _, image = (tag for _, tag in geo.extrude([(2, base)], 0, 0, 1, [3], recombine=True))
    geo.synchronize()
    gmsh.model.mesh.setPeriodic(2, [image], [master], [0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])
    gmsh.model.addPhysicalGroup(3, [1])
    gmsh.model.mesh.generate(3)
    # The two ends and the slanted side are all that is left of the boundary.
    assert Space(Mesh.from_gmsh(gmsh.model), "h1", 1).neumann(1).sum() == pytest.approx(1 + 2**0.5)


def test_periodic_nodes_that_meshio_has_lost_or_mixed_up_are_refused(repository: Path) -> None:
    source = meshio.read(repository / "tests/meshes/periodic-wedge.msh", "gmsh")
    del source.point_data["gmsh:dim_tags"]
    with pytest.raises(ValueError, match="which nodes lie on them"):
        Mesh.from_meshio(source)
    source = meshio.read(repository / "tests/meshes/periodic-ring-v22.msh", "gmsh")
    source.gmsh_periodic[-1][3][:, 0] += 1
    with pytest.raises(ValueError, match="Mesh.read"):
        Mesh.from_meshio(source)


def test_vectors_turn_across_a_rotated_pair_and_scalars_do_not(repository: Path) -> None:
    mesh = Mesh.read(repository / "tests/meshes/periodic-ring-v22.msh")
    for vectors, function in (None, "x, y"), ([], "1, 2"):
        space = Space(mesh, "h1", 1, components=2, vectors=vectors)
        assert space.l2_error(space.interpolate(function), function) < 1e-12


def test_a_written_vector_has_its_values_on_both_cuts(repository: Path, tmp_path: Path) -> None:
    space = Space(Mesh.read(repository / "tests/meshes/periodic-wedge.msh"), "h1", 2, components=3)
    written = write_and_read(tmp_path, space, "x - y, x + y, z * z")
    x, y, z = written.points.T
    np.testing.assert_allclose(written.point_data["u"].T, [x - y, x + y, z * z], atol=1e-11)


def test_solids_that_were_not_fragmented_are_refused_fused_or_left_apart(gmsh: Any, tmp_path: Path) -> None:
    for x in (0, 1):
        gmsh.model.occ.addBox(x, 0, 0, 1, 1, 1)
    gmsh.model.occ.synchronize()
    gmsh.model.mesh.setTransfiniteAutomatic()
    gmsh.model.mesh.generate(3)
    gmsh.write(str(path := tmp_path / "pair.msh"))
    arrays = gmsh.model.mesh.getNodes(), gmsh.model.mesh.getElements()
    for load, area in [
        (lambda **options: Mesh.read(path, **options), 12),
        (lambda **options: Mesh.from_gmsh(gmsh.model, **options), 12),
        (lambda **options: Mesh.from_gmsh_arrays(*arrays, **options), 12),
        (lambda **options: Mesh.from_meshio(meshio.read(path, "gmsh"), **options), 12),
        (lambda **options: Mesh([[0], [1], [1], [2]], [[0, 1], [2, 3]], **options), 4),
    ]:
        with pytest.raises(ValueError, match="touch"):
            load()
        areas = [Space(load(bodies=bodies), "h1", 1).neumann(1).sum() for bodies in ("apart", "fuse")]
        assert areas == pytest.approx([area, area - 2])


@pytest.mark.parametrize("version", [2.2, 4.1])
@pytest.mark.parametrize("ghosts", [0, 1])
def test_one_partition_is_refused_and_all_are_read(gmsh: Any, tmp_path: Path, version: float, ghosts: int) -> None:
    gmsh.model.occ.addRectangle(0, 0, 0, 2, 1)
    gmsh.model.occ.synchronize()
    gmsh.model.mesh.generate(2)
    gmsh.option.setNumber("Mesh.MshFileVersion", version)
    gmsh.option.setNumber("Mesh.PartitionCreateGhostCells", ghosts)
    gmsh.model.mesh.partition(3)
    for split in (0, 1):
        gmsh.option.setNumber("Mesh.PartitionSplitMeshFiles", split)
        gmsh.write(str(tmp_path / "bar.msh"))
    assert Mesh.read(tmp_path / "bar.msh").measure() == pytest.approx(2)
    for piece in ("bar_1.msh", "bar_3.msh"):
        with pytest.raises(ValueError, match="one partition"):
            Mesh.read(tmp_path / piece)
        assert Mesh.read(tmp_path / piece, bodies="apart").measure() < 1.5


def test_gmsh_arrays_go_by_their_tags() -> None:
    tags = np.array([50, 7, 2**40, 3, 9, 20], np.uint64)
    nodes = tags, np.pad(POINTS, [(0, 0), (0, 1)]).ravel(), []
    mesh = Mesh.from_gmsh_arrays(nodes, ([3], [[41, 17]], [tags[[0, 1, 4, 3, 1, 2, 5, 4]]]))
    areas = Space(mesh, "h1", 1).weights().sum(axis=1)
    assert dict(zip(mesh.cell_tags(), areas, strict=True)) == pytest.approx({41: 1, 17: 2})
    with pytest.raises(ValueError, match="element 41 uses node 8"):
        Mesh.from_gmsh_arrays(nodes, ([3], [[41]], [[50, 7, 8, 3]]))
    for listed in [50, 7, 9], [50, 7, 9, 3, 20]:
        with pytest.raises(ValueError, match=f"cannot have {len(listed)} nodes"):
            Mesh.from_gmsh_arrays(nodes, ([3], [[41]], [listed]))
    with pytest.raises(ValueError, match="node 50 has a coordinate that is not finite"):
        Mesh.from_gmsh_arrays((tags, np.full(18, np.nan)), ([3], [[41]], [[50, 7, 9, 3]]))


def test_a_deck_is_read_and_written_with_its_groups(repository: Path, tmp_path: Path) -> None:
    mesh = Mesh.read(repository / "tests/meshes/formats/hexahedra.unv")
    mesh.write_vtu(path := tmp_path / "groups.vtu")
    assert_same(Mesh.read(path), mesh)
    assert [group.id for group in Mesh.read(path, groups="region 3 steel").regions] == [0, 1]
    written = meshio.read(path)
    inlet = written.cells[1].data[written.cell_data["boundary 11 inlet"][1] == 1]
    assert written.points[inlet].max(axis=(0, 1)).tolist() == [0, 1, 1]


def test_meshio_cell_data_and_sets_become_groups() -> None:
    cells = [("quad", [[0, 1, 4, 3]]), ("triangle", [[1, 2, 5], [1, 5, 4]]), ("line", [[2, 5]])]
    source = meshio.Mesh(POINTS, cells, cell_data={"material": [[1], [2, 2], [0]]}, cell_sets={"end": [[], [], [0]]})
    mesh = Mesh.from_meshio(source, groups="material")
    assert integral(mesh, {1: 1, 2: 10}) == pytest.approx(21)
    assert Space(mesh, "h1", 1).neumann({"end": "x"}).sum() == pytest.approx(3)
    assert mesh.shapes == {"triangle": 2, "quadrilateral": 1}


def test_a_written_field_has_its_values(space: Space, tmp_path: Path) -> None:
    written = write_and_read(tmp_path, space, "x * x - y")
    x, y, _ = written.points.T
    np.testing.assert_allclose(written.point_data["u"].ravel(), x * x - y, atol=1e-14)


def test_bad_meshes_and_paths_raise_pythons_errors(repository: Path, space: Space, tmp_path: Path) -> None:
    huge = Space(Mesh.unit_box([3] * 3), "h1", 22, components=12)
    for error, words, make in [
        (FileNotFoundError, "absent", lambda: Mesh.read(tmp_path / "absent.msh")),
        (OSError, "folder", lambda: Mesh.read(tmp_path)),
        (OSError, "absent", lambda: write_vtu(tmp_path / "absent/u.vtu", {"u": (space, space.zeros())})),
        (ValueError, "tangled.mesh", lambda: Mesh.read(repository / "tests/meshes/broken/tangled.mesh")),
        (ValueError, "point 6", lambda: Mesh(POINTS, [[0, 1, 3, 6]])),
        (ValueError, "count from 0", lambda: Mesh(POINTS, [[0, 1, 3, -1]])),
        (ValueError, "3 for a triangle", lambda: Mesh(POINTS, [[0, 1, 3, 4, 2, 5, 1]])),
        (TypeError, "integers", lambda: Mesh(POINTS, [[0, 1, 3, 4.5]])),
        (ValueError, "is -1", lambda: Mesh.unit_box([-1])),
        (ValueError, "limit", lambda: Mesh.unit_box([10**6] * 3)),
        (MemoryError, "needs about", lambda: Operator(huge, [Term.mass()]).to_sparse()),
    ]:
        with pytest.raises(error, match=words):
            make()


def test_arrays_tell_their_shapes() -> None:
    points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1], [0, 0, -1], [1, 0, -1], [0, 1, -1]]
    tetrahedra, prism = [[0, 1, 2, 3], [1, 2, 3, 4]], [[5, 6, 7, 0, 1, 2]]
    assert Mesh(points, tetrahedra).shapes == {"tetrahedron": 2}
    assert Mesh(points, [[5, 6, 0, 1], [7, 5, 2, 0]]).shapes == {"quadrilateral": 2}
    assert Mesh(points, [[0, 1, 2], [0, 3, 1]]).shapes == {"triangle": 2}
    faces = [[5, 6, 7, 7], [5, 6, 0, 1]]
    mixed = Mesh(points, {"prism": prism, "tetrahedron": tetrahedra}, regions=[7, 8, 8], faces=faces, boundaries=[1, 1])
    assert [group.count for group in mixed.regions + mixed.boundaries] == [1, 2, 2]
    assert Space(mixed, "h1", 2).weights().sum(axis=1)[np.argsort(mixed.cell_tags())] == pytest.approx(
        [1 / 2, 1 / 6, 1 / 3]
    )
    with pytest.raises(ValueError, match="row of 6"):
        Mesh(points, {"prism": tetrahedra})
