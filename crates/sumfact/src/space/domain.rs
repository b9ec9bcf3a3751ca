//! The shapes of some cells or faces, on a device.

use super::{ConstraintMap, Remoteness, SparseMap};
use crate::Device;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::form::Layout;
use sumfact_core::shape::{CellShape, ReferenceCell};
use sumfact_core::{Entry, Precision, Restriction, Result, ensure};
use sumfact_mesh::{Face, Mesh, Stencil};
use sumfact_runtime::{Backend, Storage};

/// The simplest kind of map that describes every cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mapping {
    /// J is constant in a cell.
    Affine,
    /// The corners of a tensor cell decide the map.
    Multilinear,
    /// The map is a function of the `h1` element of this order.
    Curved(usize),
}

/// The part of one batch of a mesh that a [`Domain`] has.
#[derive(Clone)]
pub(crate) enum Support {
    /// Consecutive cells, and usually all.
    Cells(Range<usize>),
    /// Faces, as cells of one dimension less that all have this reference cell.
    Faces(Vec<Face>, ReferenceCell),
    /// The cell behind each face. With `Some(side)`, the quadrature points lie on the face, and every face is on that
    /// side of its cell. In a tensor cell it may also be on the opposite side.
    BehindFaces(Vec<Face>, Option<usize>),
}

/// The shapes of some cells or faces, on a device. Everything but a cell's first corner is relative to that, so `f32`
/// keeps its digits far from 0.
pub(crate) struct Domain {
    pub device: Device,
    pub precision: Precision,
    pub mesh: Arc<Mesh>,
    /// Which of the mesh's batches the cells belong to.
    pub batch: usize,
    pub support: Support,
    /// The reference cell of the cells or faces.
    pub cell: ReferenceCell,
    /// How many cells or faces there are.
    pub cells: usize,
    pub dimension: usize,
    pub mapping: Mapping,
    /// The vector that multiplies each of the [`monomials`](Mapping::monomials) of a cell.
    pub map_coefficients: Arc<Storage>,
    /// The nodes of curved cells.
    pub nodes: Option<Arc<Storage>>,
    /// For integrals over the faces of tensor cells: the axis that they are normal to, and each one's place along it, 0 or 1.
    pub ends: Option<(usize, Arc<Storage>)>,
    /// The same cells in `f64` on the host, if these are in `f32` and too far from the origin for their positions.
    pub exact: Option<Box<Self>>,
}

impl Domain {
    /// Takes all cells of a mesh, batch by batch.
    pub fn of_mesh(device: &Device, precision: Precision, mesh: &Arc<Mesh>) -> Result<Arc<[Arc<Self>]>> {
        let is_remote = precision == Precision::Single && Remoteness::of(mesh).needs_f64();
        let all =
            mesh.batches().iter().enumerate().map(|(number, batch)| (number, Support::Cells(batch.cells.clone())));
        all.map(|part| Self::new(device, precision, mesh, part, is_remote).map(Arc::new)).collect()
    }

    /// Takes another part of the same batch.
    pub fn over(&self, support: Support) -> Result<Self> {
        Self::new(&self.device, self.precision, &self.mesh, (self.batch, support), self.exact.is_some())
    }

