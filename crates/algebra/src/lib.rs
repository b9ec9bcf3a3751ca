//! Internal to sumfact: sparse matrices on the host, algebraic coarsening and the direct solve. Depend on `sumfact`.
//!
//! Nothing here is generic, so faer's code is compiled once, in this crate. Every row of a matrix is summed by one
//! thread in a fixed order, so results do not depend on the number of threads.

mod aggregation;
mod cholesky;
mod csr;
mod grid;
mod tiling;

pub use cholesky::Cholesky;
pub use csr::{Blocks, Csr, Row};
pub use grid::{Grid, Motions};
pub use tiling::Tiling;
