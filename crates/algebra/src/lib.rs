//! Internal to sumfact: sparse matrices on the host, algebraic coarsening and factorization. Depend on `sumfact`.
//!
//! Nothing here is generic, so faer's code is compiled once, in this crate. Every sum is formed in a fixed order, so
//! results do not depend on the number of threads.

mod aggregation;
mod csr;
mod factor;
mod grid;
pub mod tall;
mod tiling;

pub use csr::{Blocks, Csr, Row};
pub use factor::{Analysis, Cost, Elements, Factor, Link, Pivoting, Symmetry};
pub use grid::{Grid, Motions};
pub use tiling::Tiling;
