//! The lowest eigenvalues, by the locally optimal block preconditioned conjugate gradient method (Knyazev).
//!
//! The basis is the rigid motions, which stay as they are, then the modes X, their last steps P and their preconditioned
//! residuals W. It is orthonormal under M. Products with A and M are computed afresh, which costs no more than carrying
//! them along, takes a third of the memory, and does not drift.

use super::block::gram;
use super::dense::{self, Columns};
use super::pencil::{Pencil, Side};
use super::{MOST_MODES, Modes, Settings};
use crate::weak_form::Block;
use crate::{Family, Outcome, Preconditioner, Solver, Vector};
use sumfact_core::{ErrorKind, Result, Scalar, ensure};
use sumfact_runtime::Update;

/// No residual above this is put down to rounding. It leaves an eigenvalue three digits.
const WORST_RESIDUAL: f64 = 0.02;
/// Below this residual, even a preconditioner that is thousands of times too weak hides no error in an eigenvalue.
const SAFE_RESIDUAL: f64 = 1e-5;
/// The iterations without progress after which the search is given up.
const PATIENCE: usize = 30;
/// The iterations between two forecasts of how many are left.
const FORECAST: usize = 4;
/// About how many iterations the search takes with a factorization.
const WITH_FACTORS: f64 = 10.0;

struct Search<'p, 'a, T: Scalar> {
    pencil: &'p mut Pencil<'a, T>,
    basis: Vec<Vector<T>>,
    /// The number of rigid motions.
    locked: usize,
    /// A in the rest of the basis.
    reduced: Columns,
    /// The eigenvalues of X, ascending. The last few only speed the others up.
    values: Vec<f64>,
    /// Its preconditioner stands for (A − shift M)⁻¹.
    solver: Solver<'static, T>,
    shift: f64,
    /// How many more shifts may be factored.
    shifts_left: usize,
    tolerance: f64,
    /// How many times smaller the residuals must be, because the preconditioner has proved to make light of them.
    caution: f64,
    /// The iterations since the last progress.
    stalled: usize,
}

/// What the residual of one mode shows.
struct Check<T: Scalar> {
    residual: f64,
    /// How many times that is what it should be.
    excess: f64,
    /// Whether rounding alone could explain it.
    is_rounding: bool,
    correction: Vector<T>,
}

/// Returns how many vectors X has, for so many that are wanted.
fn block_size(wanted: usize) -> usize {
    wanted + (wanted / 5).max(3)
}

pub(super) fn lowest<T: Scalar>(
    pencil: &mut Pencil<'_, T>,
    count: usize,
    settings: &mut Settings<'_>,
) -> Result<Modes<T>> {
    let basis = pencil.rigid_motions(if pencil.is_semidefinite { count } else { usize::MAX })?;
    let (locked, asked) = (basis.len(), settings.preconditioner);
    let sought = if pencil.is_semidefinite { count - locked } else { count };
    if sought == 0 {
        return Ok(Modes::new(Preconditioner::None).with(basis.into_iter().map(|motion| (0.0, motion)), count));
    }
    // Solvers know the null space in `h1`. Any other must be lifted.
    let shift = pencil.base - if pencil.space.family() == Family::H1 { 0.0 } else { pencil.typical };
    let positive = pencil.principal().without(&[Block::FirstOrder]).definite_neighbour::<T>()?;
    let mut solver = pencil.solver(positive.clone(), shift, asked)?;
    // What suits one small solve is too weak for so many.
    if solver.rung() == Preconditioner::Jacobi {
        solver.expect_solves(WITH_FACTORS * block_size(sought) as f64, 100.0)?;
    }
    if (asked, solver.rung()) == (Preconditioner::Auto, Preconditioner::Jacobi) {
        solver = match pencil.solver(positive, shift, Preconditioner::Multigrid) {
            Err(error) if error.kind() == ErrorKind::Solver => solver,
            other => other?,
        };
    }
    let (reduced, values, tolerance) = (Columns::new(), Vec::new(), settings.tolerance);
    let mut search = Search {
        pencil,
        basis,
        locked,
        reduced,
        values,
        solver,
        shift,
        shifts_left: 20,
        tolerance,
        caution: 1.0,
        stalled: 0,
    };
    let mut modes = search.run(sought, settings)?;

    let fields = search.static_fields();
    let Search { pencil, basis, values, .. } = search;
    pencil.mention_static_fields(fields, &mut modes);
    Ok(modes.with(std::iter::repeat_n(0.0, locked).chain(values).zip(basis).skip(fields), count))
}

