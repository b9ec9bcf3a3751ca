//! A mesh before it is checked, and the limits on its size.

use crate::{Bodies, Face, LocalEntity, Marks, Periodicity, geometry, locality, sets::ascending};
use rayon::prelude::*;
use std::fmt::Display;
use sumfact_core::element::MAX_DENSE_ORDER;
use sumfact_core::shape::{CellShape, ReferenceCell};
use sumfact_core::{Result, budget::ensure_memory, ensure, line::MAX_POINTS};

/// The most cells in a mesh. All their vertices, edges and faces can then be numbered in 32 bits.
pub const MAX_CELLS: usize = 150_000_000;
/// The highest order of the cells' maps.
pub const MAX_GEOMETRY_ORDER: usize = MAX_POINTS - 1;

/// A region, which is a numbered set of cells, or a boundary, which is one of faces. Groups may overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group<M> {
    /// The number that the source gave it.
    pub id: i64,
    /// The name that the source gave it.
    pub name: Option<String>,
    /// The cells or faces.
    pub members: Vec<M>,
}

impl<M> Group<M> {
    /// Returns the same group with other members.
    pub(crate) fn with<N>(&self, members: impl IntoIterator<Item = N>) -> Group<N> {
        Group { id: self.id, name: self.name.clone(), members: members.into_iter().collect() }
    }
}

/// Cells as a file or a program gives them, in any order and orientation. [`Mesh::new`](crate::Mesh::new) checks them
/// and finds their topology.
#[derive(Clone, Debug, Default)]
pub struct RawMesh {
    /// The dimension d of the cells.
    pub dimension: usize,
    /// The number of coordinates of a point.
    pub space_dimension: usize,
    /// The order of the cells' maps.
    pub order: usize,
    /// The reference cell of each cell. It is empty if they are all tensor cells.
    pub reference_cells: Vec<ReferenceCell>,
    /// The different reference cells of all ranks, ascending, once the cells are sorted by them.
    pub batch_cells: Vec<ReferenceCell>,
    /// A vertex id for each of the cube's 2^d corners in each cell, x fastest. Some ids may be unused. The copies of a
    /// periodic vertex have one id, unless `periodicity` pairs them.
    pub vertices: Vec<u32>,
    /// Coordinates by cell, component and node, at the cube's (order + 1)^d Gauss–Lobatto nodes with x fastest.
    pub nodes: Vec<f64>,
    /// The coordinates beyond the space dimension, such as the height of a plane mesh. The others are zero.
    pub level: [f64; 3],
    /// What the source calls each cell, for messages.
    pub tags: Vec<u64>,
    /// Groups of cells. Cells in none get a region of their own.
    pub regions: Vec<Group<u32>>,
    /// Groups of faces, each face given by its vertex ids in any order, padded with `u32::MAX`.
    pub boundaries: Vec<Group<[u32; 4]>>,
    /// The groups of points and of edges.
    pub marks: Marks,
    /// The largest radius, if the mesh is the section of a body of revolution.
    pub outer_radius: Option<f64>,
    /// How the mesh is joined to itself, beyond what the vertex ids say.
    pub periodicity: Periodicity,
    /// What to do about bodies that touch or overlap.
    pub bodies: Bodies,
    /// What the user should know about how the source was read.
    pub notices: Vec<String>,
}

impl RawMesh {
    /// Returns the number of coordinates in a cell.
    pub(crate) fn cell_size(&self) -> usize {
        self.space_dimension * (self.order + 1).pow(self.dimension as u32)
    }

    pub(crate) fn cell_nodes(&self, cell: usize) -> &[f64] {
        &self.nodes[cell * self.cell_size()..][..self.cell_size()]
    }

    pub(crate) fn cell_vertices(&self, cell: usize) -> &[u32] {
        &self.vertices[cell << self.dimension..][..1 << self.dimension]
    }

