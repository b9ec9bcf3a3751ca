//! The shapes of some cells or faces, on a device.

use super::{ConstraintMap, Geometry, Jet, Port, Remoteness};
use crate::Device;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::element::{Element, Family};
use sumfact_core::expr::{Expr, Graph, gradient};
use sumfact_core::form::Layout;
use sumfact_core::line::Line;
use sumfact_core::{Precision, Restriction, Result};
use sumfact_mesh::{Face, Mesh};
use sumfact_runtime::{Backend, Storage};

/// The simplest kind of map that describes every cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mapping {
    /// J is constant in a cell.
    Affine,
    /// The corners decide the map.
    Multilinear,
    /// The map is a polynomial of this order.
    Curved(usize),
}

/// Cells on a device. Everything but a cell's first corner is relative to it, so `f32` keeps its digits far from 0.
pub(crate) struct Domain {
    pub device: Device,
    pub precision: Precision,
    pub cells: usize,
    /// If these are a run of the mesh's cells: the first, and the number of all. Otherwise 0 and `cells`.
    pub within: (usize, usize),
    pub dimension: usize,
    pub space_dimension: usize,
    pub mapping: Mapping,
    /// The vector that multiplies each of the [`monomials`] of a cell.
    terms: Arc<Storage>,
    /// The nodes of curved cells.
    nodes: Option<Arc<Storage>>,
    /// The same cells in `f64` on the host, if these are in `f32` and too far from the origin for their positions.
    pub exact: Option<Box<Self>>,
    /// The coordinates beyond the dimension of space, which are the same everywhere.
    level: [f64; 3],
}

impl Domain {
    /// Takes all cells of a mesh.
    pub fn of_mesh(device: &Device, precision: Precision, mesh: &Mesh) -> Result<Self> {
        let (sizes, nodes) = ((mesh.cells(), mesh.dimension()), |cell| mesh.cell_nodes(cell).into());
        let is_remote = precision == Precision::Single && Remoteness::of(mesh).needs_f64();
        let exact = is_remote.then(|| Self::of_mesh(&Device::cpu(), Precision::Double, mesh));
        Self::new(device, precision, mesh, sizes, nodes)?.with_exact(exact)
    }

    fn with_exact(self, exact: Option<Result<Self>>) -> Result<Self> {
        Ok(Self { exact: exact.transpose()?.map(Box::new), ..self })
    }

    /// Takes a run of the cells of a mesh.
    pub fn of_run(&self, mesh: &Mesh, cells: Range<usize>) -> Result<Self> {
        let nodes = |i: usize| mesh.cell_nodes(cells.start + i).into();
        let run = Self::new(&self.device, self.precision, mesh, (cells.len(), mesh.dimension()), nodes)?;
        let exact = self.exact.as_ref().map(|exact| exact.of_run(mesh, cells.clone()));
        Self { within: (cells.start, mesh.cells()), ..run }.with_exact(exact)
    }

    /// Says whether these are only some of the mesh's cells.
    pub fn is_run(&self) -> bool {
        self.cells < self.within.1
    }

    /// Puts the entries of these cells on the device, from a restriction of all that points into the image of `map`.
    pub fn layout(&self, all: &Restriction, map: &ConstraintMap) -> Result<Layout> {
        let entries = all.entries[self.within.0 * all.per_cell..][..self.cells * all.per_cell].to_vec();
        map.layout(&self.device, self.precision, &Restriction { entries, ..*all })
    }

    /// Takes the cell of each face.
    pub fn behind(&self, mesh: &Mesh, faces: &[Face]) -> Result<Self> {
        let nodes = |i: usize| mesh.cell_nodes(faces[i].cell as usize).into();
        let exact = self.exact.as_ref().map(|exact| exact.behind(mesh, faces));
        Self::new(&self.device, self.precision, mesh, (faces.len(), mesh.dimension()), nodes)?.with_exact(exact)
    }

    /// Takes faces as cells of one dimension less.
    pub fn of_faces(&self, mesh: &Mesh, faces: &[Face]) -> Result<Self> {
        let nodes = |i: usize| mesh.face_nodes(faces[i]).into();
        let exact = self.exact.as_ref().map(|exact| exact.of_faces(mesh, faces));
        Self::new(&self.device, self.precision, mesh, (faces.len(), mesh.dimension() - 1), nodes)?.with_exact(exact)
    }

