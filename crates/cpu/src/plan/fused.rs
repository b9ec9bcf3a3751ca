//! The plan for a form with a [`Shortcut`], whose contractions are fused with each other and with D.

use super::{Action, Plan, line_matrix, numbers, place};
use crate::Number;
use sumfact_core::form::{Basis, Form, Layout, Metric, Shortcut, volume};
use sumfact_core::{Matrix, line};
use sumfact_simd::{self as simd, Laplace, Location, MAX_SPECIALIZED, MassWeights, Stage, StageKind};

impl<T: Number> Plan<T> {
    /// Plans each block in turn, or gives up if there is no kernel for the form or its sizes.
    pub(super) fn fused(mut self, form: &Form, shortcut: &Shortcut, unit_input: bool) -> Option<Self> {
        let (operand, data) = (form.inputs.first()?, form.inputs.get(1)?);
        let indexed = [operand, &form.output].iter().all(|operand| matches!(operand.layout, Layout::Indexed(_)));
        if indexed && !unit_input && operand.basis.blocks.len() == 1 {
            self.arena.make_groups(volume(form.points));
        }
        let entry = |block: usize| place(form, 1, block.min(data.basis.blocks.len() - 1), self.arena.lanes);
        let data = (entry(0)?, entry(1)?.offset);
        let (values, points) = (&shortcut.values, shortcut.values.rows());
        let staged = (2..MAX_SPECIALIZED).contains(&values.columns()) && points <= values.columns() + 1;
        for block in 0..operand.basis.blocks.len() {
            if staged && !values.is_identity() {
                let nodal = self.arena.take(volume(operand.basis.blocks[block]));
                self.actions.push(Action::Load(0, numbers(&operand.basis, block), nodal));
                let planes = self.planes(values, shortcut, nodal)?;
                let planes = self.middle(shortcut, planes, data)?;
                let nodal = self.planes(&values.transposed(), shortcut, planes)?;
                self.actions.push(Action::Store(numbers(&operand.basis, block), nodal));
                self.arena.free(nodal);
                continue;
            }
            let (mut basis, shape) = (Basis::new(operand.basis.blocks.clone()), form.points);
            let steps: Vec<_> = (0..shortcut.dimension).map(|axis| (axis, values.clone())).collect();
            basis.slots = vec![basis.product(block, &steps)];
            let (u, along_z) = (self.forward(&basis, 0, |_| None)[0].0, self.arena.take(volume(shape)));
            let derivative = collocated(shortcut);
            if shortcut.dimension == 3 {
                self.sweep(&derivative, 2, shape, [u, along_z], false);
            }
            self.laplace(shortcut, [u, along_z], data)?;
            if shortcut.dimension == 3 {
                self.sweep(&derivative.transposed(), 2, shape, [along_z, u], true);
            }
            self.arena.free(along_z);
            self.backward(&basis, &[u], block..block + 1);
        }
        Some(self)
    }

    /// Applies `matrix` along x and y, and returns the place of the result.
    fn planes(&mut self, matrix: &Matrix, shortcut: &Shortcut, from: Location) -> Option<Location> {
        let count = if shortcut.dimension == 3 { shortcut.values.columns() } else { 1 };
        let (to, between) = (self.arena.take(count * matrix.rows().pow(2)), self.arena.take(matrix.entries().len()));
        self.stage(StageKind::Planes(count as u8), [matrix, matrix], [from, to, between])?;
        [from, between].into_iter().for_each(|place| self.arena.free(place));
        Some(to)
    }

    /// Plans the steps between the x and y sweeps and their transposes: the sweeps along z, and D.
    fn middle(&mut self, shortcut: &Shortcut, planes: Location, data: (Location, usize)) -> Option<Location> {
        let values = &shortcut.values;
        match (shortcut.dimension, shortcut.has_gradients) {
            (2, _) => self.laplace(shortcut, [planes, planes], data)?,
            (_, false) => self.weigh(shortcut, planes, data.0)?,
            _ => {
                let derivative = collocated(shortcut);
                let entry = |i, j| (0..values.rows()).map(|k| derivative[(i, k)] * values[(k, j)]).sum();
                let slopes = Matrix::from_fn(values.rows(), values.columns(), entry);
                let [u, along_z] = [(); 2].map(|()| self.arena.take(values.rows().pow(3)));
                self.stage(StageKind::Gradient, [values, &slopes], [planes, u, along_z])?;
                self.arena.free(planes);
                self.laplace(shortcut, [u, along_z], data)?;
                let planes = self.arena.take(values.rows() * values.entries().len());
                self.stage(StageKind::Divergence, [&values.transposed(), &slopes.transposed()], [planes, u, along_z])?;
                [u, along_z].into_iter().for_each(|place| self.arena.free(place));
                return Some(planes);
            }
        }
        Some(planes)
    }

    /// Takes the planes of a form without gradients in three dimensions along z to the points, through D, and back.
    fn weigh(&mut self, shortcut: &Shortcut, planes: Location, data: Location) -> Option<()> {
        let (values, w, n) = (&shortcut.values, &shortcut.rule.weights, shortcut.rule.weights.len());
        let by_point = match shortcut.metric {
            Metric::Points => data,
            Metric::Cells => self.arena.constant((0..n.pow(3)).map(|k| w[k % n] * w[k / n % n] * w[k / n / n])),
            Metric::Multilinear => {
                let weights = self.arena.take(n.pow(3));
                self.actions.push(Action::MassWeights(MassWeights::new(self.isa, rule(shortcut), [data, weights])));
                weights
            }
        };
        self.stage(StageKind::Weigh(metric(shortcut)), [values, &values.transposed()], [planes, by_point, data])?;
        self.arena.free(by_point);
        Some(())
    }

    fn laplace(&mut self, shortcut: &Shortcut, [u, along_z]: [Location; 2], data: (Location, usize)) -> Option<()> {
        let Shortcut { dimension, has_values, has_gradients: true, .. } = shortcut else { return None };
        let (rule, (data, spacing)) = (rule(shortcut), data);
        let (derivative, plane) = (collocated(shortcut), self.arena.take(rule.len().pow(2)));
        let matrices = [&derivative, &derivative.transposed()].map(line_matrix);
        let (factor, places) = ((metric(shortcut), spacing, *has_values), [u, along_z, plane, data]);
        self.actions.push(Action::Laplace(Laplace::new(self.isa, *dimension, rule, matrices, factor, places)?));
        self.arena.free(plane);
        Some(())
    }

    fn stage(&mut self, work: StageKind, matrices: [&Matrix; 2], places: [Location; 3]) -> Option<()> {
        Stage::new(self.isa, work, matrices.map(line_matrix), places)
            .map(|stage| self.actions.push(Action::Stage(stage)))
    }
}

/// Returns the position and the weight of each point on a line.
fn rule<T: Number>(Shortcut { rule, .. }: &Shortcut) -> Vec<[T; 2]> {
    rule.points.iter().zip(&rule.weights).map(|(&x, &w)| [T::of(x), T::of(w)]).collect()
}

fn metric(shortcut: &Shortcut) -> simd::Metric {
    match shortcut.metric {
        Metric::Points => simd::Metric::Points,
        Metric::Cells => simd::Metric::Cells,
        Metric::Multilinear => simd::Metric::Multilinear,
    }
}

/// Returns the derivative of the polynomials on the quadrature points themselves.
fn collocated(shortcut: &Shortcut) -> Matrix {
    line::derivatives(&shortcut.rule.points, &shortcut.rule.points)
}
