//! One contraction of a tensor with a small 1D matrix that has a symmetry.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::prefetch::Prefetch;
use crate::{BatchContext, Isa, Location};

/// The most rows or columns for which a kernel of fixed size exists.
pub const MAX_SPECIALIZED: usize = 10;
const HALF: usize = MAX_SPECIALIZED / 2;

/// How a [`LineMatrix`] maps the even and the odd part of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// Each to a part of its own kind: reversing the rows and columns changes nothing.
    Even,
    /// Each to a part of the other kind: reversing them changes the sign.
    Odd,
    /// The even part to the first half of the result, rounded up, and the odd part to the rest. The matrix is square.
    SplitRows,
    /// The transpose of such a matrix.
    SplitColumns,
}

/// A matrix with a [`Symmetry`].
///
/// Such a matrix maps the even and the odd part of a line separately, so it takes half the multiplications.
#[derive(Clone)]
pub struct LineMatrix<T> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    symmetry: Symmetry,
    /// The upper left quarters that act on the sums, and on the differences, of mirrored entries.
    halves: [[[T; HALF]; HALF]; 2],
}

impl<T: Float> LineMatrix<T> {
    /// Takes the entries row by row.
    ///
    /// # Panics
    /// Unless the entries fill the rows.
    pub fn new(rows: usize, entries: &[f64], symmetry: Symmetry) -> Self {
        let (columns, mut halves) = (entries.len() / rows, [[[T::default(); HALF]; HALF]; 2]);
        assert!(columns > 0 && rows * columns == entries.len());
        for (i, row) in entries.chunks(columns).take(HALF).enumerate() {
            for j in 0..columns.min(HALF) {
                let (entry, mirrored) = (row[j], row[columns - 1 - j]);
                let later = |skipped: usize| entries.get(i * columns + j + skipped).copied().unwrap_or(0.0);
                [halves[0][i][j], halves[1][i][j]] = match symmetry {
                    Symmetry::Even | Symmetry::Odd => [0.5 * (entry + mirrored), 0.5 * (entry - mirrored)],
                    Symmetry::SplitRows => [entry, later(rows.div_ceil(2) * columns)],
                    Symmetry::SplitColumns => [entry, later(columns.div_ceil(2))],
                }
                .map(T::of);
            }
        }
        Self { rows, columns, symmetry, halves }
    }
}

/// Calls [`EvenOdd::apply`] with closures that are always inlined.
macro_rules! product {
    ($matrix:expr, $get:expr, $put:expr) => {
        $matrix.apply(
            #[inline(always)]
            $get,
            #[inline(always)]
            $put,
        )
    };
}
pub(crate) use product;

/// The even-odd decomposition of an `R` × `C` [`LineMatrix`], with each entry copied to all lanes.
pub(crate) struct EvenOdd<V, const R: usize, const C: usize, const ODD: bool>([[[V; HALF]; HALF]; 2]);

impl<V: Lanes, const R: usize, const C: usize, const ODD: bool> EvenOdd<V, R, C, ODD> {
    #[inline(always)]
    pub fn new(matrix: &LineMatrix<V::Scalar>) -> Self {
        let mut halves = [[[V::zero(); HALF]; HALF]; 2];
        for i in 0..R.div_ceil(2) {
            for j in 0..C.div_ceil(2) {
                halves[0][i][j] = V::splat(matrix.halves[0][i][j]);
                halves[1][i][j] = V::splat(matrix.halves[1][i][j]);
            }
        }
        Self(halves)
    }

    /// Multiplies a line, and hands each result to `put` with its row.
    #[inline(always)]
    pub fn apply(&self, get: impl Fn(usize) -> V, mut put: impl FnMut(usize, V)) {
        let (mut sums, mut differences) = ([V::zero(); HALF], [V::zero(); HALF]);
        for j in 0..C / 2 {
            let (low, high) = (get(j), get(C - 1 - j));
            (sums[j], differences[j]) = (low + high, low - high);
        }
        if C % 2 == 1 {
            sums[C / 2] = get(C / 2);
        }
        for i in 0..R.div_ceil(2) {
            let (mut even, mut odd) = (self.0[0][i][0] * sums[0], self.0[1][i][0] * differences[0]);
            for j in 1..C.div_ceil(2) {
                even = self.0[0][i][j].mul_add(sums[j], even);
            }
            for j in 1..C / 2 {
                odd = self.0[1][i][j].mul_add(differences[j], odd);
            }
            if 2 * i + 1 == R {
                put(i, if ODD { odd } else { even });
            } else {
                put(i, even + odd);
                put(R - 1 - i, if ODD { odd - even } else { even - odd });
            }
        }
    }

