//! `Form`: the one description of a loop over the cells, which every backend can run.
//!
//! A [`Form`] is Eᵀ Bᵀ D B E with each part spelled out: for every cell, read the blocks of each input [`Operand`],
//! take them to the points by 1D [`Sweep`]s, run a [`Program`] at each point, take its results back through the
//! transposed sweeps of the output field, and write that field's blocks. Applying an operator, setting up its D, its
//! diagonal, loads, norms, interpolation and transfers between spaces are all forms, so backends know none by name.
//!
//! A *cube* is a tensor of one cell's numbers. A *block* is a cube as it lies in a buffer, such as one component's
//! unknowns. A *slot* is a cube at the points that the program reads or writes, such as one derivative's values.

use crate::Matrix;
use crate::expr::Program;
use std::any::Any;
use std::sync::Arc;

/// The extent of a tensor along x, y and z, with x running fastest in memory. Unused axes have extent 1.
pub type Extents = [usize; 3];

/// Returns the number of entries of a tensor.
pub fn volume(shape: Extents) -> usize {
    shape.iter().product()
}

/// Data in the private format of the backend that made it: usually a [`crate::Restriction`] on its device.
pub type Prepared = Arc<dyn Any + Send + Sync>;

/// Where each cell's `n` numbers are in a buffer. They are the cell's blocks, one after the other.
#[derive(Clone, Debug)]
pub enum Layout {
    /// Through a restriction: gathered when read, summed when written. Overwriting zeroes the places of no cell.
    Indexed(Prepared),
    /// Number `i` of cell `c` is at `c·n + i`.
    Contiguous,
    /// Number `i` of cell `c` is at `(c/W·n + i)·W + c%W`, for the backend's lane count W. The last batch is padded.
    Interleaved,
    /// The backend's own arrangement of equal blocks, for what one form writes and another reads. It is as long as
    /// the interleaved one, with the backend's spare cells.
    Stored,
}

/// One step of sum factorization: a 1D matrix applied to every line of a cube along one axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// The cube that is read.
    pub source: usize,
    /// The direction.
    pub axis: usize,
    /// The matrix, of any size. A small one with a [`crate::Parity`] takes half the work, and whole columns of exact
    /// zeros in a few rows take none.
    pub matrix: Matrix,
}

/// The map B from a cell's unknowns to values and derivatives at its points, as a list of [`Sweep`]s.
///
/// Each sweep reads one cube and makes another. Cubes are numbered with the blocks first, and then the result of each sweep.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Basis {
    /// The shape of each block. A block that leads to no slot is not read, and is written as zero.
    pub blocks: Vec<Extents>,
    /// The sweeps, each after the one that makes its source, and each leading to a slot.
    pub sweeps: Vec<Sweep>,
    /// The cubes that the program reads or writes, all different. Each has the shape of the points, except that an
    /// input's may be `[1, 1, 1]`, for a value that is the same throughout a cell. A slot can be a sweep's source too.
    pub slots: Vec<usize>,
}

impl Basis {
    /// Makes a basis with no slots yet.
    pub fn new(blocks: Vec<Extents>) -> Self {
        Self { blocks, ..Self::default() }
    }

    /// Returns the cube that `steps` of (axis, matrix) make from a block, sharing the sweeps that exist already.
    pub fn product(&mut self, block: usize, steps: &[(usize, Matrix)]) -> usize {
        steps.iter().filter(|(_, matrix)| !matrix.is_identity()).fold(block, |source, (axis, matrix)| {
            let sweep = Sweep { source, axis: *axis, matrix: matrix.clone() };
            if !self.sweeps.contains(&sweep) {
                self.sweeps.push(sweep.clone());
            }
            self.blocks.len() + self.sweeps.iter().take_while(|&earlier| *earlier != sweep).count()
        })
    }

    /// Returns the shape of every cube.
    pub fn shapes(&self) -> Vec<Extents> {
        let mut shapes = self.blocks.clone();
        for sweep in &self.sweeps {
            let mut shape = shapes[sweep.source];
            shape[sweep.axis] = sweep.matrix.rows();
            shapes.push(shape);
        }
        shapes
    }

