//! Solves along the lines of nodes that cross a stack of thin cells, as in a boundary layer or a plate.
//!
//! An error that is smooth along such a line and rough across it has too little energy for a patch, and no lower order
//! holds it. So each line adds the solution among the functions that are linear along it in each cell, and zero off it.
//! That problem is tridiagonal. Its inverse is Z Zᵀ, where Z is the hierarchical basis that makes it the identity, so
//! all lines together take four sparse products, with no recurrence. A line ends where its rank does.

use super::LevelProblem;
use super::interval::Interval;
use crate::operator::CellMetric;
use crate::{Assembly, Operator, Space, Vector};
use std::ops::Range;
use sumfact_algebra::{Csr, Row};
use sumfact_core::budget::ensure_memory;
use sumfact_core::{Result, Scalar};

pub(super) struct Lines<T: Scalar> {
    /// From the vertices of the lines to all nodes, divided by the weights of the patches.
    hats: Operator<T>,
    /// Z.
    basis: Operator<T>,
    at_vertices: Vector<T>,
    amplitudes: Vector<T>,
}

impl<S: Scalar> Lines<S> {
    /// Takes the metric of each component of each cell, each cell's thin axis, and the weights of the patches.
    pub fn new<T: Scalar>(
        problem: &LevelProblem<'_, T>,
        metrics: &[CellMetric],
        thin_axes: &[Option<u8>],
        space: &Space<S>,
        weights: &Vector<S>,
    ) -> Result<Self> {
        let bytes = 200.0 * space.dofs() as f64;
        problem.agreed(ensure_memory(bytes, "smoothing along lines", "use a coarser mesh or a lower order"))?;
        let (interval, weights) = (Interval::new(space.order()), problem.agreed(weights.storage.doubles())?);
        let mut segments = Segments::new(space, &interval, metrics, thin_axes);
        space.halo().sum(&mut segments.diagonal)?;
        space.halo().sum(&mut segments.stiffness)?;
        let mut on_faces = problem.agreed(problem.form::<S>())?;
        on_faces.integrals.retain(|integral| integral.measure.is_boundary());
        if !on_faces.integrals.is_empty() {
            let diagonal = problem.agreed(Operator::of_form(on_faces, space, Assembly::None))?.diagonal()?;
            segments.diagonal.iter_mut().zip(diagonal.storage.doubles()?).for_each(|(sum, more)| *sum += more);
        }

        let [hats, basis] = Chain::new(&segments, &interval, &weights, S::PRECISION.epsilon()).matrices(&weights);
        let (device, vertices) = (space.device(), basis.rows());
        let operator = |rows: Csr| problem.agreed(Operator::from_sparse(device, rows.transposed(), Some(rows)));
        let [at_vertices, amplitudes] = [(); 2].map(|()| Vector::zeros(device, vertices));
        Ok(Self { hats: operator(hats)?.summed_in(space), basis: operator(basis)?, at_vertices, amplitudes })
    }

    /// Adds the solutions on all lines.
    pub fn add(&mut self, residual: &Vector<S>, solution: &mut Vector<S>) -> Result<()> {
        self.hats.apply_transposed(residual, &mut self.at_vertices)?;
        self.basis.apply_transposed(&self.at_vertices, &mut self.amplitudes)?;
        self.basis.apply(&self.amplitudes, &mut self.at_vertices)?;
        self.hats.apply_add(&self.at_vertices, solution)
    }
}

/// The rows of nodes that cross one thin cell. The lower of the two unknowns next to a segment's ends is its key.
struct Segments {
    /// The unknowns of each segment whose key this rank owns, one segment after the other.
    nodes: Vec<u32>,
    /// At each key, the factor of the 1D stiffness matrix, from all cells around the segment.
    stiffness: Vec<f64>,
    /// The diagonal that the cells' metrics give. Unlike the operator's, it is exact enough to subtract from.
    diagonal: Vec<f64>,
}

fn key(segment: &[u32]) -> usize {
    segment[1].min(segment[segment.len() - 2]) as usize
}

