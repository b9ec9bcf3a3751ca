//! Sparse systems that are solved across the ranks, with no rank holding the whole.

use super::Ranks;
use sumfact_core::{Result, error};

/// This rank's term of a symmetric positive definite matrix that is the sum of all ranks' terms. It has a dense block
/// for each pair of nodes that are connected.
pub struct NodalMatrix {
    /// The number of unknowns of a node.
    pub block: usize,
    /// The number of nodes on all ranks together.
    pub total: usize,
    /// The number among all of each node here. This rank's own come first, and follow those of the rank before.
    pub numbers: Vec<u32>,
    /// For each of this rank's own nodes, the number of blocks that other ranks have in its rows.
    pub foreign: Vec<u32>,
    /// Where the blocks of each node's rows start, and where the last end.
    pub starts: Vec<usize>,
    /// The node of each block's columns, counted as on this rank.
    pub columns: Vec<u32>,
    /// The entries of each node's rows, row by row.
    pub values: Vec<f64>,
}

/// An approximate inverse of a [`NodalMatrix`] A: an iteration around a multigrid cycle B.
pub trait AlgebraicSolver: Send {
    /// Applies it in place to the first `values`, which are those of this rank's own unknowns.
    fn solve(&mut self, values: &mut [f64]) -> Result<()>;

    /// Returns the least and the greatest eigenvalue of B A that the last solve saw, if that was by CG.
    fn spectrum(&self) -> Result<[f64; 2]>;

    /// Makes the iteration `degree` cycles, weighted as in Chebyshev's method for a spectrum in this `range`.
    fn fix_polynomial(&mut self, degree: u8, range: [f64; 2]) -> Result<()>;
}

impl Ranks {
    /// Sets up the solver that PETSc's `options` describe. For elasticity, `points` has the coordinates of this rank's
    /// own nodes.
    pub fn algebraic_solver(
        &self,
        matrix: NodalMatrix,
        points: Option<&[f64]>,
        options: &str,
    ) -> Result<Box<dyn AlgebraicSolver>> {
        let transport = self.transport.clone().ok_or_else(|| error!(Argument, "the mesh is not divided"))?;
        transport.algebraic_solver(matrix, points, options)
    }
}
