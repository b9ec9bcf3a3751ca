//! The direct solve at the bottom of multigrid, by faer.

use crate::{Csr, Grid};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor::LltRegularization;
use faer::sparse::linalg::amd;
use faer::sparse::linalg::cholesky::simplicial as llt;
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par};
use sumfact_core::{Error, Result, error};

/// The sparse Cholesky factor of a [`Grid`], in minimum-degree order.
///
/// The matrix may be singular. A pivot that is mere rounding is replaced by a large one, which pins that unknown and
/// so gives a generalised inverse that does not amplify the null space.
pub struct Cholesky {
    /// The unknown in each place of the order, with the factor that scales it.
    order: Vec<(usize, f64)>,
    pattern: llt::SymbolicSimplicialCholesky<usize>,
    values: Vec<f64>,
    scratch: Vec<f64>,
}

fn failed(cause: impl std::fmt::Debug) -> Error {
    error!(Solver, "the coarsest matrix of multigrid could not be factored ({cause:?}); use the Jacobi preconditioner")
}

fn widened(matrix: &Csr) -> Vec<usize> {
    matrix.0.columns.iter().map(|&column| column as usize).collect()
}

impl Cholesky {
    /// Factors the matrix.
    ///
    /// # Errors
    /// If it is not finite, or the factor does not fit in memory.
    pub fn new(grid: &Grid) -> Result<Self> {
        let (n, a) = (grid.matrix.rows(), &grid.matrix);
        let mut memory = MemBuffer::new(StackReq::any_of(&[
            amd::order_maybe_unsorted_scratch::<usize>(n, a.0.columns.len()),
            llt::prefactorize_symbolic_cholesky_scratch::<usize>(n, a.0.columns.len() + n),
            llt::factorize_simplicial_symbolic_cholesky_scratch::<usize>(n),
            llt::factorize_simplicial_numeric_llt_scratch::<usize, f64>(n),
        ]));
        let (stack, columns) = (MemStack::new(&mut memory), widened(a));
        let (mut order, mut place) = (vec![0; n], vec![0; n]);
        let whole = SymbolicSparseColMatRef::new_checked(n, n, &a.0.starts, None, &columns);
        amd::order_maybe_unsorted(&mut order, &mut place, whole, amd::Control::default(), stack).map_err(failed)?;

        let factors: Vec<_> =
            (0..n).map(|i| if grid.diagonal[i] > 0.0 { grid.scale[i].powf(-0.5) } else { 0.0 }).collect();
        let triangle = Csr::from_rows(n, n, |k, row| match order[k] {
            i if factors[i] == 0.0 => row.add(k, 1.0),
            i => a
                .row(i)
                .filter(|&(j, _)| place[j] <= k)
                .for_each(|(j, a)| row.add(place[j], factors[i] * a * factors[j])),
        });
        let (columns, mut tree, mut counts) = (widened(&triangle), vec![0; n], vec![0; n]);
        let upper = SymbolicSparseColMatRef::new_checked(n, n, &triangle.0.starts, None, &columns);
        let tree = llt::prefactorize_symbolic_cholesky(&mut tree, &mut counts, upper, stack);
        let pattern = llt::factorize_simplicial_symbolic_cholesky(upper, tree, &counts, stack).map_err(failed)?;
        let (mut values, upper) = (vec![0.0; pattern.len_val()], SparseColMatRef::new(upper, &triangle.0.values));
        let pin = LltRegularization { dynamic_regularization_delta: 1.0, dynamic_regularization_epsilon: grid.noise };
        llt::factorize_simplicial_numeric_llt(&mut values, upper, pin, &pattern, stack).map_err(failed)?;
        Ok(Self { order: order.into_iter().map(|i| (i, factors[i])).collect(), pattern, values, scratch: vec![0.0; n] })
    }

