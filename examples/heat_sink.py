"""Meshes heat_sink.geo into heat_sink.msh. Needs `pip install gmsh`."""

from pathlib import Path

import gmsh  # type: ignore[import-untyped]


def main() -> None:
    geometry = Path(__file__).with_suffix(".geo")
    gmsh.initialize()
    gmsh.open(str(geometry))
    gmsh.model.mesh.generate(3)
    # Rounding to a micrometre, and a format that lists no geometry, keep the file small.
    tags, coordinates, _ = gmsh.model.mesh.getNodes()
    for tag, point in zip(tags, coordinates.reshape(-1, 3), strict=True):
        gmsh.model.mesh.setNode(tag, point.round(6) + 0.0, [])
    gmsh.option.setNumber("Mesh.MshFileVersion", 2.2)
    gmsh.write(str(geometry.with_suffix(".msh")))
    gmsh.finalize()


if __name__ == "__main__":
    main()