    /// Returns the sweeps that read a cube, each after the cube that it makes.
    pub fn readers(&self, source: usize) -> impl Iterator<Item = (usize, &Sweep)> {
        (self.blocks.len()..).zip(&self.sweeps).filter(move |(_, sweep)| sweep.source == source)
    }

    /// Returns where a block starts among the numbers of a cell.
    pub fn offset(&self, block: usize) -> usize {
        self.blocks[..block].iter().copied().map(volume).sum()
    }

    /// Returns the count of a cell's numbers.
    pub fn size(&self) -> usize {
        self.offset(self.blocks.len())
    }
}

/// An input or the output of a [`Form`]: how a cell's numbers are found in a buffer (E), and taken to its points (B).
#[derive(Clone, Debug)]
pub struct Operand {
    /// Where its numbers are.
    pub layout: Layout,
    /// How they reach the points.
    pub basis: Basis,
}

/// A 1D table of values by a point's index along one axis, such as quadrature weights or reference coordinates.
#[derive(Clone, Debug)]
pub struct AxisTable {
    /// The direction.
    pub axis: usize,
    /// One number for each point along it.
    pub values: Vec<f64>,
}

/// A loop over the cells that computes Eᵀ Bᵀ D(B E x, …). A call reads one buffer for each input, and writes one.
#[derive(Clone, Debug)]
pub struct Form {
    /// The number of cells, at least 1.
    pub cells: usize,
    /// The points of a cell. The extents are equal up to the dimension, but for interpolation into vector elements.
    pub points: Extents,
    /// The operands that are read.
    pub inputs: Vec<Operand>,
    /// The tables that are read.
    pub axis_tables: Vec<AxisTable>,
    /// The number of scalars that each call supplies.
    pub parameters: usize,
    /// The function D at each point. Its inputs are the slots of each input operand, then the axis tables, then the
    /// parameters. Its outputs are the slots of the output operand.
    pub program: Program,
    /// The operand that is written, through the transpose of its basis.
    pub output: Operand,
    /// Whether to take the kernel that works for every size: on request, or because the form runs only once.
    pub fallback: bool,
    /// A hint that the form is one for which a backend may have a hand-fused kernel. Any backend may ignore it.
    pub shortcut: Option<Shortcut>,
}

impl Form {
    /// Returns the inputs and then the output.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.inputs.iter().chain([&self.output])
    }

    /// Says whether the points and every cube are one line along x, as on simplices. A sweep is then a plain product
    /// of a matrix and a vector.
    pub fn is_flat(&self) -> bool {
        let bases = || self.operands().map(|operand| &operand.basis);
        bases().flat_map(|basis| &basis.blocks).chain([&self.points]).all(|shape| shape[1..] == [1, 1])
            && bases().flat_map(|basis| &basis.sweeps).all(|sweep| sweep.axis == 0)
    }
}

/// Says that a form is ∫ (K ∇u)·∇v + c u v on each block of a scalar element, with a symmetric K.
///
/// Input 0 and the output have the same equal blocks. Input 1 is stored, and its blocks are as [`Metric`] says.
#[derive(Clone, Debug)]
pub struct Shortcut {
    /// The dimension of the cells and of space: 2 or 3.
    pub dimension: usize,
    /// The quadrature rule, with no fewer points than the element has nodes.
    pub rule: crate::line::Line,
    /// The values of the 1D basis at its points.
    pub values: Matrix,
    /// Whether there is a K.
    pub has_gradients: bool,
    /// Whether there is a c.
    pub has_values: bool,
    /// What input 1 holds.
    pub metric: Metric,
}

/// How the pointwise factor D of a [`Shortcut`] is stored. The numbers of a K or c that is absent are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// At each point: the upper triangle of the D of K, row by row, then the D of c.
    Points,
    /// D as for `Points`, but once for each cell and without the quadrature weight.
    Cells,
    /// For a cell: the vector that multiplies each monomial x, y, xy, z, xz, yz, xyz of its multilinear map, then the
    /// scalars K and c.
    Multilinear,
}
