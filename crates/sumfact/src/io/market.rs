//! Output in the Matrix Market format.

use super::file;
use crate::SparseMatrix;
use std::path::Path;
use sumfact_core::Result;

impl SparseMatrix {
    /// Writes a Matrix Market file, whole or not at all. The values read back to the same bits.
    ///
    /// # Errors
    /// [`ErrorKind::Io`](crate::ErrorKind::Io) if the file cannot be written.
    pub fn write_matrix_market(&self, path: impl AsRef<Path>) -> Result<()> {
        file::replace(path.as_ref(), |out| {
            writeln!(out, "%%MatrixMarket matrix coordinate real general")?;
            writeln!(out, "{} {} {}", self.rows(), self.columns(), self.values().len())?;
            self.entries().try_for_each(|(row, column, value)| writeln!(out, "{} {} {value:e}", row + 1, column + 1))
        })
    }
}
