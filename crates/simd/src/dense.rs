//! Products with stored element matrices.
//!
//! Contract: the routine touches only the vectors that it asks the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::prefetch::{LINE, Prefetch, prefetch};
use crate::{BatchContext, Isa, Location};

/// How the entries of a stored element matrix are laid out, relative to the product that is wanted.
#[derive(Clone, Copy, Debug)]
pub enum MatrixOrder {
    /// Each stored row gives one result.
    Rows,
    /// Each stored row belongs to one entry of the operand.
    Columns,
    /// The matrix is symmetric, and each column is stored down to the diagonal.
    Symmetric,
}

/// The product of a batch's element matrices, one in each SIMD lane, with the cells' vectors.
pub struct DenseProduct<T: Float> {
    routine: lanes::RoutineFn<Self, T>,
    product: MatrixOrder,
    /// The length of the operand and of the result.
    sizes: [usize; 2],
    /// The operand, the result and the matrix.
    places: [Location; 3],
    vector_bytes: usize,
}

/// The columns of a symmetric matrix that are taken at once.
const PANEL: usize = 4;
/// How many bytes ahead other matrices are fetched.
const AHEAD: usize = 4096;

impl<T: Float> DenseProduct<T> {
    /// Prepares the product: `sizes` and `places` are of the operand, the result and the matrix.
    ///
    /// # Panics
    /// If a symmetric matrix is not square.
    pub fn new(isa: &Isa<T>, product: MatrixOrder, sizes: [u32; 2], places: [Location; 3]) -> Self {
        assert!(!matches!(product, MatrixOrder::Symmetric) || sizes[0] == sizes[1]);
        let (sizes, vector_bytes) = (sizes.map(|size| size as usize), isa.lanes * size_of::<T>());
        Self { routine: isa.dense, product, sizes, places, vector_bytes }
    }

    /// Returns how often a batch prefetches.
    pub fn turns(&self) -> usize {
        let (n, lines) = (self.sizes[0], |vectors: usize| (vectors * self.vector_bytes).div_ceil(LINE));
        let panel = |first: usize, width: usize| first * lines(width) + lines(triangle(width));
        let wide = (n % PANEL..n).step_by(PANEL).map(|first| panel(first, PANEL));
        let all = (0..n % PANEL).map(|first| panel(first, 1)).chain(wide);
        if matches!(self.product, MatrixOrder::Symmetric) { all.sum() } else { 0 }
    }

    /// Runs the product on each batch of the group.
    #[inline]
    pub fn run(&self, context: &mut BatchContext<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

const fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}

/// The routine that runs a [`DenseProduct`].
pub(crate) struct DenseRoutine;

impl Routine for DenseRoutine {
    type Args<T: Float> = DenseProduct<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(args: &DenseProduct<V::Scalar>, context: &mut BatchContext<'_, V::Scalar>) {
        let (product, [n, m], group) = (args.product, args.sizes, context.group());
        let entries = if matches!(product, MatrixOrder::Symmetric) { triangle(n) } else { n * m };
        let (x, y) = (context.read::<V>(args.places[0], group * n), context.write::<V>(args.places[1], group * m));
        let (matrices, mut route) = (context.read_each::<V>(args.places[2], entries), context.prefetch);
        for batch in 0..group {
            // SAFETY: these are the vectors and the matrix of one batch, and the indices are below the sizes.
            unsafe {
                let (x, y, matrix) = (x.add(batch * n), y.add(batch * m), matrices.add(batch * args.places[2].stride));
                let entry = {
                    #[inline(always)]
                    |k: usize| {
                        prefetch(matrix.add(k).wrapping_byte_add(AHEAD));
                        *matrix.add(k)
                    }
                };
                match product {
                    MatrixOrder::Rows => {
                        for i in 0..m {
                            let mut sum = V::zero();
                            for j in 0..n {
                                sum = entry(i * n + j).mul_add(*x.add(j), sum);
                            }
                            *y.add(i) = sum;
                        }
                    }
                    MatrixOrder::Columns => {
                        y.write_bytes(0, m);
                        for j in 0..n {
                            for i in 0..m {
                                *y.add(i) = entry(j * m + i).mul_add(*x.add(j), *y.add(i));
                            }
                        }
                    }
                    MatrixOrder::Symmetric => {
                        for first in 0..n % PANEL {
                            panel::<V, 1>(matrix, first, x, y, &mut route);
                        }
                        for k in 0..n / PANEL {
                            panel::<V, PANEL>(matrix, n % PANEL + k * PANEL, x, y, &mut route);
                        }
                    }
                }
            }
        }
        context.prefetch = route;
    }
}

/// Takes `W` columns of a symmetric matrix from `first` on: adds to the results before them, and starts theirs.
///
/// # Safety
/// The matrix and both vectors reach as far as these columns.
#[inline(always)]
unsafe fn panel<V: Lanes, const W: usize>(
    matrix: *const V,
    first: usize,
    x: *const V,
    y: *mut V,
    route: &mut Prefetch,
) {
    // SAFETY: passed on from the caller.
    unsafe {
        let (mut columns, mut factors, mut sums) = ([matrix; W], [V::zero(); W], [V::zero(); W]);
        route.advance((triangle(W) * size_of::<V>()).div_ceil(LINE));
        for j in 0..W {
            (columns[j], factors[j]) = (matrix.add(triangle(first + j)), *x.add(first + j));
            sums[j] = *columns[j].add(first + j) * factors[j];
            for i in 0..j {
                let entry = *columns[j].add(first + i);
                (sums[i], sums[j]) = (entry.mul_add(factors[j], sums[i]), entry.mul_add(factors[i], sums[j]));
            }
        }
        for i in 0..first {
            route.advance((W * size_of::<V>()).div_ceil(LINE));
            let (factor, mut sum) = (*x.add(i), *y.add(i));
            for j in 0..W {
                let entry = *columns[j].add(i);
                (sum, sums[j]) = (entry.mul_add(factors[j], sum), entry.mul_add(factor, sums[j]));
            }
            *y.add(i) = sum;
        }
        for j in 0..W {
            *y.add(first + j) = sums[j];
        }
    }
}