impl Segments {
    fn new<S: Scalar>(space: &Space<S>, interval: &Interval, metrics: &[CellMetric], axes: &[Option<u8>]) -> Self {
        let (n, dimension, [k, m]) = (interval.nodes.len(), space.mesh().dimension(), interval.diagonals());
        let index = |node: usize, axis: usize| node / n.pow(axis as u32) % n;
        // For each node of a cell: its mass, and its stiffness along each axis.
        let of_node = |node: usize| {
            let mass: f64 = (0..dimension).map(|axis| m[index(node, axis)]).product();
            (mass, [0, 1, 2].map(|axis| mass * k[index(node, axis)] / m[index(node, axis)]))
        };
        let table: Vec<_> = (0..n.pow(dimension as u32)).map(of_node).collect();
        let starts = [0, 1, 2].map(|axis| Vec::from_iter((0..table.len()).filter(|&node| index(node, axis) == 0)));

        let (mut nodes, mut stiffness, mut diagonal) = (Vec::new(), vec![0.0; space.dofs()], vec![0.0; space.dofs()]);
        let blocks = space.numbering.restriction(0).entries.chunks(table.len());
        for (block, (entries, metric)) in blocks.zip(metrics).enumerate() {
            let along = [0, 1, 2].map(|axis| metric.stiffness[axis][axis]);
            for (entry, &(mass, of_axes)) in entries.iter().zip(&table) {
                diagonal[entry.0 as usize] += metric.mass * mass + sumfact_mesh::vector::dot(along, of_axes);
            }
            let Some(axis) = axes[block / space.components()].map(usize::from) else { continue };
            for &start in starts[axis].iter().filter(|_| along[axis] > 0.0) {
                let first = nodes.len();
                nodes.extend(entries[start..].iter().step_by(n.pow(axis as u32)).take(n).map(|entry| entry.0));
                let key = key(&nodes[first..]);
                if stiffness[key] > 0.0 || key >= space.owned_dofs() {
                    nodes.truncate(first);
                }
                stiffness[key] += along[axis] * table[start].0 / m[0];
            }
        }
        Self { nodes, stiffness, diagonal }
    }

    /// Joins segments of `n` nodes end to end, and hands over the unknowns of each line. A ring is cut somewhere.
    fn join(&self, n: usize, mut take: impl FnMut(&[u32])) {
        const NONE: u32 = u32::MAX;
        // End 2s is the first node of segment s, and 2s + 1 its last. The ends at one vertex are paired as they come.
        let (count, mut waiting) = (self.nodes.len() / n, vec![NONE; self.diagonal.len()]);
        let mut partners = vec![NONE; 2 * count];
        for end in 0..2 * count {
            let waiting = &mut waiting[self.nodes[end / 2 * n + end % 2 * (n - 1)] as usize];
            match std::mem::replace(waiting, NONE) {
                NONE => *waiting = end as u32,
                other => (partners[end], partners[other as usize]) = (other, end as u32),
            }
        }
        let (mut is_taken, mut line) = (vec![false; count], Vec::new());
        for mut end in (0..2 * count).filter(|&end| partners[end] == NONE).chain(0..2 * count) {
            while is_taken.get_mut(end / 2).is_some_and(|is_taken| !std::mem::replace(is_taken, true)) {
                line.pop();
                line.extend((0..n).map(|k| self.nodes[end / 2 * n + if end % 2 == 0 { k } else { n - 1 - k }]));
                end = partners[end ^ 1] as usize;
            }
            if !line.is_empty() {
                take(&line);
                line.clear();
            }
        }
    }
}

/// The problems of all lines, one after the other, as masses on a chain of springs.
struct Chain<'a> {
    interval: &'a Interval,
    /// The unknowns of the lines, and the place of each vertex among them.
    nodes: Vec<u32>,
    places: Vec<usize>,
    /// The stiffness between each vertex and the one before it, which is zero between lines and after the last.
    springs: Vec<f64>,
    /// The stiffness that holds each vertex in place: all that does not act along its line.
    anchors: Vec<f64>,
    /// The vertices on which the hierarchical function of each is not zero.
    supports: Vec<Range<usize>>,
}