impl<T: Scalar> Search<'_, '_, T> {
    /// Iterates until the lowest `count` vectors of X that are no static fields have converged.
    fn run(&mut self, count: usize, settings: &mut Settings<'_>) -> Result<Modes<T>> {
        let (mut active, mut corrections, mut wanted) = (Vec::new(), Vec::new(), count);
        // The least excess and the least sum of the eigenvalues so far, and the excess at the last forecast.
        let (mut best, mut least_sum, mut earlier) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        let mut modes = Modes::new(self.solver.rung());
        loop {
            let (size, old) = (block_size(wanted), self.values.len());
            for _ in old..size {
                let load = self.pencil.random_load()?;
                corrections.push(self.precondition(load)?.1);
            }
            self.improve(std::mem::take(&mut corrections), size, &active)?;
            active.extend(old..self.values.len());
            active.retain(|&j| j < self.values.len());

            // Modes that have converged rest, but all are checked again before the end.
            let (mut checks, present) = (Vec::new(), wanted.min(self.values.len()));
            for j in active.iter().copied().filter(|&j| j < present) {
                checks.push((j, self.check(j)?));
            }
            let have_converged = |checks: &[(usize, Check<T>)]| checks.iter().all(|(_, check)| check.excess <= 1.0);
            if have_converged(&checks) {
                for j in (0..present).filter(|j| !active.contains(j)) {
                    checks.push((j, self.check(j)?));
                }
            }
            let worst = |of: fn(&Check<T>) -> f64| checks.iter().map(|it| of(&it.1).abs()).max_by(f64::total_cmp);
            let excess = worst(|check| check.excess).unwrap_or(0.0);
            modes.residual = worst(|check| check.residual).unwrap_or(0.0);
            let (before, sum) = (wanted, self.values[..present].iter().sum::<f64>());
            wanted = count + self.static_fields();
            ensure!(
                wanted - count <= MOST_MODES,
                Limit,
                "over {MOST_MODES} fields have no energy, though they are no gradients; make the coefficients positive"
            );
            let has_fallen = sum < least_sum - 1e3 * T::PRECISION.epsilon() * (sum - self.shift * present as f64).abs();
            let has_progressed = excess < 0.8 * best || has_fallen || wanted != before;
            (best, least_sum) =
                if wanted == before { (best.min(excess), least_sum.min(sum)) } else { (f64::MAX, f64::MAX) };
            self.stalled = if has_progressed { 0 } else { self.stalled + 1 };
            let is_rounding = checks.iter().all(|(_, check)| check.excess <= 1.0 || check.is_rounding);
            let mut is_done = have_converged(&checks) && wanted <= before;
            if is_done && modes.residual > SAFE_RESIDUAL {
                let Some(residual) = self.true_residual(present)? else {
                    return Ok(Modes { outcome: Outcome::Uncertain, preconditioner: self.solver.rung(), ..modes });
                };
                if residual > WORST_RESIDUAL {
                    (is_done, best, self.caution) = (false, f64::MAX, 10.0 * self.caution);
                    checks.iter_mut().for_each(|(_, check)| check.excess = f64::MAX);
                }
            }
            let end = match excess {
                _ if !(excess + sum).is_finite() => Some(Outcome::NotFinite),
                _ if is_done => Some(Outcome::Converged),
                _ if self.stalled >= PATIENCE => {
                    Some(if is_rounding { Outcome::Uncertain } else { Outcome::Stagnation })
                }
                _ => settings.halts(modes.iterations, modes.residual),
            };
            if let Some(outcome) = end {
                return Ok(Modes { outcome, preconditioner: self.solver.rung(), ..modes });
            }

            for j in active.iter().copied().filter(|&j| j >= present) {
                checks.push((j, self.check(j)?));
            }
            let (done, open): (Vec<_>, Vec<_>) = checks.into_iter().partition(|(_, check)| check.excess <= 1.0);
            self.pencil.pool.give(done.into_iter().map(|(_, check)| check.correction));
            (active, corrections) = open.into_iter().map(|(j, check)| (j, check.correction)).unzip();
            modes.iterations += 1;
            if modes.iterations.is_multiple_of(FORECAST) {
                let rate = ((earlier / best).ln() / FORECAST as f64).max(f64::MIN_POSITIVE);
                let left = (best.ln() / rate).min(4.0 * modes.iterations as f64);
                let may_factor = matches!(settings.preconditioner, Preconditioner::Auto | Preconditioner::Direct);
                let has_changed = may_factor && left > 2.0 * WITH_FACTORS && self.strengthen(left)?;
                // Another preconditioner measures the residuals in another way.
                (earlier, best) = if has_changed { (f64::INFINITY, f64::INFINITY) } else { (best, best) };
            }
            if self.stalled % 5 == 2 {
                self.refresh()?;
            }
        }
    }

