//! The bytes and flops that a case is taken to need. `docs/command.md` states the same model for users.

use super::BakeOffProblem;
use serde::Serialize;
use sumfact::{Assembly, CellShape, Family, Operator, Peaks, Scalar, Space, internal};
use sumfact_core::Matrix;
use sumfact_core::element::{Element, FoldedModes};

/// The least memory traffic and arithmetic of one application or iteration.
#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    bytes: usize,
    flops: usize,
}

/// The flops to take a line from `from` numbers to `to` by an even-odd contraction.
fn line(from: usize, to: usize) -> usize {
    from * (to + 1)
}

impl Cost {
    /// Counts the input, the output, the indices and the stored data once each, and the arithmetic on the cells.
    pub fn of_application<T: Scalar>(problem: BakeOffProblem, space: &Space<T>, operator: &Operator<T>) -> Self {
        let assembly = operator.assembly();
        if assembly == Assembly::Sparse {
            return Self::of_matrix::<T>(space.dofs(), internal::sparse_entries(operator));
        }
        if problem == BakeOffProblem::Tets {
            return Self::on_tetrahedra(space, assembly);
        }
        let (q, [a, b, c]) = (space.quadrature().points(), problem.nodes(space.order(), 1));
        let (points, components, is_h1) = (q.pow(3), problem.components(), problem.family() == Family::H1);
        let unknowns = components * a * b * c;
        let both_ways = |nodes| line(nodes, q) + line(q, nodes);
        let values = b * c * both_ways(a) + q * c * both_ways(b) + q * q * both_ways(c);
        let sweeps = usize::from(!problem.is_collocated()) * values
            + usize::from(problem.is_diffusion()) * 3 * q * q * both_ways(q);
        // At a point: the numbers in D, the flops to apply it, and the further flops to have it from the vertices.
        let (entries, applying, recomputing) = match (is_h1, problem.is_diffusion()) {
            (true, false) => (1, components, 5 + 62 / q),
            (true, true) => (6, 15 * components, 64),
            (false, _) => (6, 15, 64),
        };
        let recomputed = components * sweeps + points * (applying + recomputing);
        let (stored, flops) = match assembly {
            Assembly::Element => {
                (internal::moments(operator).unwrap_or(unknowns * (unknowns + 1) / 2), 2 * unknowns * unknowns)
            }
            Assembly::None => (24, recomputed),
            _ if internal::is_lean(operator) => (24 + points, recomputed),
            _ => (entries * points, components * sweeps + points * applying),
        };
        let (cells, indices) = (space.mesh().cells(), if is_h1 { a * b * c } else { unknowns });
        Self { bytes: size_of::<T>() * (2 * space.dofs() + cells * stored) + 4 * cells * indices, flops: cells * flops }
    }

    /// Counts the products between the unknowns and three derivatives, each a polynomial of one degree less. Where they
    /// are folded, that is the sums of the fold and the entries of the tables that are not zero.
    fn on_tetrahedra<T: Scalar>(space: &Space<T>, assembly: Assembly) -> Self {
        let [modes, unknowns] = [0, 1].map(|k| space.order() + k).map(|side| side * (side + 1) * (side + 2) / 6);
        let entries = |matrix: &Matrix| matrix.entries().iter().filter(|&&entry| entry != 0.0).count();
        let folded = FoldedModes::new(Element::lagrange(CellShape::Tetrahedron, space.order()), space.order() - 1);
        let one_way = folded.map_or(6 * modes * unknowns, |FoldedModes { fold, tables }| {
            entries(&fold) - unknowns + 2 * tables[1..].iter().map(entries).sum::<usize>()
        });
        let (stored, flops) = match assembly {
            Assembly::Element => (unknowns * (unknowns + 1) / 2, 2 * unknowns * unknowns),
            _ => (6, 2 * one_way + 15 * modes),
        };
        let cells = space.mesh().cells();
        Self {
            bytes: size_of::<T>() * (2 * space.dofs() + cells * stored) + 4 * cells * unknowns,
            flops: cells * flops,
        }
    }

    /// Counts the input, the output, the start of each row, and each entry with its column.
    fn of_matrix<T: Scalar>(rows: usize, entries: usize) -> Self {
        Self { bytes: (2 * size_of::<T>() + 8) * rows + (size_of::<T>() + 4) * entries, flops: 2 * entries }
    }

    /// Adds CG's three passes over the vectors: seven reads, three writes and five multiply-adds an unknown.
    pub fn with_cg<T: Scalar>(self, space: &Space<T>) -> Self {
        Self { bytes: self.bytes + 10 * size_of::<T>() * space.dofs(), flops: self.flops + 10 * space.dofs() }
    }

    /// Returns the time on the roofline, and the limit that sets it.
    pub fn least_seconds(self, peaks: Peaks) -> (f64, &'static str) {
        let [memory, flops] = [self.bytes as f64 / peaks.bytes_per_second, self.flops as f64 / peaks.flops_per_second];
        if memory >= flops { (memory, "memory") } else { (flops, "flops") }
    }
}
