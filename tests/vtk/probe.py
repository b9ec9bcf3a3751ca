"""Reads sumfact's output with VTK and with meshio, and compares its fields with exact solutions. Then sumfact reads it.

Usage: probe.py SUMFACT_BINARY [FILE_NAME]. A name that ends in .pvtu asks for a set of pieces. Needs the PyPI packages
vtk, meshio and numpy.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import cos, sin
from pathlib import Path
from xml.etree import ElementTree

import meshio  # type: ignore
import numpy as np
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonDataModel import vtkUnstructuredGrid
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOXML import vtkXMLPUnstructuredGridReader, vtkXMLUnstructuredGridReader

MESHES = Path(__file__).resolve().parent.parent / "meshes"
LAGRANGE_CELLS = {"segment": 68, "triangle": 69, "quadrilateral": 70, "tetrahedron": 71, "hexahedron": 72, "prism": 73}
# No symmetry of a cell maps these points to each other, and none is a node.
INSIDE = [(0.13, 0.71, 0.42), (0.94, 0.27, 0.08), (0.38, 0.03, 0.89)]


@dataclass
class Field:
    """A function as the command takes it, and in Python with the padding that the file has."""

    text: str
    value: Callable[[float, float, float], Sequence[float]]


LINEAR = Field("1+2*x-3*y+z", lambda x, y, z: [1 + 2 * x - 3 * y + z])
QUADRATIC = Field("x*y-z^2+x^2", lambda x, y, z: [x * y - z * z + x * x])
CONSTANT = Field("7", lambda x, y, z: [7])
CONSTANT_3D = Field("1, 2, 3", lambda x, y, z: [1, 2, 3])
ROTATION = Field("1-y, x", lambda x, y, z: [1 - y, x, 0])
TWIST = Field("z-y, x+1, 2*y", lambda x, y, z: [z - y, x + 1, 2 * y])
FOUR = Field("x, y, 3, x-y", lambda x, y, z: [x, y, 3, x - y])
WAVE_2D = Field("sin(y), cos(x+y)", lambda x, y, z: [sin(y), cos(x + y), 0])
WAVE_3D = Field("sin(y), cos(x+z), x*y", lambda x, y, z: [sin(y), cos(x + z), x * y])

# A polynomial of degree k lies in h1 and l2 of k times the geometry's order, so it is exact to the solver's tolerance.
# The Piola maps make hcurl and hdiv fields only approximate. A misplaced node shows in any field that is not linear.
CASES = [
    ("line-p3.mesh", "--order 6", QUADRATIC, 1e-8),
    ("helix-p3.mesh", "--order 3", LINEAR, 1e-8),
    ("quads.mesh", "--order 1", LINEAR, 1e-8),
    ("plate-o2.msh", "--order 4", QUADRATIC, 1e-8),
    ("shell-o2.msh", "--order 4", QUADRATIC, 1e-8),
    ("hexes.mesh", "--order 1", LINEAR, 1e-8),
    ("hexes-p2.mesh", "--order 4", QUADRATIC, 1e-8),
    ("elbow-o3.msh", "--order 3", LINEAR, 1e-8),
    ("elbow-o2.msh", "--order 2 --precision f32 --tolerance 1e-6", LINEAR, 1e-3),
    ("dome-o4.msh", "--order 0 --space l2", CONSTANT, 1e-8),
    ("hexes-p2.mesh", "--order 2 --space l2", LINEAR, 1e-8),
    ("quads-p3.mesh", "--order 3 --components 2", ROTATION, 1e-8),
    ("plate-o2.msh", "--order 2 --components 4", FOUR, 1e-8),
    ("hexes-p2.mesh", "--order 2 --components 3", TWIST, 1e-8),
    ("plate-mixed.msh", "--order 5", QUADRATIC, 1e-8),
    ("dome-tetrahedra-o2.msh", "--order 7", QUADRATIC, 1e-8),
    ("prisms-tetrahedra.msh", "--order 1 --space hcurl", CONSTANT_3D, 1e-8),
    ("prisms-tetrahedra.msh", "--order 5", QUADRATIC, 1e-8),
    ("pyramids-o2-serendipity.msh", "--order 4", QUADRATIC, 1e-8),
    *[("plate-o2.msh", f"--order 6 --space {space}", WAVE_2D, 1e-6) for space in ("hcurl", "hdiv")],
    *[("hexes-p2.mesh", f"--order 6 --space {space}", WAVE_3D, 1e-6) for space in ("hcurl", "hdiv")],
]
ROUND_TRIPS = ["periodic-wedge.msh", "formats/bent-pyramids.inp"]


def run(*words: str | Path) -> str:
    return subprocess.run([sys.argv[1], *words, "--json"], stdout=subprocess.PIPE, check=True, text=True).stdout


def read(path: Path) -> vtkUnstructuredGrid:
    ElementTree.parse(path)  # The file is well-formed XML.
    reader = vtkXMLPUnstructuredGridReader() if path.suffix == ".pvtu" else vtkXMLUnstructuredGridReader()
    reader.SetFileName(str(path))
    reader.Update()
    grid: vtkUnstructuredGrid = reader.GetOutput()
    return grid


def largest_error(grid: vtkUnstructuredGrid, field: Field) -> float:
    """Evaluates position and value by VTK's own shape functions."""
    values = np.asarray(grid.GetPointData().GetArray("u")).reshape(grid.GetNumberOfPoints(), -1)
    errors = []
    for number, place in itertools.product(range(grid.GetNumberOfCells()), INSIDE):
        cell = grid.GetCell(number)
        if cell.GetCellType() in (69, 71, 73):
            place = (place[0] / 3, place[1] / 3, place[2] / 3)
        position, weights = [0.0] * 3, [0.0] * cell.GetNumberOfPoints()
        cell.EvaluateLocation(reference(0), place, position, weights)  # type: ignore[arg-type]
        points = [cell.GetPointId(k) for k in range(len(weights))]
        errors.append([a - b for a, b in zip(weights @ values[points], field.value(*position), strict=True)])
    return float(np.abs(errors).max())


