//! What it costs a backend to apply an operator in each way.
//!
//! The estimates are fixed. They depend on no timing and on no number of threads, since results must not.

use crate::form::{Extents, Metric};

/// The most unknowns of a tensor cell for which any backend prefers an element matrix.
pub const SMALL_CELL: usize = 27;

/// The work of an operator on one cell, whose D differs from point to point.
pub struct Workload {
    /// The rows and columns of the element matrix.
    pub matrix: [usize; 2],
    /// How many numbers determine that matrix, where the backend can keep those in place of its entries.
    pub moments: Option<usize>,
    /// The quadrature points.
    pub points: Extents,
    /// Whether the basis is a dense matrix, as on simplices, and not a product of 1D ones.
    pub is_dense: bool,
    /// The different entries of D at a point.
    pub entries: usize,
    /// The numbers at a point from which D follows with the cell's vertices, where those give the cofactors cheaply.
    pub scalars: Option<usize>,
    /// Whether D follows from the cell's vertices and from coefficients that are constant in it.
    pub is_multilinear: bool,
    /// If a [`Shortcut`](crate::form::Shortcut) describes the operator, the least data that it could run on.
    pub shortcut: Option<Metric>,
}

/// The time for one cell, in units of reading one number from memory. A way that is never worth taking is infinite.
pub struct Costs {
    /// With its element matrix stored.
    pub matrices: f64,
    /// With D stored at its points.
    pub stored: f64,
    /// With only its [scalars](Workload::scalars) stored there.
    pub scalars: f64,
    /// With D computed again in each application.
    pub recomputed: f64,
}
