//! Meshes.

use crate::call::{Outcome, choose, released};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use std::path::PathBuf;
use sumfact::{Bodies, MeshOptions};

#[pyclass(frozen, module = "sumfact._native")]
pub struct Mesh(pub sumfact::Mesh);

type Names = Vec<(i64, String)>;

fn bodies_named(name: &str) -> Outcome<Bodies> {
    choose("choice for bodies", name, &[Bodies::Refuse, Bodies::Fuse, Bodies::Apart])
}

#[pymethods]
impl Mesh {
    /// `sizes` are the dimension, the space dimension and the order.
    #[staticmethod]
    fn from_arrays(
        py: Python<'_>,
        sizes: [usize; 3],
        points: PyBuffer<f64>,
        cells: PyBuffer<usize>,
        regions: (PyBuffer<i64>, Names),
        boundaries: (PyBuffer<usize>, PyBuffer<i64>, Names),
        bodies: &str,
    ) -> Outcome<Self> {
        let (points, cells, faces) = (points.to_vec(py)?, cells.to_vec(py)?, boundaries.0.to_vec(py)?);
        let (region_ids, boundary_ids) = (regions.0.to_vec(py)?, boundaries.1.to_vec(py)?);
        released(py, || {
            let mesh =
                sumfact::Mesh::builder(sizes[0], &points, &cells).space_dimension(sizes[1]).geometry_order(sizes[2]);
            let mesh = mesh.regions(&region_ids).boundaries(&faces, &boundary_ids).bodies(bodies_named(bodies)?);
            let mesh = regions.1.iter().fold(mesh, |mesh, (id, name)| mesh.region_name(*id, name));
            Ok(Self(boundaries.2.iter().fold(mesh, |mesh, (id, name)| mesh.boundary_name(*id, name)).build()?))
        })
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, bodies: &str) -> Outcome<Self> {
        released(py, || Ok(Self(MeshOptions::default().bodies(bodies_named(bodies)?).read(path)?)))
    }

    #[staticmethod]
    fn parse(py: Python<'_>, contents: &[u8], bodies: &str) -> Outcome<Self> {
        let options = MeshOptions::default().bodies(bodies_named(bodies)?);
        released(py, || Ok(Self(sumfact::internal::parse_mesh_with(contents, &options)?)))
    }

    #[staticmethod]
    fn unit_box(py: Python<'_>, cells: Vec<usize>) -> Outcome<Self> {
        released(py, || Ok(Self(sumfact::Mesh::unit_box(cells)?)))
    }

    fn refine(&self, py: Python<'_>, times: usize) -> Outcome<Self> {
        released(py, || Ok(Self(self.0.refine(times)?)))
    }

    /// Returns the dimension, the space dimension, the number of cells and the order.
    fn sizes(&self) -> (usize, usize, usize, usize) {
        (self.0.dimension(), self.0.space_dimension(), self.0.cells(), self.0.geometry_order())
    }

    fn measure(&self, py: Python<'_>) -> Outcome<f64> {
        released(py, || Ok(self.0.measure()?))
    }

    fn groups(&self, of_faces: bool) -> Vec<(i64, Option<String>, usize)> {
        let groups = if of_faces { self.0.boundaries() } else { self.0.regions() };
        groups.into_iter().map(|group| (group.id, group.name, group.count)).collect()
    }

    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    fn cell_tags(&self) -> Outcome<Vec<u64>> {
        (0..self.0.cells()).map(|cell| Ok(self.0.cell_tag(cell)?)).collect()
    }
}
