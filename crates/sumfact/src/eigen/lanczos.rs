//! The eigenvalues near a value, by the block Lanczos method with thick restarts.
//!
//! B = (A − s M)⁻¹ M is symmetric under M, and has the eigenvalues θ = 1 / (λ − s), so those near the shift s stand out.
//! The block is as wide as the number that is wanted, which finds every copy of a multiple eigenvalue.

use super::block::gram;
use super::dense::{self, Columns};
use super::pencil::{Pencil, Side};
use super::{Modes, Settings};
use crate::{Outcome, Solver, Vector};
use sumfact_core::{Precision, Result, Scalar, ensure};

struct Search<'p, 'a, T: Scalar> {
    pencil: &'p mut Pencil<'a, T>,
    /// The rigid motions, the vectors that B has been applied to, and the next block.
    basis: Vec<Vector<T>>,
    /// The number of rigid motions.
    locked: usize,
    solver: Solver<'static, T>,
    shift: f64,
    target: f64,
    tolerance: f64,
    /// Why a solve has failed.
    failure: Option<String>,
}

/// An eigenpair of B in the basis.
struct Ritz {
    theta: f64,
    /// The eigenvalue of the pencil that it stands for.
    value: f64,
    weights: Vec<f64>,
    /// The residual B x − θ x, in terms of the next block.
    remainder: Vec<f64>,
}

pub(super) fn nearest<T: Scalar>(
    pencil: &mut Pencil<'_, T>,
    near: f64,
    count: usize,
    settings: &mut Settings<'_>,
) -> Result<Modes<T>> {
    // Any value beyond the spectrum has the same neighbours, and a far one would lose their digits.
    let (epsilon, target) = (T::PRECISION.epsilon(), near.clamp(-100.0 * pencil.highest, 100.0 * pencil.highest));
    let mut basis = pencil.rigid_motions(usize::MAX)?;
    let locked = basis.len();
    // The shift keeps its distance from the known null space, and from the target, which may be an eigenvalue.
    let clearance = if pencil.has_gradients() { pencil.typical } else { 10.0 * epsilon * pencil.highest };
    let is_null = (pencil.has_gradients() || locked > 0) && (target - pencil.base).abs() < clearance;
    let (start, mut offset) = (if is_null { pencil.base - clearance } else { target }, epsilon.powf(0.35));
    let tolerance = settings.tolerance.min(1e-4);
    for tries_left in (0..3).rev() {
        let shift = start + offset * (start - pencil.base).abs().max(1e-6 * pencil.typical);
        let mut solver = pencil.solver(pencil.principal(), shift, settings.preconditioner)?;
        solver.expect_solves(10.0 * (count + 1) as f64, 100.0)?;
        let mut search =
            Search { pencil: &mut *pencil, basis, locked, solver, shift, target, tolerance, failure: None };
        let modes = search.run(count, settings)?;
        match (search.failure, modes.outcome) {
            (Some(failure), outcome) => ensure!(
                tries_left > 0 && outcome != Outcome::IterationLimit,
                Solver,
                "the search near {near:e} needs solves with the shifted operator, and one has failed: {failure}"
            ),
            (None, Outcome::Uncertain) if tries_left > 0 => {}
            _ => return Ok(modes),
        }
        (basis, offset) = (search.basis, -7.0 * offset);
        basis.truncate(locked);
    }
    unreachable!("the last try returns")
}