    /// Adds a block to the basis, and then reduces that to the `size` lowest Ritz vectors and the steps that the `active`
    /// ones have taken.
    fn improve(&mut self, block: Vec<Vector<T>>, size: usize, active: &[usize]) -> Result<()> {
        self.extend(block)?;
        let (mut values, mut vectors) = dense::eigen(std::mem::take(&mut self.reduced));
        let (old, all, size) = (self.values.len().min(values.len()), values.len(), size.min(values.len()));
        let (other_values, others) = (values.split_off(size), vectors.split_off(size));
        // In terms of the other Ritz vectors, the steps are orthogonal to X.
        let step = |&j: &usize| others.iter().map(|other| dense::dot(&other[old..], &vectors[j][old..])).collect();
        let steps = dense::orthonormal(active.iter().filter(|&&j| j < size).map(step));
        let energy =
            |p: &[f64], q: &[f64]| p.iter().zip(q).zip(&other_values).map(|((p, q), value)| p * q * value).sum();
        let column = |p: &Vec<f64>| std::iter::repeat_n(0.0, size).chain(steps.iter().map(|q| energy(p, q))).collect();
        self.reduced = dense::diagonal(&values);
        dense::grow(&mut self.reduced, steps.iter().map(column).collect());
        vectors.extend(steps.iter().map(|step| dense::product(&others, step, all)));
        self.values = values;
        self.pencil.pool.transform(&mut self.basis, self.locked, &vectors)
    }

    fn extend(&mut self, block: Vec<Vector<T>>) -> Result<()> {
        let old = self.basis.len();
        self.pencil.extend(&mut self.basis, block)?;
        let columns = self.pencil.reduce(Side::Stiffness, &self.basis[self.locked..], &self.basis[old..])?;
        dense::grow(&mut self.reduced, columns);
        Ok(())
    }

    /// Rids the basis and the reduced matrix of the rounding errors that they have gathered.
    fn refresh(&mut self) -> Result<()> {
        let vectors = self.basis.split_off(self.locked);
        self.reduced.clear();
        self.extend(vectors)
    }

    /// Takes from a load what pushes along a rigid motion, for which the inverse of a singular operator has no meaning.
    fn balance(&mut self, r: &mut Vector<T>) -> Result<()> {
        let motions = &self.basis[..self.locked];
        if !motions.is_empty() {
            let along = self.pencil.pool.combine(motions, &gram(motions, std::slice::from_ref(r))?)?;
            let push = self.pencil.apply(Side::Mass, &along[0])?;
            r.add_scaled(-1.0, &push)?;
            self.pencil.pool.give(along.into_iter().chain([push]));
        }
        Ok(())
    }

    /// Returns rᵀ z and a multiple of z, which is what the preconditioner makes of `r`.
    fn precondition(&mut self, mut r: Vector<T>) -> Result<(f64, Vector<T>)> {
        self.balance(&mut r)?;
        let (length, mut z) = (r.norm()?.max(T::PRECISION.least()), self.pencil.pool.take());
        r.scale(1.0 / length)?;
        self.solver.approximate(&r, &mut z)?;
        let energy = r.dot(&z)?.abs() * length * length;
        self.pencil.pool.give([r]);
        Ok((energy, z))
    }

    /// Computes the eigenvalue and the residual of one mode afresh.
    fn residual(&mut self, j: usize) -> Result<(f64, Vector<T>)> {
        let x = &self.basis[self.locked + j];
        let (mut r, weighed) = (self.pencil.apply(Side::Stiffness, x)?, self.pencil.apply(Side::Mass, x)?);
        let value = r.dot(x)? / weighed.dot(x)?;
        r.add_scaled(-value, &weighed)?;
        self.pencil.pool.give([weighed]);
        self.values[j] = value;
        Ok((value, r))
    }

    /// Returns what the error of an eigenvalue is measured against.
    fn scale(&self, value: f64) -> f64 {
        let own = (value - self.shift).abs().min((value - self.pencil.base).abs());
        if self.is_static(value) { self.extent() } else { own.max(T::PRECISION.epsilon().sqrt() * self.extent()) }
    }