    /// Returns the matrix that [`solve`](Self::solve) multiplies by, row by row. It is exactly symmetric. Returns
    /// nothing if rounding its largest entries could hide its smallest eigenvalues, as the factor's cannot.
    ///
    /// With A = L Lᵀ, the inverse Z has Lᵀ Z = L⁻¹, which gives each row of its upper triangle from the later rows
    /// (Takahashi). That is far cheaper than a solve for each column, since the long columns of L come last.
    pub fn inverse(&self) -> Option<Vec<f64>> {
        let (n, starts, rows) = (self.order.len(), self.pattern.col_ptr(), self.pattern.row_idx());
        let mut z = vec![0.0; n * n];
        for j in (0..n).rev() {
            let ((row, later), pivot) = (z[j * n..].split_at_mut(n), self.values[starts[j]]);
            let below = || (starts[j] + 1..starts[j + 1]).map(|at| (rows[at], self.values[at] / pivot));
            for (k, factor) in below() {
                let other = &later[(k - j - 1) * n..][j + 1..n];
                row[j + 1..].iter_mut().zip(other).for_each(|(to, from)| *to -= factor * from);
            }
            row[j] = pivot.powi(-2) - below().map(|(k, factor)| factor * row[k]).sum::<f64>();
            later.chunks_mut(n).zip(&row[j + 1..]).for_each(|(other, &entry)| other[j] = entry);
        }
        // The scaled matrix has a diagonal of at most 1, so the eigenvalues of its inverse start near 1.
        let rounding = z.iter().step_by(n + 1).sum::<f64>() * f64::EPSILON;
        (rounding < 1e-3).then_some(())?;
        let mut inverse = vec![0.0; n * n];
        for (row, &(i, left)) in z.chunks(n.max(1)).zip(&self.order) {
            row.iter().zip(&self.order).for_each(|(entry, &(j, right))| inverse[i * n + j] = left * right * entry);
        }
        Some(inverse)
    }

    /// Replaces a right-hand side by the solution.
    pub fn solve(&mut self, x: &mut [f64]) {
        self.scratch.iter_mut().zip(&self.order).for_each(|(y, &(i, factor))| *y = factor * x[i]);
        let column = MatMut::from_column_major_slice_mut(&mut self.scratch, x.len(), 1);
        let factor = llt::SimplicialLltRef::new(&self.pattern, &self.values);
        factor.solve_in_place_with_conj(Conj::No, column, Par::Seq, MemStack::new(&mut []));
        self.scratch.iter().zip(&self.order).for_each(|(y, &(i, factor))| x[i] = factor * y);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Motions;
    use sumfact_core::Precision;

    /// Factors the Laplacian of a periodic grid, 10 nodes wide, plus `shift` times the identity.
    fn factor(n: usize, shift: f64) -> Result<Cholesky> {
        let matrix = Csr::from_rows(n, n, |i, row| {
            row.add(i, 4.0 + shift);
            [1, 10, n - 1, n - 10].into_iter().for_each(|step| row.add((i + step) % n, -1.0));
        });
        Cholesky::new(&Grid::new(matrix, Precision::Double, Motions { components: 1, points: Vec::new() }))
    }

    #[test]
    fn the_inverse_has_the_columns_that_solving_gives_even_if_the_matrix_is_singular() -> Result<()> {
        for shift in [0.5, 0.0] {
            let mut factor = factor(70, shift)?;
            for (j, row) in factor.inverse().expect("it is well conditioned").chunks(70).enumerate() {
                let mut column: Vec<_> = (0..70).map(|i| f64::from(i == j)).collect();
                factor.solve(&mut column);
                assert!(row.iter().zip(column).all(|(a, b)| (a - b).abs() < 1e-12), "column {j}");
            }
        }
        Ok(())
    }

    #[test]
    fn there_is_no_inverse_where_rounding_would_spoil_it() -> Result<()> {
        assert!(factor(500, 1e-9)?.inverse().is_some() && factor(500, 3e-13)?.inverse().is_none());
        Ok(())
    }
}