impl<T: Scalar> Search<'_, '_, T> {
    fn run(&mut self, count: usize, settings: &mut Settings<'_>) -> Result<Modes<T>> {
        let (width, mut reduced, mut modes) = (count + 1, Columns::new(), Modes::new(self.solver.rung()));
        // One solve ahead gathers an eigenvalue that is very near in few vectors, with its large rounding errors.
        let loads = (0..width).map(|_| self.pencil.random_load()).collect::<Result<_>>()?;
        let start = self.solve(loads, &mut modes)?;
        self.pencil.extend(&mut self.basis, start)?;
        loop {
            let (first, end) = (self.locked + reduced.len(), self.basis.len());
            let loads = self.basis[first..].iter().map(|x| self.pencil.apply(Side::Mass, x)).collect::<Result<_>>()?;
            let images = self.solve(loads, &mut modes)?;
            if self.failure.is_some() {
                return Ok(modes);
            }
            let weighed = images.iter().map(|x| self.pencil.apply(Side::Mass, x)).collect::<Result<Vec<_>>>()?;
            self.pencil.extend(&mut self.basis, images)?;
            let mut columns = gram(&self.basis[self.locked..], &weighed)?;
            self.pencil.pool.give(weighed);
            let below: Columns = columns.iter_mut().map(|column| column.split_off(end - self.locked)).collect();
            dense::grow(&mut reduced, columns);
            let (thetas, vectors) = dense::eigen(reduced.clone());
            let ritz = |(theta, weights): (f64, Vec<f64>)| {
                let remainder = dense::product(&below, &weights[first - self.locked..], self.basis.len() - end);
                Ritz { theta, value: self.shift + 1.0 / theta, weights, remainder }
            };
            let mut pairs: Vec<_> = thetas.into_iter().zip(vectors).map(ritz).collect();
            pairs.sort_by(|a, b| self.distance(a.value).total_cmp(&self.distance(b.value)));

            // The nearest modes, of which the rigid motions are known already.
            let (statics, mut others): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| self.is_static(pair.value));
            let nearer = others.iter().take_while(|pair| self.distance(pair.value) < self.distance(0.0)).count();
            let rigid = self.locked.min(count.saturating_sub(nearer));
            let rest = others.split_off((count - rigid).min(others.len()));
            let values = others.iter().map(|pair| pair.value).chain(std::iter::repeat_n(0.0, rigid));
            let reach = values.map(|value| self.distance(value)).fold(0.0, f64::max);
            // The next on either side must be known well enough to be no nearer.
            let next = [true, false].map(|is_above| rest.iter().find(|pair| (pair.value > self.target) == is_above));
            let rivals = next.into_iter().flatten().filter(|pair| self.least_distance(pair) < reach);
            let residuals = others.iter().chain(rivals).map(|pair| self.residual(pair));
            modes.residual = residuals.max_by(f64::total_cmp).unwrap_or(0.0);
            modes.iterations += 1;
            let is_complete = others.len() + rigid == count && !rest.is_empty() || self.basis.len() == end;
            let end_of_search = match modes.residual {
                residual if !residual.is_finite() => Some(Outcome::NotFinite),
                residual if residual <= self.tolerance && is_complete => Some(Outcome::Converged),
                residual => settings.halts(modes.iterations, residual),
            };
            if let Some(outcome) = end_of_search {
                let fields = statics.iter().filter(|pair| self.distance(pair.value) < reach).count();
                self.pencil.mention_static_fields(fields, &mut modes);
                return self.finish(&others, rigid, Modes { outcome, ..modes });
            }

            let kept = 2 * width + 4 + statics.len();
            if pairs.len() > kept + (3 * width).max(12) {
                // Eigenvalues between the shift and the target would only come back.
                let between = self.distance(self.shift);
                let (close, far): (Vec<_>, Vec<_>) =
                    pairs.into_iter().partition(|pair| (pair.value - self.shift).abs() < between);
                let (thetas, weights): (Vec<_>, Columns) =
                    close.into_iter().chain(far.into_iter().take(kept)).map(|pair| (pair.theta, pair.weights)).unzip();
                let mut block = self.basis.split_off(end);
                self.pencil.pool.transform(&mut self.basis, self.locked, &weights)?;
                self.basis.append(&mut block);
                reduced = dense::diagonal(&thetas);
            }
        }
    }

    /// Returns (A − s M)⁻¹ times each load, as far as the first solve that fails.
    fn solve(&mut self, loads: Vec<Vector<T>>, modes: &mut Modes<T>) -> Result<Vec<Vector<T>>> {
        let (mut solutions, tolerance) = (Vec::new(), (1e-3 * self.tolerance).max(30.0 * T::PRECISION.epsilon()));
        for load in &loads {
            if self.failure.is_some() {
                break;
            }
            let mut x = self.pencil.pool.take();
            let report = self.solver.correction(load, &mut x, tolerance, None)?;
            modes.preconditioner = report.preconditioner();
            // Beside an eigenvalue a solution is uncertain along that mode alone, which does no harm.
            if !matches!(report.outcome(), Outcome::Converged | Outcome::Uncertain) {
                (self.failure, modes.outcome) = (Some(report.to_string()), report.outcome());
            }
            solutions.push(x);
        }
        self.pencil.pool.give(loads);
        Ok(solutions)
    }

    fn distance(&self, value: f64) -> f64 {
        (value - self.target).abs()
    }

    /// Returns the distance of the nearest eigenvalue that the residual of a pair leaves room for.
    fn least_distance(&self, pair: &Ritz) -> f64 {
        let width = dense::dot(&pair.remainder, &pair.remainder).sqrt();
        [-width, width]
            .map(|change| self.distance(self.shift + 1.0 / (pair.theta + change)))
            .into_iter()
            .fold(f64::MAX, f64::min)
    }

    /// Returns the residual of a pair, relative to its distance from the shift, or to its eigenvalue if that is less.
    fn residual(&self, pair: &Ritz) -> f64 {
        let relative = pair.remainder.iter().fold(0.0, |sum: f64, entry| sum.hypot(entry / pair.theta));
        relative * ((pair.value - self.shift).abs() / pair.value.abs().max(self.pencil.typical)).max(1.0)
    }

    /// Says whether an eigenvalue is that of a field with no curl which is no gradient, such as one around a hole.
    fn is_static(&self, value: f64) -> bool {
        let (base, share) = (self.pencil.base, 10.0 * T::PRECISION.epsilon().sqrt());
        self.pencil.has_gradients() && (value - base).abs() < share * (self.shift - base).abs()
    }

    /// Makes the modes of the `chosen` pairs, and takes their eigenvalues from A itself, which shows whether the solves
    /// were accurate enough.
    fn finish(&mut self, chosen: &[&Ritz], rigid: usize, mut modes: Modes<T>) -> Result<Modes<T>> {
        // B x / θ is smoother than x, and costs no further solve.
        let image =
            |pair: &&Ritz| pair.weights.iter().copied().chain(pair.remainder.iter().map(|r| r / pair.theta)).collect();
        let block =
            self.pencil.pool.combine(&self.basis[self.locked..], &chosen.iter().map(image).collect::<Columns>())?;
        self.basis.truncate(self.locked);
        self.pencil.extend(&mut self.basis, block)?;
        let (mut vectors, mut reduced) = (self.basis.split_off(self.locked), Columns::new());
        dense::grow(&mut reduced, self.pencil.reduce(Side::Stiffness, &vectors, &vectors)?);
        let (values, weights) = dense::eigen(reduced);
        self.pencil.pool.transform(&mut vectors, 0, &weights)?;

        let mut expected: Vec<_> = chosen.iter().map(|pair| pair.value).collect();
        expected.sort_by(f64::total_cmp);
        let allowed = if T::PRECISION == Precision::Double { self.tolerance.max(1e-6) } else { 1e-3 };
        let least =
            1e-3 * expected.iter().fold(self.shift.abs().min(self.pencil.highest), |most, value| most.max(value.abs()));
        let agrees = |(found, expected): (&f64, &f64)| (found - expected).abs() <= allowed * expected.abs().max(least);
        if modes.converged() && !(values.len() == expected.len() && values.iter().zip(&expected).all(agrees)) {
            modes.outcome = Outcome::Uncertain;
        }
        let motions = self.basis[..rigid].iter().map(|motion| Ok((0.0, motion.try_clone()?)));
        let motions = motions.collect::<Result<Vec<_>>>()?;
        Ok(modes.with(motions.into_iter().chain(values.into_iter().zip(vectors)), usize::MAX))
    }
}
