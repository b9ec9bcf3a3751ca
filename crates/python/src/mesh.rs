//! Meshes.

use crate::call::{Result, choose, without_gil};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use std::path::PathBuf;
use sumfact::internal::{BODIES, ElementBuilder, Labels, build_mesh};
use sumfact::{Bodies, MeshOptions};
use sumfact_core::error;
use sumfact_core::shape::SHAPES;

#[pyclass(frozen, module = "sumfact._native")]
pub struct Mesh(pub sumfact::Mesh);

type Names = Vec<(i64, String)>;

/// A flat copy of a NumPy array.
pub struct Array<T>(pub Vec<T>);

impl<T: Element> FromPyObject<'_, '_> for Array<T> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        PyBuffer::get(&array)?.to_vec(array.py()).map(Self)
    }
}

/// Elements of one of Gmsh's types: that type, the tag, group and entity of each, and all their nodes' tags.
type Block = (i64, Array<u64>, Array<u64>);

/// A periodic entity, its master, the map from that, and the pairs of their nodes' tags.
type Link = ((usize, i64), i64, Vec<f64>, Array<u64>);

fn bodies_named(name: &str) -> Result<Bodies> {
    choose("choice for bodies", name, BODIES)
}

#[pymethods]
impl Mesh {
    /// `sizes` are the dimension, the space dimension and the order. `cells` has the points, and the name of each run's
    /// shape with its count of cells.
    #[staticmethod]
    fn from_arrays(
        py: Python<'_>,
        sizes: [usize; 3],
        points: Array<f64>,
        cells: (Array<usize>, Vec<(String, usize)>),
        regions: (Array<i64>, Names),
        boundaries: (Array<usize>, Array<i64>, Names),
        bodies: &str,
    ) -> Result<Self> {
        let ((region_ids, region_names), (faces, face_ids, boundary_names)) = (regions, boundaries);
        without_gil(py, || {
            let mut shapes = Vec::new();
            for (name, count) in &cells.1 {
                let count = if cells.1.len() == 1 { 1 } else { *count };
                shapes.extend(std::iter::repeat_n(choose("shape", name, &SHAPES[1..])?, count));
            }
            let mesh =
                sumfact::Mesh::builder(sizes[0], &points.0, &cells.0.0).shapes(&shapes).space_dimension(sizes[1]);
            let mesh = mesh.geometry_order(sizes[2]).regions(&region_ids.0).boundaries(&faces.0, &face_ids.0);
            let mesh = region_names.iter().fold(mesh, |mesh, (id, name)| mesh.region_name(*id, name));
            let mesh = boundary_names.iter().fold(mesh, |mesh, (id, name)| mesh.boundary_name(*id, name));
            Ok(Self(mesh.bodies(bodies_named(bodies)?).build()?))
        })
    }

    /// `nodes` has the tags, the coordinates, and for all nodes or none the dimension and the tag of an entity.
    #[staticmethod]
    fn from_elements(
        py: Python<'_>,
        nodes: (Array<u64>, Array<f64>, Array<u64>),
        blocks: Vec<Block>,
        names: Vec<((usize, i64), String)>,
        links: Vec<Link>,
        bodies: &str,
    ) -> Result<Self> {
        let (Array(tags), Array(points), Array(entities)) = nodes;
        without_gil(py, || {
            let mut mesh = ElementBuilder::new(4 * tags.len());
            let mut entities = entities.chunks_exact(2).map(|entity| (entity[0] as usize, entity[1] as i64));
            for (&tag, &point) in tags.iter().zip(points.as_chunks().0) {
                mesh.add_node(tag, point, entities.next())?;
            }
            for (gmsh_type, Array(elements), Array(nodes)) in blocks {
                let (elements, given, mut nodes) = (elements.as_chunks().0, nodes.len(), nodes.into_iter());
                let count = elements.len();
                let misfit = || error!(Mesh, "{count} elements of Gmsh's type {gmsh_type} cannot have {given} nodes");
                for &[tag, group, entity] in elements {
                    let labels = Labels { group: group as i64, entity: entity as i64, partition: 0 };
                    mesh.add_element(gmsh_type, tag, labels, || nodes.next().ok_or_else(misfit))?;
                }
                nodes.next().map_or(Ok(()), |_| Err(misfit()))?;
            }
            names.into_iter().for_each(|(group, name)| mesh.name_group(group, name));
            for (entity, master, affine, Array(pairs)) in links {
                mesh.add_periodic(entity, master, &affine, pairs.as_chunks().0);
            }
            Ok(Self(build_mesh(mesh, bodies_named(bodies)?)?))
        })
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, bodies: &str, groups: Option<&str>) -> Result<Self> {
        without_gil(py, || Ok(Self(MeshOptions::default().bodies(bodies_named(bodies)?).groups(groups).read(path)?)))
    }

    #[staticmethod]
    fn unit_box(py: Python<'_>, cells: Vec<usize>) -> Result<Self> {
        without_gil(py, || Ok(Self(sumfact::Mesh::unit_box(cells)?)))
    }

    fn write_vtu(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        without_gil(py, || Ok(self.0.write_vtu(path)?))
    }

    fn refine(&self, py: Python<'_>, times: usize) -> Result<Self> {
        without_gil(py, || Ok(Self(self.0.refine(times)?)))
    }

    fn split(&self, py: Python<'_>) -> Result<Self> {
        without_gil(py, || Ok(Self(self.0.split()?)))
    }

    fn shapes(&self) -> Vec<(String, usize)> {
        self.0.shapes().into_iter().map(|(shape, count)| (shape.to_string(), count)).collect()
    }

    /// Returns the dimension, the space dimension, the number of cells and the order.
    fn sizes(&self) -> (usize, usize, usize, usize) {
        (self.0.dimension(), self.0.space_dimension(), self.0.cells(), self.0.geometry_order())
    }

    fn measure(&self, py: Python<'_>) -> Result<f64> {
        without_gil(py, || Ok(self.0.measure()?))
    }

    fn scale(&self, py: Python<'_>, factor: f64) -> Result<Self> {
        without_gil(py, || Ok(Self(self.0.scale(factor)?)))
    }

    fn axisymmetric(&self, py: Python<'_>) -> Result<Self> {
        without_gil(py, || Ok(Self(self.0.axisymmetric()?)))
    }

    fn is_axisymmetric(&self) -> bool {
        self.0.is_axisymmetric()
    }

    fn groups(&self, members: &str) -> Vec<(i64, Option<String>, usize)> {
        let groups = match members {
            "points" => self.0.point_groups(),
            "edges" => self.0.edge_groups(),
            "faces" => self.0.boundaries(),
            _ => self.0.regions(),
        };
        groups.into_iter().map(|group| (group.id, group.name, group.count)).collect()
    }

    fn point(&self, group: &str) -> Result<Vec<f64>> {
        Ok(self.0.point(group)?)
    }

    fn notices(&self) -> &[String] {
        self.0.notices()
    }

    fn cell_tags(&self) -> Result<Vec<u64>> {
        (0..self.0.cells()).map(|cell| Ok(self.0.cell_tag(cell)?)).collect()
    }
}
