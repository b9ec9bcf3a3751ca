//! Meshes that are sound by construction: boxes, and uniform refinements.

use crate::sub_box::SubBox;
use crate::{Face, Group, LocalEntity, MAX_CELLS, Mesh, RawMesh, geometry::contract, locality, sets::ascending};
use rayon::prelude::*;
use sumfact_core::line::{self, Line};
use sumfact_core::{Result, ensure};

/// The most uniform refinements: one more would take a single segment beyond [`MAX_CELLS`].
const MAX_REFINEMENT: usize = MAX_CELLS.ilog2() as usize;

impl Mesh {
    /// Divides the unit interval, square or cube into equal cells, with boundaries 1 to 2d named `xmin` to `zmax`.
    ///
    /// A cell's tag is its lexicographic index.
    ///
    /// # Errors
    /// `Argument` unless there are one to three positive counts; `Limit` and `Memory`.
    pub fn unit_box(counts: &[usize]) -> Result<Self> {
        Self::box_subdomain(counts, 0, 1)
    }

    /// Makes the subdomain of a [box](Self::unit_box) that one of `ranks` takes, and nothing of the rest.
    pub fn box_subdomain(counts: &[usize], rank: usize, ranks: usize) -> Result<Self> {
        let d = counts.len();
        let name = counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        ensure!(
            (1..=3).contains(&d) && !counts.contains(&0),
            Argument,
            "a box needs one, two or three counts of cells, each at least 1, but got \"{name}\""
        );
        let mut raw = RawMesh { dimension: d, space_dimension: d, order: 1, ..RawMesh::default() };
        let what = format!("{}the {name} box", if ranks > 1 { "a rank's part of " } else { "" });
        raw.ensure_room(counts.iter().map(|&n| n as f64).product::<f64>() / ranks as f64, &what, "use fewer cells")?;
        let n = [0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1));
        let (own, mut near): (Vec<_>, Vec<_>) = SubBox::all(n, ranks).into_iter().partition(|block| block.rank == rank);
        near.retain(|other| own.iter().any(|block| other.meets(&block.sides)));
        // Vertices are numbered lexicographically in the grid of those planes that bound a cell of this subdomain.
        let planes = [0, 1, 2].map(|k| ascending(own.iter().flat_map(|b| b.sides[k].start..=b.sides[k].end)));
        let grid: f64 = planes[..d].iter().map(|planes| planes.len() as f64).product();
        ensure!(grid < f64::from(u32::MAX), Limit, "{what} spans {grid:.3e} vertices; use fewer cells or more ranks");
        let places: Vec<_> = own.iter().flat_map(SubBox::cells).collect();
        // Centres are measured in cells, so that runs of cells have the least surface however the box is stretched.
        let order = locality::order(places.iter().map(|at| at.map(|x| x as f64)).collect());
        raw.nodes.reserve_exact(order.len() * raw.cell_size());
        raw.vertices.reserve_exact(order.len() << d);
        raw.tags.reserve_exact(order.len());
        raw.regions.push(Group { id: 1, name: None, members: (0..order.len() as u32).collect() });
        let names = (1..).zip(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"]).take(2 * d);
        let mut boundaries: Vec<_> =
            names.map(|(id, name)| Group { id, name: Some(name.into()), members: Vec::new() }).collect();
        let mut touches = Vec::new();
        for (cell, at) in (0..).zip(order.into_iter().map(|k| places[k as usize])) {
            let first = [0, 1, 2].map(|axis| planes[axis].partition_point(|&plane| plane < at[axis]));
            let vertex = |k: usize| (0..d).rev().fold(0, |id, a| id * planes[a].len() + first[a] + (k >> a & 1));
            raw.vertices.extend((0..1 << d).map(|k| vertex(k) as u32));
            for (axis, &count) in counts.iter().enumerate() {
                raw.nodes.extend((0..1 << d).map(|k| (at[axis] + (k >> axis & 1)) as f64 / count as f64));
            }
            raw.tags.push((at[0] + n[0] * (at[1] + n[1] * at[2])) as u64);
            for side in (0..2 * d).filter(|side| at[side / 2] == [0, n[side / 2] - 1][side % 2]) {
                boundaries[side].members.push(Face { cell, side: side as u8 });
            }
            for other in near.iter().filter(|other| other.meets(&at.map(|x| x..x + 1))) {
                let local_entities = (0..3usize.pow(d as u32)).filter(|&entity| other.has(at, entity));
                touches.extend(local_entities.map(|entity| (cell, entity, other.rank as u32)));
            }
        }
        drop(places);
        Ok(Self::join(raw, boundaries, touches, rank as u32))
    }

