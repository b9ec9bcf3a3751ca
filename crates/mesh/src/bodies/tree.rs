//! A bounding volume hierarchy over the cells. They are in locality order, so its nodes are aligned runs of them.

use super::contact::{BoundingBox, bounds};
use crate::RawMesh;
use rayon::prelude::*;

/// The children of a node.
const FAN: usize = 4;

/// A box around some consecutive cells.
#[derive(Clone, Copy)]
struct TreeNode {
    bounds: BoundingBox,
    /// The body of all its cells, if they have the same.
    body: Option<u32>,
}

/// A bounding volume hierarchy that finds the cells near a box. It holds the nodes of each level, from the cells to the
/// root.
pub(crate) struct CellTree(Vec<Vec<TreeNode>>);

impl CellTree {
    pub fn new(raw: &RawMesh, body_of: &[u32]) -> Self {
        let leaf = |(cell, &body)| TreeNode { bounds: bounds(raw, raw.cell_nodes(cell)), body: Some(body) };
        let union = |a: TreeNode, b: &TreeNode| TreeNode {
            bounds: [0, 1, 2].map(|c| [a.bounds[c][0].min(b.bounds[c][0]), a.bounds[c][1].max(b.bounds[c][1])]),
            body: a.body.filter(|_| a.body == b.body),
        };
        let parents = |level: &Vec<TreeNode>| {
            (level.len() > 1).then(|| level.chunks(FAN).map(|nodes| nodes.iter().fold(nodes[0], union)).collect())
        };
        Self(std::iter::successors(Some(body_of.par_iter().enumerate().map(leaf).collect()), parents).collect())
    }

    /// Returns the cells whose bounds meet these, and that are not of this `body`.
    pub fn others_near(&self, bounds: &BoundingBox, body: u32) -> Vec<usize> {
        let (mut cells, mut pending) = (Vec::new(), vec![(self.0.len() - 1, 0)]);
        while let Some((level, index)) = pending.pop() {
            let Some(node) = self.0[level].get(index).filter(|node| node.body != Some(body)) else { continue };
            if node.bounds.iter().zip(bounds).all(|(a, b)| a[0] <= b[1] && b[0] <= a[1]) {
                match level {
                    0 => cells.push(index),
                    _ => pending.extend((0..FAN).rev().map(|child| (level - 1, FAN * index + child))),
                }
            }
        }
        cells
    }
}
