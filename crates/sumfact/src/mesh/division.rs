//! Meshes that are divided among ranks.

use super::Mesh;
use crate::Device;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use sumfact_core::shape::SHAPES;
use sumfact_core::{Result, ensure};
use sumfact_runtime::{Ranks, Reduce};

/// With fewer cells than this for each rank, a mesh is divided anew after a refinement, so that the parts stay even.
const FEW: usize = 128;

/// What the ranks know about a mesh together.
pub(crate) struct Division {
    pub ranks: Ranks,
    /// The number of all cells, and then of the members of each region and each boundary.
    pub(super) counts: Vec<usize>,
    /// The number of cells of each shape.
    pub(super) shapes: [usize; 8],
    /// The undivided mesh, kept while it has fewer than [`FEW`] cells for each rank.
    whole: Option<Arc<sumfact_mesh::Mesh>>,
}

impl Division {
    /// Describes a mesh that one process has.
    pub(super) fn alone(mesh: &sumfact_mesh::Mesh) -> Self {
        let regions = mesh.regions().iter().map(|region| region.members.len());
        let boundaries = mesh.boundaries().iter().map(|boundary| boundary.members.len());
        let counts = std::iter::once(mesh.cells()).chain(regions).chain(boundaries).collect();
        let shapes = SHAPES.map(|shape| if shape.dimension() == mesh.dimension() { mesh.count_of(shape) } else { 0 });
        Self { ranks: Ranks::default(), counts, shapes, whole: None }
    }
}

/// With MPI, every rank of the device's [communicator](crate::DeviceOptions) calls these with the same arguments.
/// Without one, they give the whole mesh.
impl Mesh {
    /// Divides the mesh evenly among the ranks of `device`, and returns this rank's part.
    ///
    /// Spaces, operators and solvers on a part work together across the ranks. [Refine](Self::refine) afterwards, so
    /// that no rank holds the whole of the finer mesh.
    ///
    /// # Errors
    /// If the mesh is a part already, or is not the same on all ranks.
    pub fn partition(&self, device: &Device) -> Result<Self> {
        let ranks = device.among();
        ensure!(self.division.ranks.is_alone(), Argument, "the mesh is divided already; use it as it is");
        if ranks.is_alone() {
            return Ok(self.clone());
        }
        let mut hasher = DefaultHasher::new();
        (bytemuck::cast_slice::<_, u8>(self.inner.nodes()), &self.division.counts).hash(&mut hasher);
        (0..self.cells()).for_each(|cell| self.inner.cell_vertices(cell).hash(&mut hasher));
        let hash = (hasher.finish() >> 12) as f64;
        let [least, negated_most] = ranks.reduce([hash, -hash], Reduce::Min)?;
        ensure!(least == -negated_most, Mesh, "the ranks have different meshes; give each the same one");
        Self::cut(self.inner.clone(), ranks)
    }

    /// Makes this rank's part of a [unit box](Self::unit_box), without making the whole.
    pub fn unit_box_on(device: &Device, cells: impl AsRef<[usize]>) -> Result<Self> {
        let (cells, ranks) = (cells.as_ref(), device.among());
        if ranks.is_alone() || cells.iter().fold(1, |all, &n| n.saturating_mul(all)) < FEW * ranks.count {
            return Self::unit_box(cells)?.partition(device);
        }
        Self::of_part(sumfact_mesh::Mesh::box_subdomain(cells, ranks.rank, ranks.count), ranks, None)
    }

    /// Returns the number of cells on all ranks together. [`cells`](Self::cells) counts those of this one.
    pub fn global_cells(&self) -> usize {
        self.division.counts[0]
    }

    /// Returns a copy with a change that keeps its cells and groups.
    pub(super) fn changed(&self, change: impl Fn(&mut sumfact_mesh::Mesh)) -> Self {
        let copy = |mesh: &sumfact_mesh::Mesh| {
            let mut copy = mesh.clone();
            change(&mut copy);
            copy
        };
        let Division { ranks, counts, shapes, whole } = &*self.division;
        let division = Division {
            ranks: ranks.clone(),
            counts: counts.clone(),
            shapes: *shapes,
            whole: whole.as_deref().map(copy).map(Arc::new),
        };
        Self { division: division.into(), ..Self::new(copy(&self.inner)) }
    }

    /// Refines a part.
    pub(super) fn refine_part(&self, times: usize) -> Result<Self> {
        let Division { ranks, whole, .. } = &*self.division;
        match whole {
            Some(whole) => {
                let finer = whole.ensure_room_to_refine(times, ranks.count).and_then(|()| whole.refine(1));
                Self::cut(ranks.agree(finer)?.into(), ranks)?.refine(times - 1)
            }
            _ => Self::of_part(self.inner.refine(times).map_err(|error| error.context("on one rank")), ranks, None),
        }
    }

    /// Returns the mesh that `change` makes, cell by cell, of this one or of each rank's part.
    pub(super) fn derived(&self, change: impl Fn(&sumfact_mesh::Mesh) -> Result<sumfact_mesh::Mesh>) -> Result<Self> {
        let Division { ranks, whole, .. } = &*self.division;
        match whole {
            _ if ranks.is_alone() => change(&self.inner).map(Self::new),
            Some(whole) => Self::cut(ranks.agree(change(whole))?.into(), ranks),
            None => Self::of_part(change(&self.inner), ranks, None),
        }
    }

    fn cut(whole: Arc<sumfact_mesh::Mesh>, ranks: &Ranks) -> Result<Self> {
        let part = whole.subdomain(ranks.rank, ranks.count);
        Self::of_part(Ok(part), ranks, Some(whole).filter(|whole| whole.cells() < FEW * ranks.count))
    }

    fn of_part(
        part: Result<sumfact_mesh::Mesh>,
        ranks: &Ranks,
        whole: Option<Arc<sumfact_mesh::Mesh>>,
    ) -> Result<Self> {
        let part = Self::new(ranks.agree(part)?);
        let own: Vec<_> = part.division.counts.iter().map(|&count| count as f64).collect();
        let counts = ranks.reduce(own, Reduce::Sum)?.into_iter().map(|count| count as usize).collect();
        let shapes =
            ranks.reduce(part.division.shapes.map(|count| count as f64), Reduce::Sum)?.map(|count| count as usize);
        Ok(Self { division: Division { ranks: ranks.clone(), counts, shapes, whole }.into(), ..part })
    }
}
