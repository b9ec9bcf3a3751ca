//! Orders cells by recursive coordinate bisection, so that each aligned run of 2^k cells is compact.

use rayon::prelude::*;

/// A cell's centre in fixed point, and then its index. Fixed point makes centres equal that differ only by rounding.
type SortKey = [u32; 4];

/// Returns the cells with these centres in their new order. Only cells with one centre keep their relative order.
pub(crate) fn order(centres: Vec<[f64; 3]>) -> Vec<u32> {
    let mut items = items(centres);
    bisect(&mut items);
    items.iter().map(|item| item[3]).collect()
}

/// Returns how many of `cells` the ranks before `rank` take. The first rank always has one.
pub(crate) fn first_cell(cells: usize, rank: usize, ranks: usize) -> usize {
    (cells as u128 * rank as u128).div_ceil(ranks as u128) as usize
}

/// Returns which of `ranks` takes each of the cells with these centres.
pub(crate) fn owners(centres: Vec<[f64; 3]>, ranks: usize) -> Vec<u32> {
    let (mut items, mut pending) = (items(centres), vec![(0, ranks)]);
    let (total, mut owners) = (items.len(), vec![0; items.len()]);
    while let Some((start, end)) = pending.pop() {
        let half = (start + end) / 2;
        let [low, middle, high] = [start, half, end].map(|rank| first_cell(total, rank, ranks));
        if half == start {
            items[low..high].iter().for_each(|item| owners[item[3] as usize] = start as u32);
            continue;
        }
        if middle < high {
            cut(&mut items[low..high], middle - low);
        }
        pending.extend([(start, half), (half, end)]);
    }
    owners
}

fn items(centres: Vec<[f64; 3]>) -> Vec<SortKey> {
    let first = centres.first().copied().unwrap_or_default();
    let bound = |pick: fn(f64, f64) -> f64| centres.iter().fold(first, |b, x| [0, 1, 2].map(|c| pick(b[c], x[c])));
    let (low, high) = (bound(f64::min), bound(f64::max));
    let extent = (0..3).map(|c| high[c] - low[c]).fold(f64::MIN_POSITIVE, f64::max);
    let item = |(cell, centre): (usize, [f64; 3])| {
        let [x, y, z] = [0, 1, 2].map(|c| ((centre[c] - low[c]) / extent * f64::from(1 << 30) + 0.5) as u32);
        [x, y, z, cell as u32]
    };
    centres.into_par_iter().enumerate().map(item).collect()
}

fn bisect(items: &mut [SortKey]) {
    if items.len() < 2 {
        return;
    }
    let middle = items.len().next_power_of_two() / 2;
    cut(items, middle);
    let (first, second) = items.split_at_mut(middle);
    if middle >= 4096 {
        rayon::join(|| bisect(first), || bisect(second));
    } else {
        bisect(first);
        bisect(second);
    }
}

/// Moves the `middle` items that are lowest along the longest axis to the front.
fn cut(items: &mut [SortKey], middle: usize) {
    let (mut low, mut high) = (items[0], items[0]);
    for item in &*items {
        low = std::array::from_fn(|c| low[c].min(item[c]));
        high = std::array::from_fn(|c| high[c].max(item[c]));
    }
    // Extents within the rounding of each other count as equal, and the last such axis is split.
    let axis = (1..3).fold(0, |best, c| if high[c] - low[c] + 2 >= high[best] - low[best] { c } else { best });
    let key = [[0, 2, 1], [1, 2, 0], [2, 1, 0]][axis];
    items.select_nth_unstable_by_key(middle, |item| {
        u128::from(item[key[0]]) << 96
            | u128::from(item[key[1]]) << 64
            | u128::from(item[key[2]]) << 32
            | u128::from(item[3])
    });
}
