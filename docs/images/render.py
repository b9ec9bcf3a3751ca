"""Draws NAME.png beside this file from NAME.vtu, its argument. Needs the PyPI packages vtk, matplotlib and pillow."""

import sys
from pathlib import Path

import numpy as np
import vtk  # type: ignore[import-untyped]
from matplotlib import colormaps
from PIL import Image

SIZE = (900, 560)
# The heat sink is seen from the chip's side.
CAMERAS: dict[str, dict[str, tuple[float, ...]]] = {
    "heat_sink": {"position": (-0.006, -0.121, -0.096), "focal_point": (-0.006, 0, 0.019), "view_up": (0, 0, -1)},
    "pipe": {"position": (0.01, 0, 0.41), "focal_point": (0.01, 0, 0)},
}


def main() -> None:
    name = Path(sys.argv[1]).stem
    reader = vtk.vtkXMLUnstructuredGridReader(file_name=sys.argv[1])
    surface = vtk.vtkDataSetSurfaceFilter(nonlinear_subdivision_level=1)
    pipeline = reader >> vtk.vtkStaticCleanUnstructuredGrid(tolerance=1e-7) >> surface
    shape = (pipeline >> vtk.vtkPolyDataNormals(feature_angle=40))()

    colours = vtk.vtkLookupTable(number_of_table_values=24)
    for index, colour in enumerate(colormaps["plasma"](np.linspace(0, 1, 24))):
        colours.SetTableValue(index, *colour)
    mapper = vtk.vtkPolyDataMapper(input_data=shape, lookup_table=colours, scalar_range=shape.GetScalarRange())
    mapper.InterpolateScalarsBeforeMappingOn()
    body = vtk.vtkActor(mapper=mapper)
    body.GetProperty().SetAmbient(0.3)
    body.GetProperty().SetDiffuse(0.75)
    legend = vtk.vtkScalarBarActor(lookup_table=colours, title="K above\nthe air\n", label_format="%.1f", text_pad=8)
    legend.SetPosition(0.89, 0.2)
    legend.SetPosition2(0.08, 0.65)
    legend.UnconstrainedFontSizeOn()
    for text in legend.GetTitleTextProperty(), legend.GetLabelTextProperty():
        text.ShallowCopy(vtk.vtkTextProperty(color=(0.1, 0.1, 0.1), font_size=32))

    renderer = vtk.vtkRenderer(background=(1, 1, 1))
    renderer.AddViewProp(body)
    renderer.AddViewProp(legend)
    renderer.SetActiveCamera(vtk.vtkCamera(**CAMERAS[name]))
    renderer.ResetCameraClippingRange()
    window = vtk.vtkRenderWindow(off_screen_rendering=True, size=(2 * SIZE[0], 2 * SIZE[1]), multi_samples=0)
    window.AddRenderer(renderer)
    window.Render()
    pixels = np.asarray(vtk.vtkWindowToImageFilter(input=window)().GetPointData().GetScalars())
    image = Image.fromarray(pixels.reshape(2 * SIZE[1], 2 * SIZE[0], 3)[::-1]).resize(SIZE)
    image.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
