//! The symbolic step: the order of elimination, the shape of every front, and what the numbers will cost.

use super::Symmetry;
use super::dissection::{Node, dissect};
use std::ops::Range;

/// Says that a row of an element's matrix, and the column of the same number, add to those of an unknown.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Link {
    /// The row of the element's matrix. A fixed one has no link, and one that combines unknowns has several.
    pub row: u32,
    /// The unknown.
    pub unknown: u32,
    /// The factor between them: a sign, or the weight in a constraint.
    pub weight: f64,
}

/// The pattern of a sum of small dense matrices.
#[derive(Clone, Debug, Default)]
pub struct Elements {
    ends: Vec<usize>,
    links: Vec<Link>,
}

impl Elements {
    /// Adds an element.
    pub fn push(&mut self, links: impl IntoIterator<Item = Link>) {
        self.links.extend(links);
        self.ends.push(self.links.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn links(&self, element: usize) -> &[Link] {
        &self.links[element.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[element]]
    }
}

/// What a factorization takes. None of it depends on the machine or on the number of threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// The floating-point operations.
    pub flops: f64,
    /// The entries of all fronts, each of which is cleared, summed into and passed on.
    pub moves: f64,
    /// The bytes of the factors.
    pub kept_bytes: f64,
    /// The most bytes that are needed beside them at any time.
    pub scratch_bytes: f64,
}

/// A dense matrix in which some unknowns are eliminated. Unknowns are named by their place in the order.
pub(super) struct Front {
    pub pivots: Range<usize>,
    /// The later unknowns that the pivots are coupled with, in ascending order.
    pub border: Vec<u32>,
    pub elements: Vec<u32>,
    pub children: Vec<Front>,
    /// The number of pivots in the whole subtree.
    pub subtree: usize,
}

/// The plan of a factorization, which serves every matrix with the same pattern.
pub struct Analysis {
    pub(super) elements: Elements,
    /// The unknown in each place of the order, and the place of each unknown that has one.
    pub(super) order: Vec<u32>,
    pub(super) places: Vec<u32>,
    pub(super) root: Front,
}

impl Analysis {
    /// Orders the unknowns by nested dissection. Those that no element touches are left out, and solved as zero.
    pub fn new(unknowns: usize, elements: Elements) -> Self {
        let (mut order, mut places) = (Vec::with_capacity(unknowns), vec![u32::MAX; unknowns]);
        let mut root = Front::number(dissect(unknowns, &elements), &mut order);
        order.iter().zip(0..).for_each(|(&unknown, place)| places[unknown as usize] = place);
        root.find_borders(&elements, &places);
        Self { elements, order, places, root }
    }

    /// Returns what factoring a matrix of this kind takes.
    pub fn cost(&self, symmetry: Symmetry) -> Cost {
        /// The room that faer's product reserves for packed operands, on a usual processor.
        const PACKING: f64 = (64 << 20) as f64;
        let cost = self.root.cost(symmetry == Symmetry::General);
        Cost { scratch_bytes: cost.scratch_bytes + PACKING, ..cost }
    }
}

impl Front {
    /// Appends the unknowns of a subtree to the order, children first.
    fn number(node: Node, order: &mut Vec<u32>) -> Self {
        let before = order.len();
        let children = node.children.into_iter().map(|child| Self::number(child, order)).collect();
        let pivots = order.len()..order.len() + node.unknowns.len();
        order.extend(node.unknowns);
        Self { pivots, border: Vec::new(), elements: node.elements, children, subtree: order.len() - before }
    }

    fn find_borders(&mut self, elements: &Elements, places: &[u32]) {
        let is_large = self.is_large();
        match &mut self.children[..] {
            [a, b] => super::both(is_large, || a.find_borders(elements, places), || b.find_borders(elements, places)).0,
            fewer => fewer.iter_mut().for_each(|child| child.find_borders(elements, places)),
        }
        let own = self.elements.iter().flat_map(|&element| elements.links(element as usize));
        let inherited = self.children.iter().flat_map(|child| child.border.iter().copied());
        let all = inherited.chain(own.map(|link| places[link.unknown as usize]));
        self.border = all.filter(|&place| place as usize >= self.pivots.end).collect();
        self.border.sort();
        self.border.dedup();
        self.border.shrink_to_fit();
    }

    /// Says whether the children repay a thread each.
    pub fn is_large(&self) -> bool {
        self.subtree >= 1000
    }

    /// Returns the row of an unknown in this front: the pivots come first, and then the border.
    pub fn row(&self, place: u32) -> usize {
        if (place as usize) < self.pivots.end {
            place as usize - self.pivots.start
        } else {
            self.pivots.len() + self.border.partition_point(|&other| other < place)
        }
    }

    fn cost(&self, is_general: bool) -> Cost {
        let (k, b, sides) = (self.pivots.len() as f64, self.border.len() as f64, if is_general { 2.0 } else { 1.0 });
        let mut cost = Cost {
            flops: sides * k * (k * k / 3.0 + k * b + b * b),
            moves: sides * (k + b) * (k + b) / 2.0,
            kept_bytes: 8.0 * k * (k + sides * b) + 200.0,
            scratch_bytes: 0.0,
        };
        // The children may run at the same time. Then their Schur complements are held while this front is summed.
        let mut held = 8.0 * (b * b + k * b.max(k / 4.0));
        for child in &self.children {
            let Cost { flops, moves, kept_bytes, scratch_bytes } = child.cost(is_general);
            (cost.flops, cost.moves) = (cost.flops + flops, cost.moves + moves);
            (cost.kept_bytes, cost.scratch_bytes) = (cost.kept_bytes + kept_bytes, cost.scratch_bytes + scratch_bytes);
            held += 8.0 * (child.border.len() as f64).powi(2);
        }
        Cost { scratch_bytes: cost.scratch_bytes.max(held), ..cost }
    }
}