    /// Returns the residual of the first `count` modes together as a solve measures it, unless that fails.
    fn true_residual(&mut self, count: usize) -> Result<Option<f64>> {
        let (mut sum, mut response) = (self.pencil.space.zeros(), self.pencil.space.zeros());
        for j in 0..count {
            let (value, r) = self.residual(j)?;
            sum.add_scaled(self.scale(value).sqrt().recip(), &r)?;
            self.pencil.pool.give([r]);
        }
        self.balance(&mut sum)?;
        let report = self.solver.correction(&sum, &mut response, 1e-2, None)?;
        // Factors overlook no weak equation, so only the last digits of their solution are in doubt.
        let is_rounded = (report.outcome(), report.preconditioner()) == (Outcome::Uncertain, Preconditioner::Direct);
        let residual = sum.dot(&response)?.abs().sqrt();
        Ok(((report.converged() || is_rounded) && residual.is_finite()).then_some(residual))
    }

    /// Judges the residual of one mode by the preconditioner.
    fn check(&mut self, j: usize) -> Result<Check<T>> {
        let ((value, r), x) = (self.residual(j)?, &self.basis[self.locked + j]);
        // ε² times this is the energy of the errors that rounding x makes.
        let roughness = Update::<T, 2, 0, 0, 1>::new(x.device(), |[d, x], [], []| ([], [d.abs() * x * x]))?;
        let [roughness] = roughness.run([&self.pencil.diagonals[0], x], [], [])?;
        let (energy, correction) = self.precondition(r)?;

        let (epsilon, extent, scale) = (T::PRECISION.epsilon(), self.extent(), self.scale(value));
        let (residual, floor) = ((energy / scale).sqrt(), 4.0 * epsilon * (roughness / scale).sqrt().max(1.0));
        // Where the eigenvalues crowd together, it takes a smaller residual to tell their modes apart.
        let gap = (4.0 * self.spread() / extent).clamp(1e-4, 1.0);
        let limit = (self.tolerance * gap).max((floor * (1 + self.stalled) as f64).min(WORST_RESIDUAL));
        Ok(Check {
            residual,
            excess: self.caution * residual / limit,
            is_rounding: residual <= 100.0 * floor,
            correction,
        })
    }

    /// Returns the distance from the lowest eigenvalue of X to the highest.
    fn spread(&self) -> f64 {
        self.values[self.values.len() - 1] - self.values[0]
    }

    /// Returns how far the eigenvalues of X reach from the shift.
    fn extent(&self) -> f64 {
        self.values.iter().fold(f64::MIN_POSITIVE, |most, value| most.max((value - self.shift).abs()))
    }

    /// Says whether an eigenvalue is that of a field with no curl which is no gradient, such as one around a hole.
    fn is_static(&self, value: f64) -> bool {
        let rounding =
            T::PRECISION.epsilon().sqrt() * 0.01 * self.extent() + 10.0 * T::PRECISION.epsilon() * value.abs();
        self.pencil.has_gradients() && (value - self.pencil.base).abs() < rounding
    }

    fn static_fields(&self) -> usize {
        self.values.iter().take_while(|&&value| self.is_static(value)).count()
    }

    /// Takes a factorization if that costs less than the iterations that are `left`, and moves its shift up to the
    /// eigenvalues if they crowd together far from it. Says whether the preconditioner has changed.
    fn strengthen(&mut self, left: f64) -> Result<bool> {
        let before = (self.solver.rung(), self.shift);
        self.solver.expect_solves(WITH_FACTORS * self.values.len() as f64, left / WITH_FACTORS)?;
        let lowest = self.values[0];
        // No shift may pass the eigenvalue of the gradients or of a rigid motion.
        let may_move = !self.pencil.has_gradients() && (self.locked == 0 || lowest < 0.0);
        let mut distance = self.spread().max(T::PRECISION.epsilon().sqrt() * lowest.abs());
        while may_move
            && self.solver.rung() == Preconditioner::Direct
            && self.shifts_left > 0
            && (lowest < self.shift || 3.0 * distance < lowest - self.shift)
        {
            self.shifts_left -= 1;
            match self.pencil.solver(self.pencil.principal(), lowest - distance, Preconditioner::Direct) {
                Ok(solver) if solver.has_definite_factors() => (self.solver, self.shift) = (solver, lowest - distance),
                // Some eigenvalue is lower yet.
                Ok(_) => distance *= 4.0,
                Err(error) if matches!(error.kind(), ErrorKind::Memory | ErrorKind::Peer) => self.shifts_left = 0,
                Err(error) => return Err(error),
            }
        }
        Ok((self.solver.rung(), self.shift) != before)
    }
}