    fn new<'a>(
        device: &Device,
        precision: Precision,
        mesh: &Mesh,
        (cells, dimension): (usize, usize),
        nodes_of: impl Fn(usize) -> Cow<'a, [f64]>,
    ) -> Result<Self> {
        let (order, space_dimension) = (mesh.order(), mesh.space_dimension());
        let per_component = (order + 1).pow(dimension as u32);
        let mapping = if order > 1 {
            Mapping::Curved(order)
        } else if (0..cells).all(|cell| is_affine(&nodes_of(cell), per_component)) {
            Mapping::Affine
        } else {
            Mapping::Multilinear
        };
        let monomials = monomials(mapping, dimension);
        let terms = Storage::from_cells(device, precision, cells, monomials.len() * space_dimension, |cell, terms| {
            for (component, nodes) in nodes_of(cell).chunks(per_component).enumerate() {
                let all = if order > 1 { [nodes[0]; 8] } else { multilinear(nodes) };
                monomials.iter().enumerate().for_each(|(k, &m)| terms[k * space_dimension + component] = all[m]);
            }
        })?;
        let relative = |cell, numbers: &mut [f64]| {
            for (to, from) in numbers.chunks_mut(per_component).zip(nodes_of(cell).chunks(per_component)) {
                to.iter_mut().zip(from).for_each(|(to, x)| *to = x - from[0]);
            }
        };
        let nodes = (order > 1)
            .then(|| Storage::from_cells(device, precision, cells, space_dimension * per_component, relative));
        let (device, terms, nodes) = (device.clone(), terms.into(), nodes.transpose()?.map(Arc::new));
        let (within, exact, level) = ((0, cells), None, mesh.level());
        Ok(Self { device, precision, cells, within, dimension, space_dimension, mapping, terms, nodes, exact, level })
    }

    /// Makes room for interleaved numbers that a kernel will write, or says what `what` would need.
    pub fn allocate(&self, per_cell: usize, what: &str, remedy: &str) -> Result<Storage> {
        let storage = Storage::interleaved(&self.device, self.precision, self.cells, per_cell);
        self.device.engine().ensure_memory(storage.len as f64 * self.precision.bytes() as f64, what, remedy)?;
        Ok(storage)
    }

    /// Makes interleaved numbers for these cells.
    pub fn store(&self, per_cell: usize, fill: impl FnMut(usize, &mut [f64])) -> Result<Storage> {
        Storage::from_cells(&self.device, self.precision, self.cells, per_cell, fill)
    }

    /// Returns the geometry at points with these `reference` coordinates, and the buffers that it reads.
    pub(super) fn geometry<'g>(
        &self,
        graph: &'g Graph,
        lines: &[Line],
        reference: &[Expr<'g>],
    ) -> (Geometry<'g>, Vec<(Port<'g>, Arc<Storage>)>) {
        let (components, dimension) = (self.space_dimension, self.dimension);
        let monomials = monomials(self.mapping, dimension);
        let terms = graph.variables(monomials.len() * components);
        let mut bound = vec![(Port::plain(Layout::Interleaved, [1; 3], &terms), self.terms.clone())];
        let (position, rows): (Vec<_>, Vec<_>) =
            if let (Mapping::Curved(order), Some(nodes)) = (self.mapping, &self.nodes) {
                let element = Element { family: Family::H1, order, dimension, components };
                let jet = Jet::new(graph, Layout::Interleaved, element, lines);
                bound.push((jet.port, nodes.clone()));
                jet.slots.iter().zip(&terms).map(|(slots, &origin)| (origin + slots[0], slots[1..].to_vec())).unzip()
            } else {
                let coordinate = |component: usize| {
                    let mut all = vec![Expr::default(); 1 << dimension];
                    monomials.iter().enumerate().for_each(|(k, &m)| all[m] = terms[k * components + component]);
                    // Horner's rule, with x first: the innermost loop of a GPU kernel runs along z.
                    reference.iter().fold(all, |all, &x| all.chunks(2).map(|pair| pair[0] + pair[1] * x).collect())[0]
                };
                (0..components).map(coordinate).map(|x| (x, gradient(x, reference))).unzip()
            };
        let tangents = (0..dimension).map(|axis| rows.iter().map(|row| row[axis]).collect()).collect();
        let mut geometry = Geometry::new(&position, tangents, terms[components..].to_vec());
        (components..3).for_each(|axis| geometry.position[axis] = self.level[axis].into());
        (geometry, bound)
    }
}

/// Lists the monomials whose factors are stored, with a bit for each axis in them.
fn monomials(mapping: Mapping, dimension: usize) -> Vec<usize> {
    let degree = match mapping {
        Mapping::Curved(_) => 0,
        Mapping::Affine => 1,
        Mapping::Multilinear => 3,
    };
    (0..1_usize << dimension).filter(|monomial| monomial.count_ones() <= degree).collect()
}

/// Returns the factor of each monomial from the values at the corners.
fn multilinear(corners: &[f64]) -> [f64; 8] {
    let mut terms = [0.0; 8];
    terms[..corners.len()].copy_from_slice(corners);
    for bit in [1, 2, 4] {
        (0..corners.len()).filter(|m| m & bit != 0).for_each(|m| terms[m] -= terms[m ^ bit]);
    }
    terms
}

/// Says whether the mixed terms of a multilinear cell are no more than the rounding of its coordinates.
fn is_affine(nodes: &[f64], corners: usize) -> bool {
    nodes.chunks(corners).all(|values| {
        let noise = 4.0 * f64::EPSILON * values.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let terms = multilinear(values);
        [3, 5, 6, 7].iter().all(|&m| terms[m].abs() <= noise)
    })
}
