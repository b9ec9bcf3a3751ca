//! The shapes of some cells or faces, on a device.

use super::{ConstraintMap, Remoteness};
use crate::Device;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::form::Layout;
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

/// The part of a mesh that a [`Domain`] has.
#[derive(Clone)]
pub(crate) enum Support {
    /// Consecutive cells, and usually all.
    Cells(Range<usize>),
    /// Faces, as cells of one dimension less.
    Faces(Vec<Face>),
    /// The cell behind each face. With `Some(axis)`, every face is normal to that axis of its cell, and the quadrature
    /// points lie on the face.
    BehindFaces(Vec<Face>, Option<usize>),
}

/// The shapes of some cells or faces, on a device. Everything but a cell's first corner is relative to that, so `f32`
/// keeps its digits far from 0.
pub(crate) struct Domain {
    pub device: Device,
    pub precision: Precision,
    pub mesh: Arc<Mesh>,
    pub support: Support,
    /// How many cells or faces there are.
    pub cells: usize,
    pub dimension: usize,
    pub mapping: Mapping,
    /// The vector that multiplies each of the [`monomials`](Mapping::monomials) of a cell.
    pub map_coefficients: Arc<Storage>,
    /// The nodes of curved cells.
    pub nodes: Option<Arc<Storage>>,
    /// For integrals over the faces of cells: the axis that they are normal to, and each one's place along it, 0 or 1.
    pub ends: Option<(usize, Arc<Storage>)>,
    /// The same cells in `f64` on the host, if these are in `f32` and too far from the origin for their positions.
    pub exact: Option<Box<Self>>,
}

impl Domain {
    /// Takes all cells of a mesh.
    pub fn of_mesh(device: &Device, precision: Precision, mesh: &Arc<Mesh>) -> Result<Self> {
        let is_remote = precision == Precision::Single && Remoteness::of(mesh).needs_f64();
        Self::new(device, precision, mesh, Support::Cells(0..mesh.cells()), is_remote)
    }

    /// Takes another part of the same mesh.
    pub fn over(&self, support: Support) -> Result<Self> {
        Self::new(&self.device, self.precision, &self.mesh, support, self.exact.is_some())
    }

    /// Returns the faces, unless these are simply cells.
    pub fn faces(&self) -> Option<&[Face]> {
        match &self.support {
            Support::Cells(_) => None,
            Support::Faces(faces) | Support::BehindFaces(faces, _) => Some(faces),
        }
    }

    /// Says whether these are all cells of the mesh.
    pub fn is_whole(&self) -> bool {
        self.faces().is_none() && self.cells == self.mesh.cells()
    }

    /// Returns the rows that these cells have in a restriction of all cells.
    pub fn rows(&self, all: &Restriction) -> Restriction {
        let entries = match &self.support {
            Support::Cells(run) => all.entries[run.start * all.per_cell..run.end * all.per_cell].to_vec(),
            _ => self.faces().into_iter().flatten().flat_map(|face| all.cell(face.cell as usize)).copied().collect(),
        };
        Restriction { entries, ..*all }
    }

    /// Returns the element that a space has here, and its restriction.
    pub fn restriction(&self, space: &ConstraintMap) -> (Element, Restriction) {
        match &self.support {
            Support::Faces(faces) => space.numbering.trace(faces),
            _ => (space.numbering.element(), self.rows(space.numbering.restriction())),
        }
    }

    /// Returns the element that a space has here, and its restriction on the device.
    pub fn layout(&self, space: &ConstraintMap) -> Result<(Element, Layout)> {
        if self.is_whole() {
            return Ok((space.numbering.element(), space.cells.clone()));
        }
        let (element, restriction) = self.restriction(space);
        Ok((element, space.periodic.layout(&self.device, self.precision, &restriction)?))
    }

    fn new(device: &Device, precision: Precision, mesh: &Arc<Mesh>, support: Support, is_remote: bool) -> Result<Self> {
        let (cells, dimension) = match &support {
            Support::Cells(run) => (run.len(), mesh.dimension()),
            Support::Faces(faces) => (faces.len(), mesh.dimension() - 1),
            Support::BehindFaces(faces, _) => (faces.len(), mesh.dimension()),
        };
        let nodes_of = |k: usize| -> Cow<'_, [f64]> {
            match &support {
                Support::Cells(run) => mesh.cell_nodes(run.start + k).into(),
                Support::Faces(faces) => mesh.face_nodes(faces[k]).into(),
                Support::BehindFaces(faces, _) => mesh.cell_nodes(faces[k].cell as usize).into(),
            }
        };
        let (order, space_dimension) = (mesh.order(), mesh.space_dimension());
        let per_component = (order + 1).pow(dimension as u32);
        let mapping = if order > 1 {
            Mapping::Curved(order)
        } else if (0..cells).all(|cell| is_affine(&nodes_of(cell), per_component)) {
            Mapping::Affine
        } else {
            Mapping::Multilinear
        };
        let monomials = mapping.monomials(dimension);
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
        let ends = match &support {
            Support::BehindFaces(faces, Some(axis)) => {
                let high =
                    Storage::from_cells(device, precision, cells, 1, |k, end| end[0] = faces[k].is_high().into());
                Some((*axis, high?.into()))
            }
            _ => None,
        };
        let exact = is_remote.then(|| Self::new(&Device::cpu(), Precision::Double, mesh, support.clone(), false));
        let (nodes, exact) = (nodes.transpose()?.map(Arc::new), exact.transpose()?.map(Box::new));
        let (device, mesh, map_coefficients) = (device.clone(), mesh.clone(), terms.into());
        Ok(Self { device, precision, mesh, support, cells, dimension, mapping, map_coefficients, nodes, ends, exact })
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
}

impl Mapping {
    /// Lists the monomials whose factors are stored, with a bit for each axis in them.
    pub fn monomials(self, dimension: usize) -> Vec<usize> {
        let degree = match self {
            Self::Curved(_) => 0,
            Self::Affine => 1,
            Self::Multilinear => 3,
        };
        (0..1_usize << dimension).filter(|monomial| monomial.count_ones() <= degree).collect()
    }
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