    /// Multiplies the line at `from` into the line at `to`, whose entries are both `stride` apart.
    ///
    /// # Safety
    /// `C` entries can be read and `R` written.
    #[inline(always)]
    pub unsafe fn line<const ADD: bool>(&self, from: *const V, to: *mut V, stride: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            product!(self, |j| *from.add(j * stride), |i, value| {
                *to.add(i * stride) = if ADD { *to.add(i * stride) + value } else { value };
            });
        }
    }
}

/// Returns how many prefetches a line issues: about in proportion to its time.
pub(crate) const fn turns(rows: usize, columns: usize) -> usize {
    (rows + columns).div_ceil(4)
}

/// One step of sum factorization on a batch: a 1D matrix applied along the middle axis of a tensor of `outer` × columns
/// × `inner` vectors.
pub struct Sweep<T: Float> {
    routine: SweepFn<T>,

    matrix: LineMatrix<T>,
    inner: usize,
    outer: usize,
    from: Location,
    to: Location,
}

pub(crate) type SweepFn<T> = lanes::RoutineFn<Sweep<T>, T>;

impl<T: Float> Sweep<T> {
    /// Prepares the sweep from one place to another, which it overwrites or adds to, if there is a kernel of its size.
    pub fn new(
        isa: &Isa<T>,
        matrix: LineMatrix<T>,
        [inner, outer]: [u16; 2],
        [from, to]: [Location; 2],
        add: bool,
    ) -> Option<Self> {
        let routine = isa.fixed.as_ref()?.sweeps.find(&matrix, add)?;
        Some(Self { routine, matrix, inner: inner.into(), outer: outer.into(), from, to })
    }

    /// Returns how often a run prefetches.
    pub fn turns(&self) -> usize {
        self.inner * self.outer * turns(self.matrix.rows, self.matrix.columns)
    }

    /// Runs the sweep.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`, and of the matrix's size.
        unsafe { (self.routine)(self, context) }
    }

    /// Calls `line` with the start of each line of the source and of the result.
    #[inline(always)]
    fn for_each_line<V: Lanes<Scalar = T>>(
        &self,
        context: &mut BatchContext<'_, T>,
        [rows, columns]: [usize; 2],
        line: impl Fn(*const V, *mut V, usize, &mut Prefetch),
    ) {
        let (inner, outer, mut prefetch) = (self.inner, self.outer * context.group(), context.prefetch);
        let lines = inner * outer;
        let (mut from, mut to) =
            (context.read::<V>(self.from, lines * columns), context.write::<V>(self.to, lines * rows));
        if inner == 1 {
            for _ in 0..lines {
                line(from, to, 1, &mut prefetch);
                (from, to) = (from.wrapping_add(columns), to.wrapping_add(rows));
            }
        } else {
            for _ in 0..outer {
                for i in 0..inner {
                    line(from.wrapping_add(i), to.wrapping_add(i), inner, &mut prefetch);
                }
                (from, to) = (from.wrapping_add(columns * inner), to.wrapping_add(rows * inner));
            }
        }
        context.prefetch = prefetch;
    }
}

/// The even-odd routine of a [`Sweep`] with an `R` × `C` matrix.
struct FixedSizeSweep<const R: usize, const C: usize, const ODD: bool, const ADD: bool>;

impl<const R: usize, const C: usize, const ODD: bool, const ADD: bool> Routine for FixedSizeSweep<R, C, ODD, ADD> {
    type Args<T: Float> = Sweep<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(sweep: &Sweep<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let matrix = EvenOdd::<V, R, C, ODD>::new(&sweep.matrix);
        sweep.for_each_line::<V>(
            context,
            [R, C],
            #[inline(always)]
            |from, to, stride, prefetch| {
                prefetch.advance(turns(R, C));
                // SAFETY: these are the entries of one line.
                unsafe { matrix.line::<ADD>(from, to, stride) }
            },
        );
    }
}

/// The routine of a [`Sweep`] with an `N` × `N` matrix whose rows, or else columns, are split. It is the even-odd
/// product without its last, or its first, sums and differences.
struct SplitSweep<const N: usize, const ROWS: bool>;

