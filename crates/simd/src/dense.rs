//! Products with stored element matrices.
//!
//! Contract: the routines touch only the vectors that they ask the context for.

use crate::lanes::{self, Float, Lanes, Routine};
use crate::prefetch::prefetch;
use crate::sweep::each_size;
use crate::{Context, Isa, Place};

/// How a stored matrix acts.
#[derive(Clone, Copy, Debug)]
pub enum Product {
    /// Each stored row gives one result.
    Rows,
    /// Each stored row belongs to one entry of the operand.
    Columns,
    /// The matrix is symmetric, and each column is stored down to the diagonal.
    Symmetric,
}

/// A matrix in each lane, times a vector.
pub struct Dense<T: Float> {
    routine: lanes::Entry<Self, T>,
    product: Product,
    /// The length of the operand and of the result.
    sizes: [usize; 2],
    /// The operand, the result and the matrix.
    places: [Place; 3],
}

/// The symmetric sizes that stay in registers: the lowest-order cells. Size 0 stands for any.
const SIZES: [usize; 6] = [0, 4, 6, 8, 9, 12];
pub(crate) type Table<T> = [lanes::Entry<Dense<T>, T>; SIZES.len()];

pub(crate) fn table<V: Lanes>() -> Table<V::Scalar> {
    each_size!(N => V::enter::<Multiply<N>>; 0 4 6 8 9 12)
}

impl<T: Float> Dense<T> {
    /// Prepares the product: `sizes` and `places` are of the operand, the result and the matrix.
    ///
    /// # Panics
    /// If a symmetric matrix is not square.
    pub fn new(isa: &Isa<T>, product: Product, sizes: [u32; 2], places: [Place; 3]) -> Self {
        let (symmetric, sizes) = (matches!(product, Product::Symmetric), sizes.map(|size| size as usize));
        assert!(!symmetric || sizes[0] == sizes[1]);
        let fixed = SIZES.iter().position(|&size| symmetric && size == sizes[0]);
        Self { routine: isa.dense[fixed.unwrap_or(0)], product, sizes, places }
    }

    /// Runs the product.
    #[inline]
    pub fn run(&self, context: &mut Context<'_, T>) {
        // SAFETY: the routine is from an `Isa`.
        unsafe { (self.routine)(self, context) }
    }
}

/// How many bytes ahead the matrices are fetched.
const AHEAD: usize = 4096;

struct Multiply<const N: usize>;

impl<const N: usize> Routine for Multiply<N> {
    type Job<T: Float> = Dense<T>;

    #[inline(always)]
    unsafe fn run<V: Lanes>(job: &Dense<V::Scalar>, context: &mut Context<'_, V::Scalar>) {
        let (product, [n, m]) = if N == 0 { (job.product, job.sizes) } else { (Product::Symmetric, [N; 2]) };
        let entries = if matches!(product, Product::Symmetric) { n * (n + 1) / 2 } else { n * m };
        let (x, result) = (context.read::<V>(job.places[0], n), context.write::<V>(job.places[1], m));
        let (mut matrix, mut registers) = (context.read::<V>(job.places[2], entries), [V::zero(); N]);
        let y = if N == 0 { result } else { registers.as_mut_ptr() };
        // SAFETY: each entry is taken once, and the indices are below the sizes.
        unsafe {
            macro_rules! next {
                () => {{
                    prefetch(matrix.wrapping_byte_add(AHEAD));
                    matrix = matrix.add(1);
                    *matrix.sub(1)
                }};
            }
            for i in 0..m {
                *y.add(i) = V::zero();
            }
            for k in 0..if matches!(product, Product::Rows) { m } else { n } {
                let mut sum = V::zero();
                match product {
                    Product::Rows => {
                        for j in 0..n {
                            sum = next!().mul_add(*x.add(j), sum);
                        }
                        *y.add(k) = sum;
                    }
                    Product::Columns => {
                        for i in 0..m {
                            *y.add(i) = next!().mul_add(*x.add(k), *y.add(i));
                        }
                    }
                    Product::Symmetric => {
                        let factor = *x.add(k);
                        for i in 0..k {
                            let entry = next!();
                            sum = entry.mul_add(*x.add(i), sum);
                            *y.add(i) = entry.mul_add(factor, *y.add(i));
                        }
                        *y.add(k) = next!().mul_add(factor, sum);
                    }
                }
            }
            for i in 0..N {
                *result.add(i) = registers[i];
            }
        }
    }
}
