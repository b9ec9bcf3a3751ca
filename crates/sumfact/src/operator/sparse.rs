//! Assembled matrices: for export, and as operators.

use super::{Assembly, Operator, Part};
use crate::pass::{Job, constraint_matrix};
use crate::space::Gather;
use crate::{Device, Space, Vector};
use sumfact_algebra::{Blocks, Csr};
use sumfact_core::budget::ensure_memory;
use sumfact_core::task::{Accum, Task};
use sumfact_core::{Entry, Restriction, Result, Scalar, error};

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
pub struct SparseMatrix(Csr);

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
    /// Assembles the matrix of a bilinear form, with its Robin terms and no Dirichlet condition.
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
        let (own, (form, _)) = (self.assemble(&[])?, self.origin.as_ref().expect("it has been assembled"));
        let (rows, columns) = (Gather::new(&form.test)?, Gather::new(&form.trial)?);
        rows.ranks.agree(rows.ensure_room(&own))?;
        rows.matrix(&columns, own).map(SparseMatrix)
    }

    /// Assembles this rank's cells, with empty rows and columns for the unknowns that are marked as `fixed`.
    pub(crate) fn assemble(&self, fixed: &[bool]) -> Result<Csr> {
        let (builder, sites) =
            self.origin.as_ref().ok_or_else(|| error!(Argument, "only a bilinear form can be assembled"))?;
        let entries: f64 = sites.iter().map(|site| site.matrices_len() as f64).sum();
        ensure_memory(32.0 * entries, "the assembled matrix", "lower the order or use a coarser mesh")?;
        let free = |restriction: &Restriction| {
            let mut free = restriction.clone();
            let is_fixed = |entry: &&mut Entry| entry.index().and_then(|dof| fixed.get(dof)) == Some(&true);
            free.entries.iter_mut().filter(is_fixed).for_each(|entry| *entry = Entry::ABSENT);
            free
        };
        let (cells, mut parts) =
            ([&builder.trial, &builder.test].map(|space| space.numbering.restriction()), Vec::new());
        for site in sites {
            let mut matrices = Vector::<T>::zeros(&self.device, site.matrices_len());
            site.matrices(matrices.storage.target(Accum::Replace)?, Accum::Replace)?;
            parts.push((site.faces.as_ref().map_or(cells, <[_; 2]>::each_ref).map(free), matrices.storage.doubles()?));
        }
        let blocks: Vec<_> = parts.iter().map(|([columns, rows], values)| Blocks { rows, columns, values }).collect();
        let mut matrix = Csr::assemble(cells[1].len, cells[0].len, &blocks);
        if let Some(constraints) = builder.trial.numbering.active_constraints() {
            matrix = matrix.times(&constraint_matrix(constraints, fixed));
        }
        if let Some(constraints) = builder.test.numbering.active_constraints() {
            matrix = constraint_matrix(constraints, fixed).transposed().times(&matrix);
        }
        Ok(matrix)
    }

    /// Puts a matrix on a device, with its transpose unless it is symmetric.
    pub(crate) fn from_sparse(device: &Device, matrix: Csr, transpose: Option<Csr>) -> Result<Self> {
        let ends = [(matrix.0.width, None), (matrix.rows(), None)];
        let job = |matrix: Csr| Job::new(device, T::PRECISION, Task::Sparse(matrix.0), Vec::new());
        let parts = vec![Part { forward: job(matrix)?, backward: transpose.map(job).transpose()? }];
        Ok(Self { device: device.clone(), ends, parts, late: None, assembly: Assembly::Element, origin: None })
    }

    /// Makes a matrix on each rank's unknowns of two spaces stand for the sum of all ranks' matrices.
    pub(crate) fn across(self, from: &Space<T>, to: &Space<T>) -> Self {
        Self { ends: [from, to].map(|space| (space.dofs(), Some(space.signature()))), ..self }
    }
}