    #[inline]
    pub(crate) fn reference_cell(&self, cell: usize) -> ReferenceCell {
        self.reference_cells.get(cell).copied().unwrap_or(CellShape::tensor(self.dimension).into())
    }

    #[inline]
    pub(crate) fn shape(&self, cell: usize) -> CellShape {
        self.reference_cell(cell).shape
    }

    /// Returns the entity of a cell that a face is.
    pub(crate) fn entity(&self, face: Face) -> &'static LocalEntity {
        LocalEntity::side(self.shape(face.cell as usize), face.side)
    }

    /// Says whether two corners of a cell have the same vertex.
    pub(crate) fn meets_itself(&self, cell: usize) -> bool {
        let (corners, vertices) = (self.shape(cell).cube_corners(), self.cell_vertices(cell));
        (1..corners.len()).any(|i| corners[..i].iter().any(|&other| vertices[other] == vertices[corners[i]]))
    }

    /// Returns which of a cell's nodes lies at a corner.
    pub(crate) fn corner_node(&self, corner: usize) -> usize {
        (0..self.dimension).map(|axis| (corner >> axis & 1) * self.order * (self.order + 1).pow(axis as u32)).sum()
    }

    /// Returns the position of a node, padded with zeros.
    pub(crate) fn position(&self, cell: usize, node: usize) -> [f64; 3] {
        let nodes = self.cell_nodes(cell);
        [0, 1, 2].map(|c| nodes.get(c * (nodes.len() / self.space_dimension) + node).copied().unwrap_or(0.0))
    }

    /// Returns the mean of a cell's nodes.
    pub(crate) fn centre(&self, cell: usize) -> [f64; 3] {
        let (mut centre, count) = ([0.0; 3], self.cell_size() / self.space_dimension);
        for (mean, values) in centre.iter_mut().zip(self.cell_nodes(cell).chunks(count)) {
            *mean = values.iter().sum::<f64>() / count as f64;
        }
        centre
    }

    /// Names a cell by its tag and position.
    pub(crate) fn describe(&self, cell: usize) -> String {
        format!("cell {} near {}", self.tags[cell], self.describe_point(self.centre(cell)))
    }

    pub(crate) fn describe_point(&self, point: [f64; 3]) -> String {
        // Seven digits would not tell the cells of a map apart.
        let text =
            |&x: &f64| if (1e4..1e15).contains(&x.abs()) { format!("{x:.3}") } else { format!("{:?}", x as f32) };
        let coordinates: Vec<_> = point[..self.space_dimension].iter().map(text).collect();
        format!("({})", coordinates.join(", "))
    }

    /// Checks the dimensions and the order, and that a mesh of so many such cells is within the limits and the memory.
    pub(crate) fn ensure_room(&self, cells: f64, what: impl Display, remedy: &str) -> Result<()> {
        let Self { dimension: d, space_dimension, order, .. } = *self;
        ensure!(
            1 <= d && d <= space_dimension && space_dimension <= 3,
            Mesh,
            "cells of dimension {d} in a space of dimension {space_dimension} cannot be used; \
             both must be 1, 2 or 3, and the space's at least the cells'"
        );
        let within = (1..=MAX_GEOMETRY_ORDER).contains(&order);
        ensure!(within, Limit, "the geometry has order {order}, but it must be from 1 to {MAX_GEOMETRY_ORDER}");
        let within = order <= MAX_DENSE_ORDER || self.reference_cells.is_empty();
        ensure!(within, Limit, "the geometry has order {order}, but only tensor cells go beyond {MAX_DENSE_ORDER}");
        // Coordinates, entity ids, and what is kept for each corner while the entities are found.
        let bytes = cells * (8 * self.cell_size() + 4 * 3usize.pow(d as u32) + (40 << d)) as f64;
        ensure!(
            cells <= MAX_CELLS as f64,
            Limit,
            "{what} has {cells:.3e} cells and needs about {} of memory, but the limit is {MAX_CELLS} cells; {remedy}",
            sumfact_core::budget::human_bytes(bytes)
        );
        ensure_memory(bytes, what, remedy)
    }

    /// Checks sizes, indices and coordinates, and the vertices of each cell by itself.
    pub(crate) fn check_arrays(&self) -> Result<()> {
        let cells = self.tags.len();
        ensure!(cells > 0, Mesh, "the mesh has no cells");
        self.ensure_room(cells as f64, "the mesh", "use a coarser mesh")?;
        let (vertices, coordinates) = (self.vertices.len(), self.nodes.len());
        let fits = vertices == cells << self.dimension && coordinates == cells * self.cell_size();
        ensure!(fits, Mesh, "{vertices} vertices and {coordinates} coordinates do not make {cells} cells");
        let largest = self.vertices.iter().fold(0, |largest, &vertex| vertex.max(largest));
        ensure!(largest < u32::MAX, Limit, "vertex number {largest} is too high; number the vertices from 0");
        ensure_memory(5.0 * f64::from(largest), format_args!("vertex number {largest}"), "number the vertices from 0")?;
        for Group { id, members, .. } in &self.regions {
            let known = members.iter().all(|&cell| (cell as usize) < cells);
            ensure!(known, Mesh, "region {id} lists a cell beyond the {cells} of the mesh");
        }
        for cell in 0..cells {
            // Determinants multiply up to three coordinates, and must not overflow.
            ensure!(
                self.cell_nodes(cell).iter().all(|x| x.abs() < 1e50),
                Mesh,
                "cell {} has a coordinate that is not a finite number below 1e50; correct its nodes",
                self.tags[cell]
            );
            ensure!(!self.meets_itself(cell), Mesh, "{} {REPEATS}", self.describe(cell));
        }
        Ok(())
    }

    /// Mirrors the clockwise cells along their first axis, and refuses those that are tangled.
    pub(crate) fn turn_upright(&mut self) -> Result<()> {
        let clockwise = geometry::clockwise_cells(self)?;
        let (size, corners) = (self.cell_size(), 1 << self.dimension);
        for &cell in &clockwise {
            self.nodes[cell * size..][..size].chunks_mut(self.order + 1).for_each(<[f64]>::reverse);
            self.vertices[cell * corners..][..corners].chunks_mut(2).for_each(<[u32]>::reverse);
        }
        if !clockwise.is_empty() {
            let (turned, all) = (clockwise.len(), self.tags.len());
            self.notices.push(format!("{turned} of {all} cells were clockwise, and are turned round"));
        }
        Ok(())
    }

    /// Sorts the cells into batches, and within those puts cells that are close in space close in memory.
    pub(crate) fn reorder(&mut self) {
        let mut order = locality::order((0..self.tags.len()).into_par_iter().map(|cell| self.centre(cell)).collect());
        self.batch_cells = ascending(self.reference_cells.chunk_by(|a, b| a == b).map(|run| run[0]));
        if self.batch_cells.len() > 1 {
            order.sort_by_key(|&cell| self.reference_cell(cell as usize));
        }
        *self = Self { boundaries: std::mem::take(&mut self.boundaries), ..self.select(&order).0 };
    }

    /// Returns these cells with their regions and no boundaries, and the new place of each old cell, or `u32::MAX`.
    pub(crate) fn select(&self, cells: &[u32]) -> (Self, Vec<u32>) {
        let mut place = vec![u32::MAX; self.tags.len()];
        (0..).zip(cells).for_each(|(new, &old)| place[old as usize] = new);
        let kept = |&cell: &u32| Some(place[cell as usize]).filter(|&new| new != u32::MAX);
        let raw = Self {
            reference_cells: cells
                .iter()
                .filter_map(|&cell| self.reference_cells.get(cell as usize).copied())
                .collect(),
            batch_cells: self.batch_cells.clone(),
            nodes: gather(&self.nodes, self.cell_size(), cells),
            vertices: gather(&self.vertices, 1 << self.dimension, cells),
            tags: gather(&self.tags, 1, cells),
            regions: self.regions.iter().map(|region| region.with(region.members.iter().filter_map(kept))).collect(),
            boundaries: Vec::new(),
            periodicity: self.periodicity.select(self.dimension, cells),
            notices: self.notices.clone(),
            marks: self.marks.clone(),
            ..*self
        };
        (raw, place)
    }

    /// Renumbers the vertices without gaps: those in `first`, and then the others in the order that cells use them.
    /// Returns their count, which is also the number given to any vertex that no cell uses.
    pub(crate) fn compact_vertices(&mut self, first: &[u32]) -> usize {
        let mut new = vec![u32::MAX; self.vertices.iter().max().map_or(0, |&largest| largest as usize + 1)];
        (0..).zip(first).for_each(|(number, &vertex)| new[vertex as usize] = number);
        let mut count = first.len() as u32;
        for &vertex in &self.vertices {
            if new[vertex as usize] == u32::MAX {
                new[vertex as usize] = count;
                count += 1;
            }
        }
        self.renumber_vertices(&new, count);
        count as usize
    }

    /// Gives the vertices their `new` numbers, which are below `count`. A boundary's vertex that no cell uses gets
    /// `count`.
    pub(crate) fn renumber_vertices(&mut self, new: &[u32], count: u32) {
        self.vertices.iter_mut().for_each(|vertex| *vertex = new[*vertex as usize]);
        for face in self.boundaries.iter_mut().flat_map(|boundary| &mut boundary.members) {
            for vertex in face.iter_mut().filter(|vertex| **vertex != u32::MAX) {
                *vertex = new.get(*vertex as usize).map_or(count, |&id| count.min(id));
            }
            face.sort_unstable();
        }
        self.periodicity.renumber(|vertex| new.get(vertex as usize).copied().filter(|&id| id != u32::MAX));
    }

    /// Gives the cells that are in no region one of their own, with the least free id.
    pub(crate) fn cover_with_regions(&mut self) {
        self.regions.retain(|region| !region.members.is_empty());
        let mut covered = vec![false; self.tags.len()];
        self.regions.iter().flat_map(|region| &region.members).for_each(|&cell| covered[cell as usize] = true);
        let members = (0..).zip(covered).filter_map(|(cell, covered)| (!covered).then_some(cell)).collect();
        self.regions.sort_by_key(|region| region.id);
        let id = self.regions.iter().fold(1, |free, region| free + i64::from(region.id == free));
        self.regions.push(Group { id, name: None, members });
        tidy(&mut self.regions);
    }
}

/// What is wrong with an element that [`repeats`] a vertex.
pub(crate) const REPEATS: &str = "uses a vertex twice: it is collapsed, or spans a whole period; \
                                  give it distinct vertices, and a periodic mesh at least three cells across";

/// Says whether a vertex occurs twice.
pub(crate) fn repeats(vertices: &[u32]) -> bool {
    (1..vertices.len()).any(|i| vertices[..i].contains(&vertices[i]))
}

/// Returns the `size` values of each of these cells.
pub(crate) fn gather<T: Copy + Default + Send + Sync>(values: &[T], size: usize, cells: &[u32]) -> Vec<T> {
    let mut sorted = vec![T::default(); cells.len() * size];
    sorted.par_chunks_mut(size).zip(cells).for_each(|(cell, &old)| {
        cell.copy_from_slice(&values[old as usize * size..][..size]);
    });
    sorted
}

/// Sorts groups and their members, and drops repeated members and empty groups.
pub(crate) fn tidy<M: Ord>(groups: &mut Vec<Group<M>>) {
    groups.retain(|group| !group.members.is_empty());
    groups.sort_by_key(|group| group.id);
    groups.iter_mut().for_each(|group| group.members = ascending(std::mem::take(&mut group.members)));
}