def meshio_error(path: Path, field: Field) -> float:
    """Compares the values at the points, in each piece of a set."""
    errors = []
    for piece in [path] if path.suffix == ".vtu" else path.parent.glob(f"{path.stem}_*.vtu"):
        if 'NumberOfCells="0"' not in piece.read_text():
            mesh = meshio.read(piece)
            exact = np.array([field.value(*point) for point in mesh.points])
            errors.append(np.abs(mesh.point_data["u"].reshape(exact.shape) - exact).max())
    return float(max(errors))


def is_read_again(mesh: str, path: Path) -> bool:
    """Says whether the file has the mesh's cells and groups, and as many unknowns."""
    facts = []
    for source in (MESHES / mesh, path):
        info = json.loads(run("info", source))
        facts.append(
            (
                info | {"measure": round(info["measure"], 9)},
                json.loads(run("apply", source, "--mass", "1", "--u", "1"))["dofs"],
            )
        )
    return facts[0] == facts[1]


def shows_groups(path: Path) -> bool:
    """Says whether VTK finds the measure of each group in the file that `info` writes."""
    run("info", MESHES / "formats/bent-prisms.unv", "--output", path)
    sizes = vtkCellSizeFilter(input_data=read(path))
    sizes.Update()
    data = sizes.GetOutput().GetCellData()
    measures = np.asarray(data.GetArray("Area")) + np.abs(data.GetArray("Volume"))
    # VTK measures the curved floor by its chords.
    expected = {"region 3 steel": 1, "region 7 copper": 1, "boundary 11 inlet": 1, "boundary 12 floor": 2.08}
    return all(abs(measures @ np.asarray(data.GetArray(name)) - size) < 0.01 for name, size in expected.items())


def main() -> int:
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, *sys.argv[2:] or ["u.vtu"])
        for mesh, flags, field, tolerance in CASES:
            info = json.loads(run("info", MESHES / mesh))
            tight = [] if "--tolerance" in flags else ["--tolerance", "1e-13"]
            run("solve", MESHES / mesh, "--mass", "1", "--source", field.text, "--output", path, *flags.split(), *tight)
            grid = read(path)
            types = Counter(grid.GetCellType(cell) for cell in range(grid.GetNumberOfCells()))
            regions = Counter(np.asarray(grid.GetCellData().GetArray("region")).tolist())
            error, expected = largest_error(grid, field), Counter[int]()
            for shape, count in info["shapes"].items():
                expected[LAGRANGE_CELLS[shape.replace("pyramid", "hexahedron")]] += count
            checks = {
                "cells": types == expected,
                "regions": regions == {region["id"]: region["count"] for region in info["regions"]},
                "values": error <= tolerance,
                "meshio": meshio_error(path, field) <= 100 * tolerance,
            }
            wrong = [name for name, holds in checks.items() if not holds]
            failed += bool(wrong)
            print(f"{mesh} {flags}: error {error:.1e}", *(f"WRONG {name}" for name in wrong))
        more = {"groups": shows_groups(path)}
        for mesh in ROUND_TRIPS:
            run("solve", MESHES / mesh, "--mass", "1", "--source", "1", "--order", "3", "--output", path)
            more[f"{mesh} again"] = is_read_again(mesh, path)
        for name, holds in more.items():
            failed += not holds
            print(name, *([] if holds else ["WRONG"]))
    print(f"{len(CASES) + len(more) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
