//! Groups of points and of edges, such as the supports of a structure.
//!
//! A member is known by its position and by the tag of a cell that has it. Neither changes when cells are reordered,
//! split, refined or divided among ranks, so every rank keeps all groups as the source gave them.

use crate::geometry::{Vec3, add_scaled, dot, magnitude, minus, norm};
use crate::{Group, Mesh};
use std::collections::HashMap;
use sumfact_core::{Matrix, line};

/// A point or an edge.
#[derive(Clone, Debug)]
pub struct Mark {
    /// The [tag](Mesh::tag) of a cell that has it.
    pub tag: u64,
    /// The point, or the edge's nodes at equal steps of its parameter.
    pub nodes: Vec<Vec3>,
}

/// The groups of points, and those of edges. They are those with fewer dimensions than the faces.
pub type Marks = [Vec<Group<Mark>>; 2];

impl Mark {
    fn distance(&self, point: Vec3) -> f64 {
        let order = self.nodes.len() - 1;
        if order == 0 {
            return norm(minus(point, self.nodes[0]));
        }
        let steps: Vec<_> = (0..=order).map(|k| k as f64 / order as f64).collect();
        // The nodes count from the point.
        let sum = |basis: Matrix| {
            let terms = basis.entries().iter().zip(&self.nodes);
            terms.fold([0.0; 3], |sum, (&weight, &node)| add_scaled(sum, weight, minus(node, point)))
        };
        let newton = |t: f64, _| {
            let (gap, tangent) = (sum(line::values(&steps, &[t])), sum(line::derivatives(&steps, &[t])));
            (t - dot(gap, tangent) / dot(tangent, tangent).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0)
        };
        norm(sum(line::values(&steps, &[(0..if order == 1 { 1 } else { 10 }).fold(0.5, newton)])))
    }
}

impl Mesh {
    /// Returns the groups of points, and those of edges.
    pub fn marks(&self) -> &Marks {
        &self.raw.marks
    }

    /// Returns cells that cover the marks, each with a bit for its corners on one of them: a vertex or an edge.
    pub fn marked(&self, marks: &[&Mark]) -> Vec<(u32, u8)> {
        let mut by_tag = HashMap::<_, Vec<_>>::new();
        marks.iter().for_each(|mark| by_tag.entry(mark.tag).or_default().push(mark));
        let mut found = Vec::new();
        for (cell, marks) in (0..self.cells()).filter_map(|cell| Some((cell, by_tag.get(&self.tag(cell))?))) {
            let corners: Vec<_> = (0..self.cell_vertices(cell).len()).map(|k| self.corner(cell, k)).collect();
            let shortest = corners[1..].iter().map(|&x| norm(minus(x, corners[0]))).fold(f64::INFINITY, f64::min);
            let tolerance = 1e-4 * shortest + 16.0 * f64::EPSILON * magnitude(&corners[0]);
            for mark in marks {
                let bits = corners.iter().enumerate().map(|(k, &x)| u8::from(mark.distance(x) <= tolerance) << k);
                found.extend(Some((cell as u32, bits.sum::<u8>())).filter(|pair| pair.1 != 0));
            }
        }
        found
    }
}
