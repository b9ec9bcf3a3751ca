//! Cuts every cell into smaller ones: to refine the mesh, or to split it into tensor cells.
//!
//! The centre of each edge, face or cell that a child has for a corner becomes a vertex. Cells that meet cut their common
//! face alike, so the result needs no checks, and the subdomains of ranks need no communication.

mod children;

use crate::align::{self, Turn, UP};
use crate::geometry::{contract, dot, minus};
use crate::resampling::{Resampler, Resampling};
use crate::sets::ascending;
use crate::{Face, LocalEntity, MAX_CELLS, Mesh, RawMesh};
use children::{Child, Cut, centre, children};
use rayon::prelude::*;
use std::ops::Range;
use sumfact_core::line::{self, Line};
use sumfact_core::shape::{CellShape, ReferenceCell, combine};
use sumfact_core::{Result, ensure};

/// The most uniform refinements: one more would take a single segment beyond [`MAX_CELLS`].
const MAX_REFINEMENT: usize = MAX_CELLS.ilog2() as usize;

/// How a child lies in its parent, with its corners in their final order.
pub(crate) struct Template {
    pub shape: CellShape,
    /// For each corner of its cube, the parent's entity at whose centre it lies.
    pub vertices: Vec<&'static LocalEntity>,
    /// For each of its entities, the smallest of the parent's that contains it.
    pub within: Vec<&'static LocalEntity>,
    /// How its map follows from the parent's, unless that is a tensor cell.
    resampling: Option<Resampling>,
}

impl Template {
    fn new(parent: CellShape, (shape, corners): &Child, turn: Turn, resampler: &mut Resampler) -> Self {
        let (shape, corner) = (*shape, |place: usize| corners[usize::from(turn[place])]);
        let vertices = Vec::from_iter((0..1 << shape.dimension()).map(|k| corner(shape.corner_place(k))));
        let around = |entity: &LocalEntity| entity.corners().iter().fold(0, |set, &k| set | vertices[k].corner_set());
        let within =
            LocalEntity::all(shape).iter().map(|entity| LocalEntity::containing(parent, around(entity))).collect();
        let points = Vec::from_iter((0..corners.len()).map(|place| centre(parent, corner(place))));
        let resampling = (!parent.is_tensor()).then(|| resampler.prepare([parent, shape], &points));
        Self { shape, vertices, within, resampling }
    }
}

/// The children of all cells, in the order of their parents.
struct Plan {
    resampler: Resampler,
    templates: Vec<Template>,
    /// The parent and the template of each child.
    children: Vec<(u32, u16)>,
    /// Where each cell's children start, and where the last one's end.
    starts: Vec<u32>,
    reference_cells: Vec<ReferenceCell>,
}

impl Plan {
    /// `numbers` has the vertex that each entity becomes.
    fn new(mesh: &Mesh, cut: Cut, numbers: &[u32]) -> Self {
        let (mut resampler, mut templates) = (Resampler::new(mesh.order()), Vec::new());
        let (mut chosen, mut starts, mut reference_cells) = (Vec::new(), vec![0], Vec::new());
        let has_shapes = cut == Cut::Refine && !mesh.is_tensor();
        for batch in mesh.batches() {
            let (parent, all) = (batch.cell.shape, children(batch.cell.shape, cut));
            let mut known = vec![Vec::<(Turn, u16)>::new(); all.len()];
            for cell in batch.cells.clone() {
                let inner = if all.len() == 16 { shortest_diagonal(mesh, cell) } else { 4..all.len() };
                for number in (0..all.len().min(4)).chain(inner) {
                    let child @ (shape, corners) = &all[number];
                    let vertex = |place: usize| numbers[mesh.cell_entities(cell)[corners[place].number] as usize];
                    let position = |place: usize| {
                        let around = corners[place].corners();
                        combine(around.iter().map(|&k| (1.0 / around.len() as f64, mesh.corner(cell, k))))
                    };
                    let (turn, turned) = align::turn(*shape, vertex, position);
                    let template = known[number].iter().find(|it| it.0 == turn).map(|it| it.1).unwrap_or_else(|| {
                        known[number].push((turn, templates.len() as u16));
                        templates.push(Template::new(parent, child, turn, &mut resampler));
                        templates.len() as u16 - 1
                    });
                    chosen.push((cell as u32, template));
                    reference_cells.extend(has_shapes.then_some(turned));
                }
                starts.push(chosen.len() as u32);
            }
        }
        Self { resampler, templates, children: chosen, starts, reference_cells }
    }

