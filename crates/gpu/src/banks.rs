//! Pads the cubes in shared memory, so that neighbouring threads use different banks.

use crate::schedule::Z;
use std::collections::BTreeMap;

/// The bytes that the banks serve in one cycle.
const WIDTH: usize = 128;

/// What a cell keeps in shared memory, and how its threads go through it.
#[derive(Clone, Default)]
pub struct SharedFootprint {
    /// The largest extents of a cube along x and y.
    pub plane: [usize; 2],
    /// The planes of all places, one above the other.
    pub planes: usize,
    /// The numbers that follow them.
    pub others: usize,
    /// For an axis and a cross-section of lines along it: how many numbers a thread moves on such lines.
    pub accesses: BTreeMap<(usize, [usize; 2]), usize>,
}

/// The distances between rows, planes and cells, in numbers.
#[derive(Clone, Copy)]
pub struct Strides {
    pub row: usize,
    pub plane: usize,
    pub cell: usize,
}

impl SharedFootprint {
    /// Returns the strides with this much padding.
    fn padded(&self, [row, plane, cell]: [usize; 3]) -> Strides {
        let row = self.plane[0] + row;
        let plane = row * self.plane[1] + plane;
        // C has no empty arrays.
        Strides { row, plane, cell: (plane * self.planes + self.others).max(1) + cell }
    }

    /// Returns the fewest numbers that a cell needs.
    pub fn least(&self) -> usize {
        self.padded([0; 3]).cell
    }

    /// Returns the strides with the fewest conflicts for a block of `cells`, with at most `room` numbers for each.
    pub fn strides(&self, cells: usize, room: usize, number_bytes: usize) -> Strides {
        let banks = WIDTH / number_bytes;
        let lines = |[a, b]: [usize; 2]| (0..cells * a * b).map(|i| [i % a, i / a % b, i / (a * b)]).collect();
        let accesses: Vec<(usize, Vec<_>, usize)> =
            self.accesses.iter().map(|(&(axis, section), &count)| (axis, lines(section), count)).collect();
        let cycles = |strides: &Strides| {
            let of_access = |(axis, lines, count): &(usize, Vec<[usize; 3]>, usize)| {
                let a = if *axis == 0 { strides.row } else { 1 };
                let b = if *axis == Z { strides.row } else { strides.plane };
                let fullest_bank = |together: &[[usize; 3]]| {
                    let mut users = [0u8; WIDTH / size_of::<f32>()];
                    together.iter().for_each(|[i, j, k]| users[(i * a + j * b + k * strides.cell) & (banks - 1)] += 1);
                    users.into_iter().max().map_or(0, usize::from)
                };
                count * lines.chunks(banks).map(fullest_bank).sum::<usize>()
            };
            accesses.iter().map(of_access).sum::<usize>()
        };
        let paddings = (0..2).flat_map(|row| (0..8).flat_map(move |plane| (0..16).map(move |cell| [row, plane, cell])));
        let fitting = paddings.map(|padding| self.padded(padding)).filter(|strides| strides.cell <= room);
        fitting.min_by_key(|strides| (cycles(strides), strides.cell)).unwrap_or(self.padded([0; 3]))
    }
}
