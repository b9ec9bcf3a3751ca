//! The product of any matrix, the same for all cells, with lines of a batch's cubes.
//!
//! The matrix comes in *panels* of a few rows. A panel meets a few lines at a time, and that tile of sums stays in
//! registers while each entry, stored once, is copied to all lanes as it is loaded.
//!
//! Contract: [`Product::new`] finds how far its offsets reach, and a run asks the context for that many vectors.

use crate::lanes::{Float, Lanes, Routine, RoutineFn};
use crate::prefetch::Prefetch;
use crate::{BatchContext, Isa, Location};
use std::sync::Arc;

/// The most rows of a panel. With two lines, their sums and factors just fit 16 registers.
pub const PANEL_ROWS: usize = 6;
/// The columns that a tile takes for each prefetch.
const UNROLLED: usize = 4;

/// Where the lines of a [`Product`]'s source or result are.
pub struct Lines {
    /// What the other offsets count from.
    pub place: Location,
    /// The start of each line of a batch.
    pub starts: Vec<usize>,
    /// The distance from one batch of a group to the next.
    pub batch_step: usize,
    /// The offset of each number of a line from its start.
    pub numbers: Vec<usize>,
}

/// A panel's size, and the offsets of its rows in scalars.
struct Panel {
    rows: [u32; PANEL_ROWS],
    height: usize,
    width: usize,
}

/// A matrix of any size, applied to some lines of each batch of a group.
pub struct Product<T: Float> {
    routine: RoutineFn<Self, T>,
    panels: Vec<Panel>,
    /// The offset of each column of each panel, in scalars.
    columns: Vec<u32>,
    entries: Arc<[T]>,
    /// The start of each line of a whole group in the source and in the result, and how many a batch has.
    lines: Vec<[usize; 2]>,
    lines_per_batch: usize,
    /// For the source and the result: the place, the batch step, and the vectors that one batch reaches.
    sides: [(Location, usize, usize); 2],
    add: bool,
}

impl<T: Float> Product<T> {
    /// Prepares the product for groups of up to `group` batches. It overwrites its result, or adds to it.
    ///
    /// Each panel is a list of rows and a list of columns. Its `entries` follow the last panel's, column by column.
    ///
    /// # Panics
    /// If the parts do not match, a panel has no rows or over [`PANEL_ROWS`], or an offset needs over 32 bits.
    pub fn new(
        isa: &Isa<T>,
        (panels, entries): (&[[&[usize]; 2]], Arc<[T]>),
        [from, to]: [Lines; 2],
        group: u8,
        add: bool,
    ) -> Self {
        let small = |offset: usize| u32::try_from(offset).expect("a product's offsets have 32 bits");
        let scalars = |side: &Lines, number: usize| small(side.numbers[number].saturating_mul(isa.lanes));
        let columns = panels.iter().flat_map(|[_, columns]| columns.iter().map(|&j| scalars(&from, j))).collect();
        let panel = |[rows, columns]: &[&[usize]; 2]| {
            assert!((1..=PANEL_ROWS).contains(&rows.len()));
            let offsets = std::array::from_fn(|i| scalars(&to, rows[i.min(rows.len() - 1)]));
            Panel { rows: offsets, height: rows.len(), width: columns.len() }
        };
        let panels: Vec<_> = panels.iter().map(panel).collect();
        assert_eq!(entries.len(), panels.iter().map(|panel| panel.height * panel.width).sum());
        assert_eq!(from.starts.len(), to.starts.len());

        let last = |offsets: &[usize]| small(offsets.iter().copied().max().unwrap_or(0)) as usize;
        let sides = [&from, &to]
            .map(|side| (side.place, small(side.batch_step) as usize, last(&side.starts) + last(&side.numbers) + 1));
        let (lines_per_batch, mut lines) = (from.starts.len(), Vec::new());
        for batch in 0..usize::from(group) {
            let start = |side: &Lines, line: usize| (side.starts[line] + batch * side.batch_step) * isa.lanes;
            lines.extend((0..lines_per_batch).map(|line| [start(&from, line), start(&to, line)]));
        }
        Self { routine: isa.product, panels, columns, entries, lines, lines_per_batch, sides, add }
    }

    /// Returns how often a whole group prefetches.
    pub fn turns(&self) -> usize {
        let tiles = |panel: &Panel| self.lines.len().div_ceil(tile_lines(panel.height));
        self.panels.iter().map(|panel| tiles(panel) * (panel.width / UNROLLED)).sum()
    }

