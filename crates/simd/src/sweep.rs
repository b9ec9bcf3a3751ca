//! One contraction of a tensor with a 1D matrix.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::prefetch::Prefetch;
use crate::{BatchContext, Isa, Location};

/// The most rows or columns for which a kernel of fixed size exists.
pub const MAX_SPECIALIZED: usize = 10;
const HALF: usize = MAX_SPECIALIZED / 2;
/// The most rows or columns of any matrix.
const MAX_SIZE: usize = 24;

/// A matrix that keeps or changes its sign when its rows and columns are both reversed.
///
/// Such a matrix maps the even and the odd part of a line separately, so it takes half the multiplications.
#[derive(Clone)]
pub struct LineMatrix<T> {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    odd: bool,
    entries: Vec<T>,
    /// The upper left quarters that act on the sums, and on the differences, of mirrored entries.
    halves: [[[T; HALF]; HALF]; 2],
}

impl<T: Float> LineMatrix<T> {
    /// Takes the entries row by row, and whether the sign changes.
    ///
    /// # Panics
    /// Unless there are 1 to 24 rows and columns.
    pub fn new(rows: usize, entries: &[f64], odd: bool) -> Self {
        let (columns, mut halves) = (entries.len() / rows, [[[T::default(); HALF]; HALF]; 2]);
        assert!((1..=MAX_SIZE).contains(&columns) && rows <= MAX_SIZE && rows * columns == entries.len());
        for (i, row) in entries.chunks(columns).take(HALF).enumerate() {
            for j in 0..columns.min(HALF) {
                let (entry, mirrored) = (row[j], row[columns - 1 - j]);
                (halves[0][i][j], halves[1][i][j]) = (T::of(0.5 * (entry + mirrored)), T::of(0.5 * (entry - mirrored)));
            }
        }
        Self { rows, columns, odd, entries: entries.iter().map(|&entry| T::of(entry)).collect(), halves }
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
    specialized: bool,
    matrix: LineMatrix<T>,
    inner: usize,
    outer: usize,
    from: Location,
    to: Location,
    add: bool,
}

pub(crate) type SweepFn<T> = lanes::RoutineFn<Sweep<T>, T>;

impl<T: Float> Sweep<T> {
    /// Prepares the sweep from one place to another, which it overwrites or adds to. `fallback` rules out fixed sizes.
    pub fn new(
        isa: &Isa<T>,
        matrix: LineMatrix<T>,
        [inner, outer]: [u16; 2],
        [from, to]: [Location; 2],
        add: bool,
        fallback: bool,
    ) -> Self {
        let fixed = isa.fixed.as_ref().filter(|_| !fallback).and_then(|fixed| fixed.sweeps.find(&matrix, add));
        let (routine, specialized) = (fixed.unwrap_or(isa.any_sweep), fixed.is_some());
        Self { routine, specialized, matrix, inner: inner.into(), outer: outer.into(), from, to, add }
    }

    /// Says whether the kernel is of fixed size.
    pub fn is_specialized(&self) -> bool {
        self.specialized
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

/// The fallback routine of a [`Sweep`]: a plain product, with sizes known only at run time.
pub(crate) struct AnySizeSweep;

impl Routine for AnySizeSweep {
    type Args<T: Float> = Sweep<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(sweep: &Sweep<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let LineMatrix { rows, columns, ref entries, .. } = sweep.matrix;
        sweep.for_each_line::<V>(
            context,
            [rows, columns],
            #[inline(always)]
            |from, to, stride, prefetch| {
                prefetch.advance(turns(rows, columns));
                for i in 0..rows {
                    // SAFETY: these are the entries of one line.
                    unsafe {
                        let mut sum = if sweep.add { *to.add(i * stride) } else { V::zero() };
                        for j in 0..columns {
                            sum = V::splat(*entries.get_unchecked(i * columns + j)).mul_add(*from.add(j * stride), sum);
                        }
                        *to.add(i * stride) = sum;
                    }
                }
            },
        );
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

/// The sweeps of fixed size: values between any two sizes, and derivatives on the points, which may also add.
pub(crate) struct SweepTable<T: Float> {
    even: [[SweepFn<T>; MAX_SPECIALIZED]; MAX_SPECIALIZED],
    odd: [[SweepFn<T>; 2]; MAX_SPECIALIZED],
    /// The derivatives of the geometry of order 2 to 4.
    slopes: [[SweepFn<T>; 3]; MAX_SPECIALIZED],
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
        }
    }

    fn find(&self, matrix: &LineMatrix<T>, add: bool) -> Option<SweepFn<T>> {
        let (row, column) = (matrix.rows - 1, matrix.columns - 1);
        match (matrix.odd, add) {
            (false, false) => self.even.get(row)?.get(column).copied(),
            (true, _) if row == column => Some(self.odd.get(row)?[usize::from(add)]),
            (true, false) => self.slopes.get(row)?.get(matrix.columns.checked_sub(3)?).copied(),
            _ => None,
        }
    }
}