    fn of(&self, cell: u32) -> Range<u32> {
        self.starts[cell as usize]..self.starts[cell as usize + 1]
    }

    /// Returns the parent and the template of a child.
    fn child(&self, child: u32) -> (usize, &Template) {
        let (parent, template) = self.children[child as usize];
        (parent as usize, &self.templates[usize::from(template)])
    }

    fn nodes(&self, mesh: &Mesh) -> Vec<f64> {
        let (size, mut nodes) = (mesh.raw.cell_size(), vec![0.0; self.children.len() * mesh.raw.cell_size()]);
        for batch in mesh.batches() {
            let (first, end) = (self.starts[batch.cells.start], self.starts[batch.cells.end]);
            let own = &mut nodes[first as usize * size..end as usize * size];
            if batch.cell.shape.is_tensor() {
                halve(&mesh.raw, &mesh.nodes()[batch.cells.start * size..batch.cells.end * size], own);
                continue;
            }
            own.par_chunks_mut(size).zip(first..end).for_each_init(Default::default, |buffers, (nodes, child)| {
                let (parent, template) = self.child(child);
                let how = template.resampling.as_ref().expect("the parent is no tensor cell");
                nodes.copy_from_slice(self.resampler.resample(how, mesh.cell_nodes(parent), buffers));
            });
        }
        nodes
    }
}

/// Returns the [children] around the shortest line between the middles of a tetrahedron's opposite edges, which keeps
/// their shapes from getting worse. Its height settles a tie, in the same way however the corners are numbered.
fn shortest_diagonal(mesh: &Mesh, cell: usize) -> Range<usize> {
    let [a, b, c] = [1, 2, 4].map(|corner| minus(mesh.corner(cell, corner), mesh.corner(cell, 0)));
    let squares = [minus(minus(a, b), c), minus(minus(b, a), c), minus(minus(c, a), b)];
    let squares = squares.map(|line| dot(line, line) + 1e-2 * dot(line, UP).powi(2));
    let k = (1..3).fold(0, |best, k| if squares[k] < squares[best] { k } else { best });
    4 * k + 4..4 * k + 8
}

/// Writes the nodes of the 2^d children of each of some tensor cells.
fn halve(raw: &RawMesh, parents: &[f64], nodes: &mut [f64]) {
    let (d, children, points) = (raw.dimension, 1 << raw.dimension, Line::lobatto(raw.order + 1).points);
    let halves = [0.0, 0.5].map(|low| line::values(&points, &points.iter().map(|x| low + 0.5 * x).collect::<Vec<_>>()));
    let (size, components) = (raw.cell_size(), raw.space_dimension);
    let (count, run) = (size / components, size * 1024usize.div_ceil(size));
    nodes.par_chunks_mut(run * children).zip(parents.par_chunks(run)).for_each(|(nodes, parents)| {
        for child in 0..children {
            let values = contract((0..d).map(|axis| &halves[child >> axis & 1]), parents);
            for (node, values) in values.chunks(parents.len() / count).enumerate() {
                for (family, point) in nodes.chunks_mut(size * children).zip(values.chunks(components)) {
                    point.iter().enumerate().for_each(|(c, &x)| family[child * size + c * count + node] = x);
                }
            }
        }
    });
}

impl Mesh {
    /// Halves every edge `times` times, following the curved geometry. A pyramid becomes six and four tetrahedra.
    ///
    /// Groups, tags and periodicity carry over. A cell's children follow each other in their batch, which keeps the locality.
    ///
    /// # Errors
    /// `Limit` or `Memory` if the result would be too large, before any work is done.
    pub fn refine(&self, times: usize) -> Result<Self> {
        self.ensure_room_to_refine(times, 1)?;
        let once = |mesh: &Self| mesh.subdivide(Cut::Refine);
        Ok(if times == 0 { self.clone() } else { (1..times).fold(once(self), |mesh, _| once(&mesh)) })
    }

