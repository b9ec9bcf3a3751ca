"""Draws NAME.png beside this file from each argument NAME.vtu. Needs the PyPI packages vtk, matplotlib and pillow."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import vtk  # type: ignore[import-untyped]
from matplotlib import colormaps
from PIL import Image

Triple = tuple[float, float, float]


@dataclass
class Picture:
    """How to draw a file. A vector field is coloured by its length."""

    field: str
    title: str
    eye: Triple
    focus: Triple
    up: Triple = (0, 1, 0)
    size: tuple[int, int] = (720, 400)
    labels: str = "%.1f"
    unit: float = 1  # of the legend, in the file's units
    warp: float = 0  # moves each point by this multiple of the field
    edges: bool = True


PICTURES = {
    # The heat sink is seen from the chip's side.
    "heat_sink": Picture(
        "u", "K above\nthe air", (0, -0.121, -0.096), (0, 0, 0.019), (0, 0, -1), (720, 450), edges=False
    ),
    "pipe": Picture("u", "°C", (0, 0, 0.41), (0, 0, 0), size=(540, 400), edges=False),
    "plate": Picture("u", "°C", (0.3, 0.5, 2), (0.3, 0.5, 0), size=(380, 400), labels="%.0f"),
    "slab": Picture("yy", "stress.yy,\nMPa", (-0.7, -2.6, 3.4), (1.5, 1, -0.1), (0, 0, 1)),
    "cantilever": Picture("mode_4", "", (5, 0, 10.5), (5, 0, 0), size=(720, 360), warp=130),
    "coil": Picture("curl", "B, mT", (0.05, -0.15, 0.04), (0.05, 0, 0.04), (0, 0, 1), (600, 400), "%.0f", unit=1e-3),
    "waveguide": Picture("u_abs", "E", (-58, 85, 10), (10, 3, 36), size=(720, 360)),
    "cylinder": Picture("u", "m/s", (1.1, 0.205, 1.1), (1.1, 0.205, 0), size=(900, 210), labels="%.2f"),
}
LEGEND_WIDTH = 100


def legend(picture: Picture, colours: vtk.vtkLookupTable) -> vtk.vtkScalarBarActor:
    bar = vtk.vtkScalarBarActor(lookup_table=colours, title=f"{picture.title}\n", label_format=picture.labels)
    bar.SetTextPad(8)
    bar.SetPosition(0.15, 0.1)
    bar.SetPosition2(0.7, 0.8)
    bar.UnconstrainedFontSizeOn()
    for text in bar.GetTitleTextProperty(), bar.GetLabelTextProperty():
        text.ShallowCopy(vtk.vtkTextProperty(color=(0.1, 0.1, 0.1), font_size=28))
    return bar


def outlines(grid: vtk.vtkUnstructuredGrid) -> vtk.vtkActor:
    """The edges of the cells, which are found because each cell of the file has its own points."""
    surface = vtk.vtkDataSetSurfaceFilter(nonlinear_subdivision_level=1)
    lines = vtk.vtkFeatureEdges(feature_angle=15, coloring=False, locator=vtk.vtkNonMergingPointLocator())
    edges = (grid >> surface >> lines)()
    actor = vtk.vtkActor(mapper=vtk.vtkPolyDataMapper(input_data=edges, scalar_visibility=False))
    actor.SetProperty(vtk.vtkProperty(color=(1, 1, 1), line_width=1.5, lighting=False))
    return actor


def draw(path: Path) -> None:
    picture = PICTURES[path.stem]
    grid = vtk.vtkXMLUnstructuredGridReader(file_name=str(path))()
    values = np.asarray(grid.point_data[picture.field])
    if picture.warp:
        np.asarray(grid.GetPoints().GetData())[:] += picture.warp * values
    grid.point_data["shown"] = (np.linalg.norm(values, axis=1) if values.ndim > 1 else values) / picture.unit
    grid.GetPointData().SetActiveScalars("shown")
    merged = vtk.vtkStaticCleanUnstructuredGrid(tolerance=1e-7, average_point_data=True)
    surface = vtk.vtkDataSetSurfaceFilter(nonlinear_subdivision_level=2)
    shape = (grid >> merged >> surface >> vtk.vtkPolyDataNormals(feature_angle=40))()

    colours = vtk.vtkLookupTable(number_of_table_values=24)
    for index, colour in enumerate(colormaps["plasma"](np.linspace(0, 1, 24))):
        colours.SetTableValue(index, *colour)
    mapper = vtk.vtkPolyDataMapper(input_data=shape, lookup_table=colours, scalar_range=grid.GetScalarRange())
    mapper.InterpolateScalarsBeforeMappingOn()
    mapper.SetResolveCoincidentTopologyToPolygonOffset()
    body = vtk.vtkActor(mapper=mapper)
    body.GetProperty().SetAmbient(0.3)
    body.GetProperty().SetDiffuse(0.75)

    renderer = vtk.vtkRenderer(background=(1, 1, 1))
    renderer.AddViewProp(body)
    if picture.edges:
        renderer.AddViewProp(outlines(grid))
    renderer.SetActiveCamera(vtk.vtkCamera(position=picture.eye, focal_point=picture.focus, view_up=picture.up))
    renderer.ResetCameraClippingRange()
    # Drawn at twice the size, to smooth the lines.
    width, height = (2 * side for side in picture.size)
    window = vtk.vtkRenderWindow(off_screen_rendering=True, size=(width, height), multi_samples=0)
    window.AddRenderer(renderer)
    if picture.title:
        border = 1 - LEGEND_WIDTH / picture.size[0]
        renderer.SetViewport(0, 0, border, 1)
        margin = vtk.vtkRenderer(background=(1, 1, 1), viewport=(border, 0, 1, 1))
        margin.AddViewProp(legend(picture, colours))
        window.AddRenderer(margin)
    window.Render()
    pixels = np.asarray(vtk.vtkWindowToImageFilter(input=window)().GetPointData().GetScalars())
    image = Image.fromarray(pixels.reshape(height, width, 3)[::-1]).reduce(2)
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(Path(__file__).with_name(f"{path.stem}.png"), optimize=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        draw(Path(argument))