impl<const N: usize, const ROWS: bool> Routine for SplitSweep<N, ROWS> {
    type Args<T: Float> = Sweep<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(sweep: &Sweep<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (EvenOdd(halves), evens) = (EvenOdd::<V, N, N, false>::new(&sweep.matrix), N.div_ceil(2));
        sweep.for_each_line::<V>(
            context,
            [N, N],
            #[inline(always)]
            |from, to, stride, prefetch| {
                prefetch.advance(turns(N, N));
                let mut parts = [[V::zero(); HALF]; 2];
                // SAFETY: these are the entries of one line.
                unsafe {
                    for j in 0..N / 2 {
                        let (low, high) =
                            (*from.add(j * stride), *from.add(if ROWS { N - 1 - j } else { evens + j } * stride));
                        (parts[0][j], parts[1][j]) = if ROWS { (low + high, low - high) } else { (low, high) };
                    }
                    if N % 2 == 1 {
                        parts[0][N / 2] = *from.add(N / 2 * stride);
                    }
                    for i in 0..evens {
                        let (mut even, mut odd) = (halves[0][i][0] * parts[0][0], halves[1][i][0] * parts[1][0]);
                        for j in 1..evens {
                            even = halves[0][i][j].mul_add(parts[0][j], even);
                        }
                        for j in 1..N / 2 {
                            odd = halves[1][i][j].mul_add(parts[1][j], odd);
                        }
                        if 2 * i + 1 == N {
                            *to.add(i * stride) = even;
                        } else if ROWS {
                            (*to.add(i * stride), *to.add((evens + i) * stride)) = (even, odd);
                        } else {
                            (*to.add(i * stride), *to.add((N - 1 - i) * stride)) = (even + odd, even - odd);
                        }
                    }
                }
            },
        );
    }
}

/// The sweeps of fixed size: values between any two sizes, and derivatives on the points, which may also add.
pub(crate) struct SweepTable<T: Float> {
    even: [[SweepFn<T>; MAX_SPECIALIZED]; MAX_SPECIALIZED],
    odd: [[SweepFn<T>; 2]; MAX_SPECIALIZED],
    /// The derivatives of the geometry of order 2 to 4.
    slopes: [[SweepFn<T>; 3]; MAX_SPECIALIZED],
    /// The matrices with split rows, and with split columns.
    split: [[SweepFn<T>; 2]; MAX_SPECIALIZED],
}

/// Makes the array of `$entry` for each size, which it knows as the constant `$size`.
macro_rules! each_size {
    ($size:ident => $entry:expr) => {
        $crate::sweep::each_size!($size => $entry; 1 2 3 4 5 6 7 8 9 10)
    };
    ($size:ident => $entry:expr; $($value:literal)+) => {
        [$({ const $size: usize = $value; $entry }),+]
    };
}
pub(crate) use each_size;

impl<T: Float> SweepTable<T> {
    pub fn new<V: Lanes<Scalar = T>>() -> Self {
        Self {
            even: each_size!(R => each_size!(C => V::enter::<FixedSizeSweep<R, C, false, false>>)),
            odd: each_size!(R => [V::enter::<FixedSizeSweep<R, R, true, false>>, V::enter::<FixedSizeSweep<R, R, true, true>>]),
            slopes: each_size!(R => each_size!(C => V::enter::<FixedSizeSweep<R, C, true, false>>; 3 4 5)),
            split: each_size!(N => [V::enter::<SplitSweep<N, true>>, V::enter::<SplitSweep<N, false>>]),
        }
    }

    fn find(&self, matrix: &LineMatrix<T>, add: bool) -> Option<SweepFn<T>> {
        let (row, column) = (matrix.rows - 1, matrix.columns - 1);
        match (matrix.symmetry, add) {
            (Symmetry::Even, false) => self.even.get(row)?.get(column).copied(),
            (Symmetry::Odd, _) if row == column => Some(self.odd.get(row)?[usize::from(add)]),
            (Symmetry::Odd, false) => self.slopes.get(row)?.get(matrix.columns.checked_sub(3)?).copied(),
            (Symmetry::SplitRows, false) if row == column => Some(self.split.get(row)?[0]),
            (Symmetry::SplitColumns, false) if row == column => Some(self.split.get(row)?[1]),
            _ => None,
        }
    }
}