    /// Checks that one of `ranks` equal subdomains of the refined mesh would fit.
    pub fn ensure_room_to_refine(&self, times: usize, ranks: usize) -> Result<()> {
        ensure!(
            times <= MAX_REFINEMENT,
            Limit,
            "refining {times} times is above the limit of {MAX_REFINEMENT}, \
             and would give more than {MAX_CELLS} cells; refine fewer times"
        );
        // A pyramid has the volume of two of its tetrahedra.
        let cells =
            (self.cells() + self.count_of(CellShape::Pyramid)) as f64 * 2f64.powi((self.dimension() * times) as i32);
        let what = format!("{}the mesh refined {times} times", if ranks > 1 { "a rank's part of " } else { "" });
        self.raw.ensure_room(cells / ranks as f64, what, "refine fewer times")
    }

    /// Cuts every cell into one tensor cell for each of its corners. The curved geometry is kept exactly.
    ///
    /// # Errors
    /// `Mesh` if there are pyramids; `Limit` or `Memory`.
    pub fn split(&self) -> Result<Self> {
        let remedy = "keep the cells whole, with a Gauss rule and an order up to 10, or mesh the part without pyramids";
        ensure!(!self.has(CellShape::Pyramid), Mesh, "pyramids cannot be split into hexahedra; {remedy}");
        let cells = self.batches().iter().map(|batch| (batch.cells.len() * batch.cell.shape.corners().len()) as f64);
        self.raw.ensure_room(cells.sum(), "the split mesh", "use a coarser mesh")?;
        Ok(self.subdivide(Cut::Split))
    }

    fn subdivide(&self, cut: Cut) -> Self {
        let (old, interface) = (&self.raw, self.interface());
        // The shared entities become the first vertices, in the order on which the ranks agree.
        let runs: Vec<_> = interface.shared.chunk_by(|a, b| a.entity == b.entity).collect();
        let mut numbers: Vec<_> = (runs.len() as u32..).take(self.entity_count()).collect();
        (0..).zip(&runs).for_each(|(vertex, run)| numbers[run[0].entity as usize] = vertex);
        let mut plan = Plan::new(self, cut, &numbers);
        let reference_cells = std::mem::take(&mut plan.reference_cells);

        let number = |parent: usize, entity: &LocalEntity| numbers[self.cell_entities(parent)[entity.number] as usize];
        let (all, mut touches) = (0..plan.children.len() as u32, Vec::new());
        let mut vertices = Vec::with_capacity(all.len() << old.dimension);
        for (parent, template) in all.clone().map(|child| plan.child(child)) {
            vertices.extend(template.vertices.iter().map(|entity| number(parent, entity)));
        }
        for child in plan.starts[self.cells() - interface.cells]..all.end {
            let (parent, template) = plan.child(child);
            for (entity, outer) in template.within.iter().enumerate() {
                let others = runs.get(number(parent, outer) as usize).copied().unwrap_or_default();
                touches.extend(others.iter().map(|other| (child, entity, other.rank)));
            }
        }
        drop(numbers);

        let split_face = |&face: &Face| {
            let (plan, outer) = (&plan, old.entity(face).number);
            plan.of(face.cell).flat_map(move |cell| {
                let template = plan.child(cell).1;
                let sides = LocalEntity::sides(template.shape).iter();
                let on_face = sides.filter(move |(_, entity)| template.within[entity.number].number == outer);
                on_face.map(move |&(side, _)| Face { cell, side })
            })
        };
        let boundaries = self.boundaries().iter().map(|g| g.with(g.members.iter().flat_map(split_face))).collect();
        let descendants = |cell: &ReferenceCell| match cell.shape {
            CellShape::Prism => (0..3).map(|twist| ReferenceCell { twist, ..*cell }).collect(),
            CellShape::Pyramid => vec![CellShape::Tetrahedron.into(), *cell],
            _ => vec![*cell],
        };
        let raw = RawMesh {
            batch_cells: ascending(old.batch_cells.iter().filter(|_| cut == Cut::Refine).flat_map(descendants)),
            boundaries: Vec::new(),
            regions: old.regions.iter().map(|g| g.with(g.members.iter().flat_map(|&cell| plan.of(cell)))).collect(),
            tags: plan.children.iter().map(|child| old.tags[child.0 as usize]).collect(),
            periodicity: old.periodicity.subdivided(all.map(|child| plan.child(child))),
            notices: old.notices.clone(),
            marks: old.marks.clone(),
            nodes: plan.nodes(self),
            reference_cells,
            vertices,
            ..*old
        };
        drop(plan);
        Self::join(raw, boundaries, touches, interface.rank)
    }
}
