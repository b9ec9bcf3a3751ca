//! Meshes that are sound by construction: boxes, and uniform refinements.

use crate::{Draft, Face, Group, MAX_CELLS, Mesh, Part, geometry::contract, locality};
use rayon::prelude::*;
use sumfact_core::line::{self, Line};
use sumfact_core::{Result, ensure};

/// The most uniform refinements: one more would take a single segment beyond [`MAX_CELLS`].
pub const MAX_REFINEMENT: usize = MAX_CELLS.ilog2() as usize;

impl Mesh {
    /// Divides the unit interval, square or cube into equal cells, with boundaries 1 to 2d named `xmin` to `zmax`.
    ///
    /// A cell's tag is its lexicographic index.
    ///
    /// # Errors
    /// `Argument` unless there are one to three positive counts; `Limit` and `Memory`.
    pub fn unit_box(counts: &[usize]) -> Result<Self> {
        let d = counts.len();
        let name = counts.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
        ensure!(
            (1..=3).contains(&d) && !counts.contains(&0),
            Argument,
            "a box needs one, two or three counts of cells, each at least 1, but got \"{name}\""
        );
        let mut draft = Draft { dimension: d, space_dimension: d, order: 1, ..Draft::default() };
        draft.ensure_room(
            counts.iter().map(|&n| n as f64).product(),
            format_args!("the {name} box"),
            "use fewer cells",
        )?;
        let n = [0, 1, 2].map(|axis| counts.get(axis).map_or(1, |&n| n as u32));
        let place = |cell: u32| [cell % n[0], cell / n[0] % n[1], cell / n[0] / n[1]];
        // Centres are measured in cells, so that runs of cells have the least surface however the box is stretched.
        let order = locality::order((0..n.iter().product()).map(|cell| place(cell).map(f64::from)).collect());
        draft.nodes.reserve_exact(order.len() * draft.cell_size());
        draft.vertices.reserve_exact(order.len() << d);
        let names = (1..).zip(["xmin", "xmax", "ymin", "ymax", "zmin", "zmax"]).take(2 * d);
        draft.boundaries = names.map(|(id, name)| Group { id, name: Some(name.into()), members: Vec::new() }).collect();
        let sides = Part::sides(d);
        for at in order.iter().map(|&cell| place(cell)) {
            let step = |corner: u32, axis: usize| at[axis] + (corner >> axis & 1);
            draft
                .vertices
                .extend((0..1 << d).map(|k| step(k, 0) + (n[0] + 1) * (step(k, 1) + (n[1] + 1) * step(k, 2))));
            for (axis, &count) in n[..d].iter().enumerate() {
                draft.nodes.extend((0..1 << d).map(|k| f64::from(step(k, axis)) / f64::from(count)));
            }
            for (side, (_, part)) in sides.iter().enumerate() {
                if at[side / 2] == [0, n[side / 2] - 1][side % 2] {
                    draft.boundaries[side].members.push(part.key(&draft.vertices[draft.vertices.len() - (1 << d)..]));
                }
            }
        }
        draft.tags = order.into_iter().map(u64::from).collect();
        Ok(Self::connect(draft))
    }

    /// Splits every cell in half along each axis, `times` times, following its curved geometry.
    ///
    /// Groups, tags and periodicity carry over. A cell's children follow each other, which keeps the locality.
    ///
    /// # Errors
    /// `Limit` or `Memory` if the result would be too large, before any work is done.
    pub fn refine(&self, times: usize) -> Result<Self> {
        ensure!(
            times <= MAX_REFINEMENT,
            Limit,
            "refining {times} times is above the limit of {MAX_REFINEMENT}, \
             and would give more than {MAX_CELLS} cells; refine fewer times"
        );
        let cells = self.cells() as f64 * 2f64.powi((self.dimension() * times) as i32);
        self.draft.ensure_room(cells, format_args!("the mesh refined {times} times"), "refine fewer times")?;
        Ok(if times == 0 { self.clone() } else { (1..times).fold(self.split(), |mesh, _| mesh.split()) })
    }

    /// Refines once. Each vertex, edge, face and interior becomes a vertex.
    fn split(&self) -> Self {
        let (d, old) = (self.dimension(), &self.draft);
        let children = 1 << d;
        let ternary = |bits: usize| (bits & 1) + 3 * (bits >> 1 & 1) + 9 * (bits >> 2);
        let parts: Vec<_> = (0..children * children).map(|k| ternary(k / children) + ternary(k % children)).collect();
        let mut vertices = Vec::with_capacity(self.cells() * parts.len());
        for ids in (0..self.cells()).map(|cell| self.cell_entities(cell)) {
            vertices.extend(parts.iter().map(|&part| ids[part]));
        }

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

        let sides = Part::sides(d);
        let split_face = |&Face { cell, side }: &Face| {
            let (part, family) = (&sides[usize::from(side)].1, &vertices[cell as usize * parts.len()..]);
            part.corners().iter().map(move |child| part.key(&family[child * children..]))
        };
        let split_cell = |&cell: &u32| cell << d..(cell + 1) << d;
        Self::connect(Draft {
            boundaries: self.boundaries().iter().map(|g| g.with(g.members.iter().flat_map(split_face))).collect(),
            regions: old.regions.iter().map(|g| g.with(g.members.iter().flat_map(split_cell))).collect(),
            tags: old.tags.iter().flat_map(|&tag| std::iter::repeat_n(tag, children)).collect(),
            notices: old.notices.clone(),
            vertices,
            nodes,
            ..*old
        })
    }
}
