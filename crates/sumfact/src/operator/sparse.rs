//! Assembled matrices: for export, and as operators.

use super::bilinear::Density;
use super::{Assembly, BilinearForm, KernelPair, Operator, end_of};
use crate::lower::{BoundKernel, IntegralGroup};
use crate::space::{ConstraintMap, Gather};
use crate::{Device, Family, Space};
use sumfact_algebra::{Blocks, Csr};
use sumfact_core::budget::ensure_memory;
use sumfact_core::expr::Graph;
use sumfact_core::task::Task;
use sumfact_core::{Result, Scalar, ensure, error};
use sumfact_runtime::Backend;

/// Writes out the density of a group, with or without a check of its coefficients.
type DensityOf = for<'g> fn(&'g IntegralGroup, &'g Graph) -> Result<Density<'g>>;

/// An assembled operator in compressed rows, on the host. Entries that are exactly zero may be left out.
///
/// ```
/// use sumfact::{Device, Mesh, Operator, Space, Term};
///
/// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([4])?, 2)?;
/// let matrix = Operator::new(&space, [Term::mass(1.0)])?.to_sparse()?;
/// assert_eq!((matrix.rows(), matrix.values().len()), (9, 33)); // four blocks of 3 × 3, which meet in three entries
/// # Ok::<(), sumfact::Error>(())
/// ```
#[derive(Clone)]
pub struct SparseMatrix(pub(crate) Csr);

impl SparseMatrix {
    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    /// Returns the number of columns.
    pub fn columns(&self) -> usize {
        self.0.0.width
    }

    /// Returns where each row starts among the entries, and where the last ends.
    pub fn row_starts(&self) -> &[usize] {
        &self.0.0.starts
    }

    /// Returns the column of each entry, in ascending order within a row.
    pub fn column_indices(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.0.columns.iter().map(|&column| column as usize)
    }

    /// Returns the value of each entry.
    pub fn values(&self) -> &[f64] {
        &self.0.0.values
    }

    /// Returns the row, the column and the value of each entry.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        (0..self.rows()).flat_map(|i| self.0.row(i).map(move |(j, value)| (i, j, value)))
    }
}

impl std::fmt::Debug for SparseMatrix {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SparseMatrix({} × {}, {} entries)", self.rows(), self.columns(), self.values().len())
    }
}

impl<T: Scalar> Operator<T> {
    /// Assembles the matrix of a bilinear form, with its boundary terms and no Dirichlet condition.
    ///
    /// That takes O(P^(2d)) memory a cell, and is meant for export and for other libraries' solvers. The components of
    /// a vector across the axis of a periodic sector have empty rows; [`Dirichlet::dofs`](crate::Dirichlet::dofs)
    /// includes them.
    ///
    /// On a [divided](crate::Mesh::partition) mesh, rank 0 gets the whole matrix and the others an empty one. Its
    /// unknowns are those that rank 0 [owns](Space::owned_dofs), then those of rank 1, and so on.
    ///
    /// # Errors
    /// If this is not a bilinear form, or the matrix does not fit in memory.
    pub fn to_sparse(&self) -> Result<SparseMatrix> {
        let mut blocks =
            self.forms().map(|(_, form)| Ok(form.matrix(IntegralGroup::density)?.0)).collect::<Result<Vec<_>>>()?;
        let (_, form) = self.forms().next().ok_or_else(|| error!(Argument, "only a bilinear form can be assembled"))?;
        let own = match blocks.len() {
            1 => blocks.remove(0),
            _ => Csr::from_rows(self.rows(), self.columns(), |i, row| {
                blocks.iter().flat_map(|block| block.row(i)).for_each(|(j, value)| row.add(j, value));
            }),
        };
        let (rows, columns) = (Gather::new(&form.test)?, Gather::new(&form.trial)?);
        rows.ranks.agree(rows.ensure_room(&own))?;
        rows.matrix(&columns, own).map(SparseMatrix)
    }

    /// Puts a matrix on a device, with its transpose unless it is symmetric.
    pub(crate) fn from_sparse(device: &Device, matrix: Csr, transpose: Option<Csr>) -> Result<Self> {
        let (ends, entries) = ([(matrix.0.width, None), (matrix.rows(), None)], matrix.0.values.len());
        let kernel = |matrix: Csr| BoundKernel::new(device, T::PRECISION, Task::Sparse(matrix.0), Vec::new());
        let parts = vec![KernelPair { forward: kernel(matrix)?, backward: transpose.map(kernel).transpose()? }];
        Ok(Self { entries, ..Self::of_parts(device, ends, parts, Assembly::Sparse.into()) })
    }

