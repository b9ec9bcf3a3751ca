//! Divides a box among ranks without listing its cells.

use crate::locality::first_cell;
use std::ops::Range;

/// A rectangular range of the cells of a box mesh, and the rank that has them.
#[derive(Clone)]
pub(crate) struct SubBox {
    pub sides: [Range<usize>; 3],
    pub rank: usize,
}

impl SubBox {
    /// Cuts a box into blocks. Each rank's are consecutive, and the ranks' shares differ by at most one cell.
    pub fn all(counts: [usize; 3], ranks: usize) -> Vec<Self> {
        let (total, mut blocks) = (counts.iter().product::<usize>(), Vec::new());
        let mut pending = vec![(counts.map(|n| 0..n), 0)];
        while let Some((sides, before)) = pending.pop() {
            let cells = sides.iter().map(Range::len).product::<usize>();
            let rank_of = |cell: usize| (cell as u128 * ranks as u128 / total as u128) as usize;
            let (rank, last) = (rank_of(before), rank_of(before + cells - 1));
            if rank == last {
                blocks.push(Self { sides, rank });
                continue;
            }
            // The longest side is cut as near as can be to where the middle one of the ranks begins.
            let axis = (1..3).fold(0, |best, axis| if sides[axis].len() >= sides[best].len() { axis } else { best });
            let (wanted, layer) =
                (first_cell(total, (rank + last).div_ceil(2), ranks) - before, cells / sides[axis].len());
            let layers = ((wanted + layer / 2) / layer).clamp(1, sides[axis].len() - 1);
            let (mut low, mut high) = (sides.clone(), sides);
            low[axis].end = low[axis].start + layers;
            high[axis].start = low[axis].end;
            pending.extend([(high, before + layers * layer), (low, before)]);
        }
        blocks
    }

    /// Returns the place of each cell, with x fastest.
    pub fn cells(&self) -> impl Iterator<Item = [usize; 3]> {
        let [xs, ys, zs] = &self.sides;
        zs.clone().flat_map(move |z| ys.clone().flat_map(move |y| xs.clone().map(move |x| [x, y, z])))
    }

    /// Says whether the block has a point in common with the cells in `sides`.
    pub fn meets(&self, sides: &[Range<usize>; 3]) -> bool {
        self.sides.iter().zip(sides).all(|(a, b)| a.start <= b.end && b.start <= a.end)
    }

    /// Says whether the block touches the [`LocalEntity`](crate::LocalEntity) with this number of the cell `at`.
    pub fn has(&self, at: [usize; 3], entity: usize) -> bool {
        (0..3).all(|axis| match (entity / 3usize.pow(axis as u32) % 3, &self.sides[axis]) {
            (1, side) => side.contains(&at[axis]),
            (digit, side) => (side.start..=side.end).contains(&(at[axis] + digit / 2)),
        })
    }
}