impl<'a> Chain<'a> {
    /// Unknowns with no weight stay zero. No anchor is weaker than `rounding` times the springs beside it.
    fn new(segments: &Segments, interval: &'a Interval, weights: &[f64], rounding: f64) -> Self {
        let (order, [k, _]) = (interval.nodes.len() - 1, interval.diagonals());
        let (nodes, places, anchors, supports) = Default::default();
        let mut chain = Self { interval, nodes, places, springs: vec![0.0], anchors, supports };
        let (mut springs, mut anchors) = (Vec::new(), Vec::new());
        segments.join(order + 1, |line| {
            let cells = || line.windows(order + 1).step_by(order);
            springs.clear();
            springs.extend(cells().map(|segment| segments.stiffness[key(segment)]).chain([0.0]));
            anchors.clear();
            for (vertex, &dof) in line.iter().step_by(order).enumerate() {
                let own = springs[vertex] + vertex.checked_sub(1).map_or(0.0, |before| springs[before]);
                let rest = segments.diagonal[dof as usize] - k[0] * own;
                // Two materials may be stiff along different axes of the face between them, and then share keys.
                if rest < -1e-12 * own || weights[line[1] as usize] == 0.0 {
                    return;
                }
                anchors.push(if weights[dof as usize] == 0.0 { f64::INFINITY } else { rest.max(rounding * own) });
            }
            for (cell, segment) in cells().enumerate() {
                for (i, x) in interval.nodes.iter().enumerate().take(order).skip(1) {
                    let rest = (segments.diagonal[segment[i] as usize] - k[i] * springs[cell]).max(0.0);
                    anchors[cell] += (1.0 - x) * rest;
                    anchors[cell + 1] += x * rest;
                }
            }
            let first = chain.anchors.len();
            chain.places.extend((chain.nodes.len()..).step_by(order).take(anchors.len()));
            chain.nodes.extend(line);
            chain.springs.extend(&springs);
            chain.anchors.extend(&anchors);
            chain.bisect(first..chain.anchors.len());
        });
        chain
    }

    /// Gives the middle one of the next `vertices` the function that spans them, and goes on in each half.
    fn bisect(&mut self, vertices: Range<usize>) {
        if !vertices.is_empty() {
            let middle = vertices.start.midpoint(vertices.end);
            self.bisect(vertices.start..middle);
            self.supports.push(vertices.clone());
            self.bisect(middle + 1..vertices.end);
        }
    }

    /// Returns a row for each vertex: its hat function over the weights, and its hierarchical function.
    fn matrices(&self, weights: &[f64]) -> [Csr; 2] {
        let (count, x) = (self.anchors.len(), &self.interval.nodes);
        let hat = |vertex: usize, row: &mut Row| {
            let [before, after] = [0, 1].map(|side| if self.springs[vertex + side] > 0.0 { x.len() - 2 } else { 0 });
            for place in self.places[vertex] - before..=self.places[vertex] + after {
                let dof = self.nodes[place] as usize;
                if weights[dof] > 0.0 {
                    row.add(dof, (1.0 - x[place.abs_diff(self.places[vertex])]) / weights[dof]);
                }
            }
        };
        // A rank with no line gets one empty row, and so takes part in the exchange as the others do.
        let rows = count.max(1);
        let hats = Csr::from_rows(rows, weights.len(), |i, row| (i..count).take(1).for_each(|i| hat(i, row)));
        [hats, Csr::from_rows(rows, rows, |i, row| (i..count).take(1).for_each(|i| self.add_function(i, row)))]
    }

    /// Adds the response of a vertex's support to a load at that vertex, scaled to an energy of 1.
    fn add_function(&self, vertex: usize, row: &mut Row) {
        let Range { start, end } = self.supports[vertex];
        // From each end inwards: how much a vertex moves with the next, and how stiffly all of them hold that one.
        // Nothing is subtracted, so weak anchors keep their digits.
        let (mut ratios, mut energy) = (vec![1.0; end - start], self.anchors[vertex]);
        let mut hold = |held: f64, (i, spring): (usize, f64)| {
            let own = self.anchors[i] + held;
            ratios[i - start] = spring / (spring + own);
            (spring.recip() + own.recip()).recip()
        };
        energy += (start..vertex).map(|i| (i, self.springs[i + 1])).fold(self.springs[start], &mut hold);
        energy += (vertex + 1..end).rev().map(|i| (i, self.springs[i])).fold(self.springs[end], &mut hold);
        let mut spread = |value: f64, i: usize| {
            let value = value * ratios[i - start];
            row.add(i, if value > 1e-8 { value / energy.sqrt() } else { 0.0 });
            value
        };
        (start..vertex).rev().fold(1.0, &mut spread);
        (vertex..end).fold(1.0, &mut spread);
    }
}