    /// Makes a matrix from numbers of each rank's own to its unknowns of a space stand for the sum over all ranks.
    pub(crate) fn summed_in(mut self, space: &Space<T>) -> Self {
        self.ends[1].1 = Some(space.signature());
        self
    }

    /// Makes a matrix on each rank's unknowns of two spaces stand for the sum of all ranks' matrices.
    pub(crate) fn across(self, from: &Space<T>, to: &Space<T>) -> Self {
        Self { ends: [from, to].map(end_of), ..self }
    }
}

impl<T: Scalar> BilinearForm<T> {
    /// Says whether a sparse matrix is the fastest way to apply the form. For a scalar of order 1, a simplex has fewer entries
    /// of it than a kernel gathers. Vectors gain little, or only after hundreds of applications.
    pub(super) fn is_fastest_assembled(&self) -> bool {
        let is_lowest = |space: &Space<T>| space.order() == 1 && space.family() == Family::H1 && space.is_real_scalar();
        let is_on_cpu = self.trial.device().engine().queue().is_none();
        is_on_cpu
            && [&self.trial, &self.test].into_iter().all(is_lowest)
            && !self.trial.mesh().inner.is_tensor()
            && !self.weak.can_change()
    }

    /// Assembles the matrix of this rank's cells, and prepares the products with it.
    pub(super) fn sparse_operator(&self) -> Result<Operator<T>> {
        ensure!(
            !self.weak.can_change(),
            Argument,
            "a sparse matrix cannot follow a parameter or a field, as a Jacobian and a time step need; use partial \
             assembly"
        );
        let (matrix, is_symmetric) = self.matrix(IntegralGroup::checked_density)?;
        let transpose = (!is_symmetric).then(|| matrix.transposed());
        Ok(Operator::from_sparse(self.trial.device(), matrix, transpose)?.across(&self.trial, &self.test))
    }

    /// Assembles the form over this rank's cells, and says whether it is symmetric. A block between two fields is put in
    /// its place among all unknowns.
    fn matrix(&self, density: DensityOf) -> Result<(Csr, bool)> {
        let maps @ [trial, test] = [&self.trial.constraints, &self.test.constraints];
        let ((own, is_symmetric), [columns, rows]) = (self.sum(maps, density)?, [self.trial.dofs(), self.test.dofs()]);
        if [own.0.width, own.rows()] == [columns, rows] {
            return Ok((own, is_symmetric));
        }
        let mut origins = vec![None; rows];
        (0..own.rows()).for_each(|i| origins[test.place(i)] = Some(i));
        let placed = Csr::from_rows(rows, columns, |i, row| {
            origins[i].into_iter().flat_map(|i| own.row(i)).for_each(|(j, value)| row.add(trial.place(j), value));
        });
        Ok((placed, is_symmetric))
    }

    /// Assembles Cᵀ A C over this rank's cells, for the constraint maps of the trial and the test space.
    pub fn assemble(&self, maps: [&ConstraintMap; 2]) -> Result<Csr> {
        Ok(self.sum(maps, IntegralGroup::density)?.0)
    }

    /// Does that, and says whether every density is symmetric.
    fn sum(&self, maps @ [trial, test]: [&ConstraintMap; 2], density: DensityOf) -> Result<(Csr, bool)> {
        let entries: f64 = self.groups.iter().map(|group| group.matrices_len() as f64).sum();
        ensure_memory(32.0 * entries, "the assembled matrix", "lower the order or use a coarser mesh")?;
        let (mut parts, mut is_symmetric) = (Vec::new(), true);
        for group in &self.groups {
            let restrictions = maps.map(|map| map.without_fixed(group.domain.restriction(map).1));
            let graph = Graph::default();
            let density = density(group, &graph)?;
            is_symmetric &= density.symmetric;
            parts.push((restrictions, group.matrices_of::<T>(density)?.storage.doubles()?));
        }
        let blocks: Vec<_> = parts.iter().map(|([columns, rows], values)| Blocks { rows, columns, values }).collect();
        let mut matrix = Csr::assemble(blocks[0].rows.len, blocks[0].columns.len, &blocks);
        if let Some(c) = trial.periodic_matrix() {
            matrix = matrix.times(&c);
        }
        Ok((if let Some(c) = test.periodic_matrix() { c.transposed().times(&matrix) } else { matrix }, is_symmetric))
    }
}