    /// Runs the product on each batch of the group.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

/// Returns the lines that a panel of this height meets at a time.
const fn tile_lines(height: usize) -> usize {
    if 2 * height <= PANEL_ROWS { 4 } else { 2 }
}

/// The routine that runs a [`Product`].
pub(crate) struct ProductRoutine;

impl Routine for ProductRoutine {
    type Args<T: Float> = Product<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(product: &Product<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (group, mut prefetch) = (context.group(), context.prefetch);
        let [from, to] = product.sides.map(|(place, step, reach)| (place, reach + step * group.saturating_sub(1)));
        let mut pass = PanelPass::<V> {
            from: context.read::<V>(from.0, from.1).cast(),
            to: context.write::<V>(to.0, to.1).cast(),
            lines: &product.lines[..group * product.lines_per_batch],
            columns: product.columns.as_ptr(),
            entries: product.entries.as_ptr(),
            add: product.add,
        };
        for panel in &product.panels {
            // SAFETY: the pass is at this panel's columns and entries, and the context gave what the offsets reach.
            unsafe {
                match panel.height {
                    1 => pass.run::<1, { tile_lines(1) }>(panel, &mut prefetch),
                    2 => pass.run::<2, { tile_lines(2) }>(panel, &mut prefetch),
                    3 => pass.run::<3, { tile_lines(3) }>(panel, &mut prefetch),
                    4 => pass.run::<4, { tile_lines(4) }>(panel, &mut prefetch),
                    5 => pass.run::<5, { tile_lines(5) }>(panel, &mut prefetch),
                    _ => pass.run::<6, { tile_lines(6) }>(panel, &mut prefetch),
                }
                pass.columns = pass.columns.add(panel.width);
                pass.entries = pass.entries.add(panel.width * panel.height);
            }
        }
        context.prefetch = prefetch;
    }
}

/// Pointers to what one panel reads and writes.
struct PanelPass<'a, V: Lanes> {
    from: *const V::Scalar,
    to: *mut V::Scalar,
    lines: &'a [[usize; 2]],
    columns: *const u32,
    entries: *const V::Scalar,
    add: bool,
}

impl<V: Lanes> PanelPass<'_, V> {
    /// Takes a panel of `R` rows over all lines, `L` at a time. The last tile is filled with copies of the last line.
    ///
    /// # Safety
    /// The pointers are at the panel's columns and entries, and reach as far as its offsets from each line.
    #[inline(always)]
    unsafe fn run<const R: usize, const L: usize>(&self, panel: &Panel, prefetch: &mut Prefetch) {
        let mut first = 0;
        while first < self.lines.len() {
            let (mut from, mut to, mut sums) = ([self.from; L], [self.to; L], [[V::zero(); L]; R]);
            // SAFETY: passed on from the caller.
            unsafe {
                for l in 0..L {
                    let line = self.lines.get_unchecked((first + l).min(self.lines.len() - 1));
                    (from[l], to[l]) = (self.from.add(line[0]), self.to.add(line[1]));
                }
                if self.add {
                    for r in 0..R {
                        for l in 0..L {
                            sums[r][l] = *to[l].add(panel.rows[r] as usize).cast::<V>();
                        }
                    }
                }
                let mut column = 0;
                while column + UNROLLED <= panel.width {
                    prefetch.advance(1);
                    for k in 0..UNROLLED {
                        self.add_column(column + k, from, &mut sums);
                    }
                    column += UNROLLED;
                }
                while column < panel.width {
                    self.add_column(column, from, &mut sums);
                    column += 1;
                }
                for r in 0..R {
                    let row = panel.rows[r] as usize;
                    for l in 0..L {
                        *to[l].add(row).cast::<V>() = sums[r][l];
                    }
                }
            }
            first += L;
        }
    }

    /// # Safety
    /// As for `run`, and the panel has this column.
    #[inline(always)]
    unsafe fn add_column<const R: usize, const L: usize>(
        &self,
        column: usize,
        from: [*const V::Scalar; L],
        sums: &mut [[V; L]; R],
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            let (offset, entries) = (*self.columns.add(column) as usize, self.entries.add(column * R));
            // The shorter side of the tile is the one whose factors wait in registers.
            for k in 0..R * L {
                let (r, l) = if R < L { (k % R, k / R) } else { (k / L, k % L) };
                sums[r][l] = V::splat(*entries.add(r)).mul_add(*from[l].add(offset).cast::<V>(), sums[r][l]);
            }
        }
    }
}