    /// Splits every cell in half along each axis, `times` times, following its curved geometry.
    ///
    /// Groups, tags and periodicity carry over. A cell's children follow each other, which keeps the locality.
    ///
    /// # Errors
    /// `Limit` or `Memory` if the result would be too large, before any work is done.
    pub fn refine(&self, times: usize) -> Result<Self> {
        self.ensure_room_to_refine(times, 1)?;
        Ok(if times == 0 { self.clone() } else { (1..times).fold(self.split(), |mesh, _| mesh.split()) })
    }

    /// Checks that one of `ranks` equal subdomains of the refined mesh would fit.
    pub fn ensure_room_to_refine(&self, times: usize, ranks: usize) -> Result<()> {
        ensure!(
            times <= MAX_REFINEMENT,
            Limit,
            "refining {times} times is above the limit of {MAX_REFINEMENT}, \
             and would give more than {MAX_CELLS} cells; refine fewer times"
        );
        let cells = self.cells() as f64 * 2f64.powi((self.dimension() * times) as i32);
        let what = format!("{}the mesh refined {times} times", if ranks > 1 { "a rank's part of " } else { "" });
        self.raw.ensure_room(cells / ranks as f64, what, "refine fewer times")
    }

    /// Refines once. Each vertex, edge, face and interior becomes a vertex.
    fn split(&self) -> Self {
        let (d, old) = (self.dimension(), &self.raw);
        let children = 1 << d;
        let ternary = |bits: usize| (bits & 1) + 3 * (bits >> 1 & 1) + 9 * (bits >> 2);
        let local_entities: Vec<_> =
            (0..children * children).map(|k| ternary(k / children) + ternary(k % children)).collect();
        let (mut vertices, (numbers, touches)) =
            (Vec::with_capacity(self.cells() * local_entities.len()), self.split_interface());
        for ids in (0..self.cells()).map(|cell| self.cell_entities(cell)) {
            vertices.extend(local_entities.iter().map(|&entity| numbers[ids[entity] as usize]));
        }
        drop(numbers);

        let points = Line::lobatto(old.order + 1).points;
        let halves =
            [0.0, 0.5].map(|low| line::values(&points, &points.iter().map(|x| low + 0.5 * x).collect::<Vec<_>>()));
        let (size, mut nodes) = (old.cell_size(), vec![0.0; old.nodes.len() * children]);
        let (components, count, run) =
            (old.space_dimension, size / old.space_dimension, size * 1024usize.div_ceil(size));
        nodes.par_chunks_mut(run * children).zip(old.nodes.par_chunks(run)).for_each(|(nodes, parents)| {
            for child in 0..children {
                let values = contract((0..d).map(|axis| &halves[child >> axis & 1]), parents);
                for (node, values) in values.chunks(parents.len() / count).enumerate() {
                    for (family, point) in nodes.chunks_mut(size * children).zip(values.chunks(components)) {
                        point.iter().enumerate().for_each(|(c, &x)| family[child * size + c * count + node] = x);
                    }
                }
            }
        });

        let sides = LocalEntity::sides(d);
        let split_face = |&Face { cell, side }: &Face| {
            sides[usize::from(side)].1.corners().iter().map(move |&child| Face { cell: cell << d | child as u32, side })
        };
        let boundaries = self.boundaries().iter().map(|g| g.with(g.members.iter().flat_map(split_face))).collect();
        let split_cell = |&cell: &u32| cell << d..(cell + 1) << d;
        let raw = RawMesh {
            boundaries: Vec::new(),
            regions: old.regions.iter().map(|g| g.with(g.members.iter().flat_map(split_cell))).collect(),
            tags: old.tags.iter().flat_map(|&tag| std::iter::repeat_n(tag, children)).collect(),
            periodicity: old.periodicity.split(d),
            notices: old.notices.clone(),
            marks: old.marks.clone(),
            vertices,
            nodes,
            ..*old
        };
        Self::join(raw, boundaries, touches, self.interface().rank)
    }
}
