//! Cuts a matrix into panels of a few rows, which is how backends multiply by one of any size.

use crate::Matrix;

/// Some rows of a matrix, and the columns in which any of them is not zero. A kernel keeps their sums in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panel {
    /// The rows, which need not be neighbours.
    pub rows: Vec<usize>,
    /// The columns, ascending.
    pub columns: Vec<usize>,
}

impl Matrix {
    /// Puts each row into one panel of at most `tallest` rows. Rows with the same zeros come together, and the cuts
    /// between them give the least sum of `cost(rows, columns)`.
    pub fn panels(&self, tallest: usize, cost: impl Fn(usize, usize) -> usize) -> Vec<Panel> {
        let bits = |part: &[f64]| part.iter().rfold(0, |bits, &entry| bits << 1 | u64::from(entry != 0.0));
        let pattern = |row: &[f64]| row.chunks(64).map(bits).collect::<Vec<_>>();
        let mut rows: Vec<_> = self.entries().chunks(self.columns()).map(pattern).zip(0..).collect();
        rows.sort();
        let include = |union: &mut [u64], pattern: &[u64]| union.iter_mut().zip(pattern).for_each(|(a, b)| *a |= b);

        // For the first k rows: their least cost, and where their last panel starts.
        let mut best = vec![(0, 0)];
        for end in 1..=rows.len() {
            let mut union = rows[end - 1].0.clone();
            let options = (end.saturating_sub(tallest)..end).rev().map(|start| {
                include(&mut union, &rows[start].0);
                (best[start].0 + cost(end - start, union.iter().map(|bits| bits.count_ones() as usize).sum()), start)
            });
            best.push(options.min().expect("a panel may have one row"));
        }
        let (mut panels, mut end) = (Vec::new(), rows.len());
        while end > 0 {
            let (members, mut union) = (&rows[best[end].1..end], rows[end - 1].0.clone());
            members.iter().for_each(|row| include(&mut union, &row.0));
            let columns = (0..self.columns()).filter(|j| union[j / 64] >> (j % 64) & 1 == 1).collect();
            panels.push(Panel { rows: members.iter().map(|row| row.1).collect(), columns });
            end = best[end].1;
        }
        panels.reverse();
        panels
    }
}

#[test]
fn rows_with_the_same_zeros_share_a_panel() {
    let checkered = Matrix::from_fn(7, 70, |i, j| f64::from(i < 6 && i % 2 == j % 2));
    let panels = checkered.panels(4, |rows, columns| (1 + rows) * (1 + columns));
    let rows: Vec<_> = panels.iter().map(|panel| &panel.rows[..]).collect();
    assert_eq!(rows, [&[6][..], &[0, 2, 4], &[1, 3, 5]]);
    assert_eq!((panels[0].columns.len(), &panels[2].columns), (0, &(1..70).step_by(2).collect()));
}