    /// Returns those of some sorted faces that belong to the batch.
    pub fn own<'a>(&self, faces: &'a [Face]) -> &'a [Face] {
        self.mesh.batches()[self.batch].faces(faces)
    }

    /// Sorts the batch's share of some faces into the sets that one kernel can integrate over: as cells of their own if
    /// they are `traces`, and otherwise with the cells behind them. All ranks get equally many.
    pub fn on_faces(&self, faces: &[Face], traces: bool) -> Vec<Support> {
        let cell = self.mesh.batches()[self.batch].cell;
        let sides = || (0..6).take(2 * cell.shape.dimension()).filter(|&side| cell.shape.side(side).is_some());
        let first_alike = |side: usize| match cell.shape.is_tensor() {
            _ if traces => sides().find(|&other| cell.face(other) == cell.face(side)).unwrap_or(side),
            true => side / 2 * 2,
            false => side,
        };
        let support = |side: usize| {
            let faces = self.own(faces).iter().copied().filter(|face| first_alike(face.side.into()) == side).collect();
            if traces { Support::Faces(faces, cell.face(side)) } else { Support::BehindFaces(faces, Some(side)) }
        };
        sides().filter(|&side| first_alike(side) == side).map(support).collect()
    }

    /// Returns the faces, unless these are simply cells.
    pub fn faces(&self) -> Option<&[Face]> {
        match &self.support {
            Support::Cells(_) => None,
            Support::Faces(faces, _) | Support::BehindFaces(faces, _) => Some(faces),
        }
    }

    /// Returns the side of the cells that the points lie on, if they do.
    pub fn side(&self) -> Option<usize> {
        if let Support::BehindFaces(_, side) = self.support { side } else { None }
    }

    /// Says whether these are all cells of the mesh.
    pub fn is_whole(&self) -> bool {
        self.faces().is_none() && self.mesh.batches().len() == 1 && self.cells == self.mesh.cells()
    }

    /// Returns the number in the mesh of each cell, or of the cell behind each face.
    pub fn mesh_cells(&self) -> impl Iterator<Item = usize> {
        let run = if let Support::Cells(run) = &self.support { run.clone() } else { 0..0 };
        run.chain(self.faces().into_iter().flatten().map(|face| face.cell as usize))
    }

    /// Returns the element that a space has here, and its restriction.
    pub fn restriction(&self, space: &ConstraintMap) -> (Element, Restriction) {
        let (numbering, element) = (&space.numbering, space.numbering.element(self.batch));
        if let Support::Faces(faces, cell) = &self.support {
            return (element.trace(*cell), numbering.trace(self.batch, element.trace(*cell), faces));
        }
        let mut entries = Vec::with_capacity(self.cells * element.size());
        self.mesh_cells().for_each(|cell| entries.extend_from_slice(numbering.cell(cell)));
        (element, Restriction { entries, ..*numbering.restriction(self.batch) })
    }

    /// Returns the element that a space has here, and its restriction on the device.
    pub fn layout(&self, space: &ConstraintMap) -> Result<(Element, Layout)> {
        if self.faces().is_none() && self.cells == self.mesh.batches()[self.batch].cells.len() {
            return Ok((space.numbering.element(self.batch), space.cells[self.batch].clone()));
        }
        let (element, restriction) = self.restriction(space);
        Ok((element, space.layout(&self.device, self.precision, &restriction)?))
    }

    /// Returns the layout of numbers at the points of these cells in an array for the whole mesh: by cell, then one of
    /// `entries`, then point. Each entry has `room` for that many points.
    pub fn by_point(&self, entries: usize, points: usize, room: usize) -> Result<Layout> {
        if self.is_whole() {
            return Ok(Layout::Contiguous);
        }
        let (len, limit) = (self.mesh.cells().saturating_mul(entries * room), Entry::MAX_LEN);
        ensure!(len <= limit, Limit, "{len} numbers at the points of one rank are above {limit}; use more ranks");
        let rows = self.mesh_cells().flat_map(|cell| cell * entries..(cell + 1) * entries);
        let places = rows.flat_map(|row| row * room..row * room + points).map(|place| Entry::new(place, false));
        let restriction = Restriction { len, per_cell: entries * points, entries: places.collect(), element: None };
        SparseMap::default().layout(&self.device, self.precision, &restriction)
    }

    fn new(
        device: &Device,
        precision: Precision,
        mesh: &Arc<Mesh>,
        part: (usize, Support),
        is_remote: bool,
    ) -> Result<Self> {
        let (batch, support) = part;
        let (cells, cell) = match &support {
            Support::Cells(run) => (run.len(), mesh.batches()[batch].cell),
            Support::Faces(faces, cell) => (faces.len(), *cell),
            Support::BehindFaces(faces, _) => (faces.len(), mesh.batches()[batch].cell),
        };
        let nodes_of = |k: usize| -> Cow<'_, [f64]> {
            match &support {
                Support::Cells(run) => mesh.cell_nodes(run.start + k).into(),
                Support::Faces(faces, _) => mesh.face_nodes(faces[k]).into(),
                Support::BehindFaces(faces, _) => mesh.cell_nodes(faces[k].cell as usize).into(),
            }
        };
        let (order, space_dimension, shape, dimension) =
            (mesh.order(), mesh.space_dimension(), cell.shape, cell.shape.dimension());
        let per_component = (order + 1).pow(dimension as u32);
        let mapping = match order {
            1 if shape == CellShape::simplex(dimension) || (0..cells).all(|k| is_affine(&nodes_of(k), shape)) => {
                Mapping::Affine
            }
            1 if shape.is_tensor() => Mapping::Multilinear,
            _ => Mapping::Curved(order),
        };
        let monomials = mapping.monomials(dimension);
        let terms = Storage::from_cells(device, precision, cells, monomials.len() * space_dimension, |cell, terms| {
            for (component, nodes) in nodes_of(cell).chunks(per_component).enumerate() {
                let all = (mapping == Mapping::Multilinear).then(|| multilinear(nodes));
                let term = |m: usize| all.map_or(if m == 0 { nodes[0] } else { nodes[m] - nodes[0] }, |all| all[m]);
                monomials.iter().enumerate().for_each(|(k, &m)| terms[k * space_dimension + component] = term(m));
            }
        })?;
        let is_curved = matches!(mapping, Mapping::Curved(_));
        let stencil = (is_curved && !shape.is_tensor()).then(|| Stencil::from_cube(shape, order));
        let (count, mut own) = (Element::lagrange(shape, order).size(), Vec::new());
        let relative = |cell, numbers: &mut [f64]| {
            let nodes = nodes_of(cell);
            own.clear();
            stencil.iter().for_each(|stencil| stencil.apply(&nodes, &mut own));
            for (to, from) in
                numbers.chunks_mut(count).zip(if own.is_empty() { &nodes[..] } else { &own }.chunks(count))
            {
                to.iter_mut().zip(from).for_each(|(to, x)| *to = x - from[0]);
            }
        };
        let nodes = is_curved.then(|| Storage::from_cells(device, precision, cells, space_dimension * count, relative));
        let ends = match &support {
            Support::BehindFaces(faces, Some(side)) if shape.is_tensor() => {
                let high =
                    Storage::from_cells(device, precision, cells, 1, |k, end| end[0] = faces[k].is_high().into());
                Some((side / 2, high?.into()))
            }
            _ => None,
        };
        let exact =
            is_remote.then(|| Self::new(&Device::cpu(), Precision::Double, mesh, (batch, support.clone()), false));
        let (nodes, exact) = (nodes.transpose()?.map(Arc::new), exact.transpose()?.map(Box::new));
        let (device, mesh, map_coefficients) = (device.clone(), mesh.clone(), terms.into());
        Ok(Self {
            device,
            precision,
            mesh,
            batch,
            support,
            cell,
            cells,
            dimension,
            mapping,
            map_coefficients,
            nodes,
            ends,
            exact,
        })
    }

    /// Makes room for interleaved or stored numbers that a kernel will write, or says what `what` would need.
    pub fn allocate(&self, layout: &Layout, per_cell: usize, what: &str, remedy: &str) -> Result<Storage> {
        let engine = self.device.engine();
        let spare = if matches!(layout, Layout::Stored) { engine.spare_cells(self.precision) } else { 0 };
        let storage = Storage::interleaved(&self.device, self.precision, self.cells + spare, per_cell);
        engine.ensure_memory(storage.len as f64 * self.precision.bytes() as f64, what, remedy)?;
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

/// Says whether the mixed terms of a straight cell are no more than the rounding of its coordinates. Those that come
/// from the collapse of its cube do not count.
fn is_affine(nodes: &[f64], shape: CellShape) -> bool {
    let mixed: &[usize] = match shape {
        CellShape::Prism => &[5, 6],
        CellShape::Pyramid => &[3],
        _ => &[3, 5, 6, 7],
    };
    nodes.chunks(1 << shape.dimension()).all(|values| {
        let noise = 4.0 * f64::EPSILON * values.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let terms = multilinear(values);
        mixed.iter().all(|&m| terms[m].abs() <= noise)
    })
}
