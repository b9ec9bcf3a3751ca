//! The equations at one time, and the implicit stage that both schemes solve them in.
//!
//! The unknown of a stage is u̇, and each solve is for a correction to it. A short step then loses no digits to the size of u.

use super::StepperBuilder;
use super::scheme::combine;
use crate::operator::noise;
use crate::{Dirichlet, Field, Nonlinear, Operator, Outcome, Parameter, Preconditioner, Report};
use crate::{Solver, Term, Tracked, Vector};
use std::sync::Arc;
use sumfact_core::{Precision, Result, Scalar, ensure};
use sumfact_runtime::{AnyVector, Update};

/// The most corrections of a nonlinear stage. A shorter step is cheaper than more.
const MOST_CORRECTIONS: usize = 25;

/// R ü + C u̇ + A(u) = f, with its Dirichlet condition.
pub(super) struct Equations<T: Scalar> {
    pub time: Parameter,
    forces: Forces<T>,
    /// C and R.
    masses: [Option<Operator<T>>; 2],
    loads: Vec<Tracked<T>>,
    dirichlet: Dirichlet<T>,
    /// 1 for a free unknown, and 0 for a fixed one.
    is_free: Vector<T>,
    /// Whether A or f reads a parameter, whether the Dirichlet data does, and whether A, C or R does.
    can_change: [bool; 3],
    /// The u that C and R read, if they do.
    current: Option<Field<T>>,

    /// A′ + β C + β² R, with those two factors, and the u that it is taken at if it depends on that.
    matrix: Arc<Operator<T>>,
    factors: [Parameter; 2],
    frozen: Option<Field<T>>,
    /// Whether that u is too far off.
    is_stale: bool,
    /// Whether only β can change the matrix.
    is_steady: bool,
    preconditioner: Preconditioner,
    /// Its solver, which the first stage sets up.
    solver: Option<Solver<'static, T>>,
    /// About how many solves one β will serve.
    pub expected_solves: f64,
    work: Vec<Vector<T>>,

    pub iterations: usize,
    pub notices: Vec<String>,
}

enum Forces<T: Scalar> {
    Linear(Box<Operator<T>>),
    Nonlinear(Box<Nonlinear<T>>),
}

/// The equations at a `time`, where u = base + weight u̇ and ü = (u̇ − velocity) / weight.
#[derive(Clone, Copy)]
pub(super) struct Stage<'s, T: Scalar> {
    pub time: f64,
    pub base: &'s Vector<T>,
    pub weight: f64,
    pub velocity: Option<&'s Vector<T>>,
}

impl<T: Scalar> Equations<T> {
    /// Sets the operators up, and gives the initial `u` its Dirichlet values.
    pub fn new(given: StepperBuilder<T>, u: &mut Vector<T>) -> Result<Self> {
        let StepperBuilder {
            space,
            terms,
            capacity,
            density,
            mut loads,
            dirichlet,
            time,
            preconditioner,
            assembly,
            ..
        } = given;
        let (space, ranks) = (&space, &space.halo().ranks);
        let form = Term::sum(&terms, space, space)?;
        let mut dirichlet = dirichlet.unwrap_or_else(|| Dirichlet::at_zero(space, space.constraints.clone()));
        space.vector_layout().admit(dirichlet.values()?.layout(), "the Dirichlet data")?;
        loads.iter_mut().try_for_each(|load| space.vector_layout().admit(load.current()?.layout(), "a load"))?;
        dirichlet.exclude_boundaries_of(&form)?;
        let mut is_free = space.zeros();
        is_free.fill(1.0)?;
        [&mut is_free, &mut *u].into_iter().try_for_each(|x| dirichlet.constraints.fixed.clear(x))?;
        u.add_scaled(1.0, dirichlet.values()?)?;

        let is_linear = form.integrals.iter().all(|integral| form.is_linear(integral));
        let coefficients = [(capacity, "the capacity"), (density, "the density")];
        let reads_unknown = coefficients.iter().flat_map(|pair| &pair.0).any(|c| c.reads_unknown());
        let state = || Field::new("the unknown", space).and_then(|field| field.set(&*u).map(|()| field));
        let (current, frozen) =
            (reads_unknown.then(state).transpose()?, (reads_unknown || !is_linear).then(state).transpose()?);
        let mut matrix = form.jacobian(&Vec::from_iter(frozen.iter().map(|field| field.data.clone())));
        let (factors, mut masses) = ([Parameter::new(1.0), Parameter::new(1.0)], [None, None]);
        let mut can_vary = form.can_change();
        for (((coefficient, name), factor), mass) in coefficients.iter().zip(&factors).zip(&mut masses) {
            let Some(coefficient) = coefficient else { continue };
            let at = |state: &Option<Field<T>>| {
                let c = state.as_ref().map_or_else(|| coefficient.clone(), |state| coefficient.at_state(state));
                Term::sum(&[Term::mass(c)], space, space)
            };
            let own = at(&current).and_then(|form| Operator::of_form(form, space, assembly));
            let (own, form) = (own.map_err(|error| error.context(name))?, at(&frozen)?);
            if form.can_change() || own.diagonal()?.norm()? > 0.0 {
                (matrix, *mass, can_vary) = (matrix.plus(factor, &form), Some(own), can_vary || form.can_change());
            }
        }
        let is_steady = frozen.is_none() && !can_vary;
        let has_moving_loads = form.can_change() || loads.iter().any(Tracked::can_change);
        let mut this = Self {
            can_change: [ranks.any(has_moving_loads)?, ranks.any(dirichlet.can_change())?, ranks.any(can_vary)?],
            forces: if is_linear {
                let a = Operator::of_form(form, space, assembly)?;
                Forces::Linear(a.without_element_matrices()?.unwrap_or(a).into())
            } else {
                Forces::Nonlinear(Nonlinear::with_assembly(space, terms, assembly)?.into())
            },
            matrix: Operator::of_form(matrix, space, assembly)?.into(),
            notices: dirichlet.overridden_loads()?,
            time: time.clone().unwrap_or_else(|| Parameter::new(0.0)),
            masses,
            loads,
            dirichlet,
            is_free,
            current,
            factors,
            frozen,
            is_stale: true,
            is_steady,
            preconditioner,
            solver: None,
            expected_solves: 1.0,
            work: Vec::new(),
            iterations: 0,
        };
        if time.is_none() && (this.can_change[0] || this.can_change[1]) {
            this.notices.push(
                "the data reads a parameter or a field, but no `time` is given, so the steps leave it as it is"
                    .to_owned(),
            );
        }
        this.check_masses().map(|()| this)
    }

    /// Refuses a capacity or a density that leaves the problem with no solution to follow.
    fn check_masses(&mut self) -> Result<()> {
        let diagonal =
            |mass: &Option<Operator<T>>| mass.as_ref().map_or(Ok(self.is_free.zeros_like()), Operator::diagonal);
        let (capacity, density) = (diagonal(&self.masses[0])?, diagonal(&self.masses[1])?);
        let count = Update::<T, 3, 0, 0, 2>::new(capacity.device(), |[c, r, is_free], [], []| {
            let leading = r.select(r, c);
            ([], [is_free * leading.less(0.0), is_free * leading.equals(0.0)])
        })?;
        let [negative, zero] = count.run([&capacity, &density, &self.is_free], [], [])?;
        ensure!(
            negative == 0.0,
            Argument,
            "the capacity or the density is negative, so nothing is stable; change its sign"
        );
        // The midpoint rule would let those unknowns jump to and fro for ever.
        ensure!(
            zero == 0.0 || !self.has_inertia(),
            Argument,
            "{zero} unknowns have neither a density nor a capacity; in a wave, give every region one of the two"
        );
        if self.masses.iter().all(Option::is_none) {
            self.notices.push("there is neither a capacity nor a density, so each step is a static problem".to_owned());
        }
        Ok(())
    }

    pub fn has_inertia(&self) -> bool {
        self.masses[1].is_some()
    }

    /// Sets the fixed entries of `x` to zero.
    pub fn clear(&self, x: &mut Vector<T>) -> Result<()> {
        self.dirichlet.constraints.fixed.clear(x)
    }

    /// Returns which unknowns are free, and the Dirichlet values at a time.
    pub fn boundary(&mut self, time: f64) -> Result<[&Vector<T>; 2]> {
        self.time.set(time);
        Ok([&self.is_free, self.dirichlet.values()?])
    }

    /// Sets the fixed entries of `rate`, so that base + weight rate has the Dirichlet values of a time.
    pub fn hold(&mut self, time: f64, base: &Vector<T>, weight: f64, rate: &mut Vector<T>) -> Result<()> {
        let hold = Update::<T, 3, 1, 1, 0>::new(base.device(), |[is_free, g, base], [rate], [factor]| {
            ([is_free.select(rate, factor * (g - base))], [])
        })?;
        let [is_free, g] = self.boundary(time)?;
        hold.run([is_free, g, base], [rate], [1.0 / weight]).map(drop)
    }

    /// Sets r = A(u) − f.
    fn forces(&mut self, u: &Vector<T>, r: &mut Vector<T>) -> Result<()> {
        match &self.forces {
            Forces::Linear(a) => a.apply(u, &mut *r),
            Forces::Nonlinear(a) => a.residual(u, &mut *r),
        }?;
        self.loads.iter_mut().try_for_each(|load| r.add_scaled(-1.0, load.current()?))
    }

    /// Sets r = R ü + C u̇ + A(u) − f, on all unknowns.
    pub fn imbalance(&mut self, u: &Vector<T>, derivatives: [&Vector<T>; 2], r: &mut Vector<T>) -> Result<()> {
        self.forces(u, r)?;
        self.current.iter().try_for_each(|current| current.set(u))?;
        let mut terms = self.masses.iter().zip(derivatives).filter_map(|(mass, x)| Some((mass.as_ref()?, x)));
        terms.try_for_each(|(mass, x)| mass.apply_add(x, &mut *r))
    }

    /// Returns random combinations of A(u) − f, of the Dirichlet values and of the matrix at some times, if they can change.
    pub fn sample_data(&mut self, u: &Vector<T>, times: impl Iterator<Item = f64>) -> Result<Vec<Vec<f64>>> {
        let ([mut weights, mut r], mut samples) = ([u.zeros_like(), u.zeros_like()], vec![Vec::new(); 3]);
        noise(&mut weights)?;
        for time in times {
            self.time.set(time);
            let context = |error: crate::Error| error.context(format_args!("at t = {time:e}"));
            if self.can_change[0] {
                self.forces(u, &mut r).map_err(context)?;
                samples[0].push(r.dot(&weights)?);
            }
            if self.can_change[1] {
                samples[1].push(self.dirichlet.values().map_err(context)?.dot(&weights)?);
            }
            if self.can_change[2] {
                self.matrix.apply(&weights, &mut r).map_err(context)?;
                samples[2].push(r.dot(&weights)?);
            }
        }
        samples.retain(|samples| !samples.is_empty());
        Ok(samples)
    }

    /// Takes from an `error` what the last stage would damp at once: it becomes (A′ + β C)⁻¹ β C times itself.
    /// Returns false if that turns it round, as it does a mode that grows faster than the step can follow.
    pub fn damp(&mut self, error: &mut Vector<T>) -> Result<bool> {
        let (Some(capacity), Some(solver)) = (&self.masses[0], &mut self.solver) else {
            return error.fill(0.0).map(|()| true);
        };
        let load = &mut self.work[0];
        error.scale(self.factors[0].get())?;
        capacity.apply(&*error, &mut *load)?;
        self.iterations += solver.correction(load, error, 1e-3, None)?.iterations();
        Ok(load.dot(&*error)? >= 0.0)
    }

    /// Solves a stage for u̇, from a guess in `rate` that is right on the boundary. Says whether a nonlinear one has
    /// converged. A linear one that does not is an error, since a shorter step would hardly help.
    pub fn solve(&mut self, stage: Stage<'_, T>, rate: &mut Vector<T>) -> Result<Outcome> {
        self.time.set(stage.time);
        self.factors[0].set(stage.weight.recip());
        self.factors[1].set(stage.weight.powi(-2));
        let mut work = std::mem::take(&mut self.work);
        work.resize_with(5, || rate.zeros_like());
        let outcome = self.iterate(stage, rate, &mut work);
        self.work = work;
        outcome
    }

    /// Newton's method, which keeps the matrix of earlier stages for as long as that converges fast.
    fn iterate(&mut self, stage: Stage<'_, T>, rate: &mut Vector<T>, work: &mut [Vector<T>]) -> Result<Outcome> {
        let [u, acceleration, r, correction, kept] = work else { unreachable!("the vectors are made before") };
        let (beta, epsilon) = (stage.weight.recip(), T::PRECISION.epsilon());
        let mut defect = |this: &mut Self, rate: &Vector<T>, u: &mut Vector<T>, r: &mut Vector<T>| {
            combine(u, [(1.0, stage.base), (stage.weight, rate)])?;
            if let Some(velocity) = stage.velocity {
                combine(r, [(1.0, rate), (-1.0, velocity)])?;
                combine(acceleration, [(beta, r)])?;
            }
            this.imbalance(u, [rate, acceleration], r)?;
            this.clear(r)?;
            r.norm()
        };
        let (mut norm, mut before) = (defect(self, rate, u, r)?, f64::INFINITY);
        let Some(frozen) = self.frozen.clone() else {
            ensure!(
                norm.is_finite(),
                Solver,
                "the solution overflows; check the signs of the terms, or choose other units"
            );
            let report = self.correct(r, correction, u)?;
            ensure!(report.converged(), Solver, "{report}");
            return rate.add_scaled(-beta, correction).map(|()| Outcome::Converged);
        };
        for _ in 0..MOST_CORRECTIONS {
            if !norm.is_normal() {
                self.is_stale |= !norm.is_finite();
                return Ok(if norm.is_finite() { Outcome::Converged } else { Outcome::NotFinite });
            }
            let is_fresh = std::mem::take(&mut self.is_stale);
            if is_fresh {
                frozen.set(&*u)?;
            }
            let is_solved = self.correct(r, correction, u)?.converged();
            let (length, size) = (correction.norm()?, u.norm()?);
            let (contraction, allowed) = (length / before, epsilon.sqrt().min(1e-5) * stage.weight * rate.norm()?);
            // Where the matrix is right, only rounding keeps such small corrections from shrinking.
            let noise = size * if is_fresh { (100.0 * epsilon).max(1e-8) } else { 4.0 * epsilon };
            let left = if before.is_finite() && contraction < 0.5 { 2.0 * contraction * length } else { length };
            kept.assign(rate)?;
            rate.add_scaled(-beta, correction)?;
            if is_solved && (left <= allowed || contraction >= 0.5 && length <= noise) {
                return Ok(Outcome::Converged);
            }
            let (mut share, mut found) = (1.0, defect(self, rate, u, r)?);
            while share > 0.0 && !(found < norm || found.is_finite() && length <= 1e3 * noise) {
                if share < 1e-3 {
                    self.is_stale = true;
                    return Ok(Outcome::Stagnation);
                }
                share = if is_fresh { share / 2.0 } else { 0.0 };
                rate.assign(kept)?;
                if share > 0.0 {
                    rate.add_scaled(-share * beta, correction)?;
                }
                found = defect(self, rate, u, r)?;
            }
            self.is_stale = share < 1.0 || contraction > 0.03 || !is_solved;
            (norm, before) = (found, if share == 1.0 { length } else { f64::INFINITY });
        }
        self.is_stale = true;
        Ok(Outcome::IterationLimit)
    }

    /// Solves with the matrix for the residual `r` of `u`.
    fn correct(&mut self, r: &Vector<T>, correction: &mut Vector<T>, u: &Vector<T>) -> Result<Report> {
        let solver = match &mut self.solver {
            Some(solver) => solver,
            none => {
                let builder = Solver::builder(self.matrix.clone()).preconditioner(self.preconditioner);
                let solver = builder.dirichlet(&self.dirichlet.homogeneous()).build()?;
                ensure!(
                    !solver.is_floating(),
                    Argument,
                    "nothing holds a constant or a rigid motion of the mesh or of a part of it; give that part a \
                     capacity, a density or a Dirichlet condition"
                );
                none.insert(solver)
            }
        };
        let tolerance = if self.frozen.is_some() || T::PRECISION == Precision::Single { 1e-5 } else { 1e-8 };
        let report = solver.correction(r, correction, tolerance, Some(u))?;
        if self.iterations == 0 && report.iterations() > 0 {
            self.notices.extend_from_slice(report.notices());
            if self.is_steady {
                solver.expect_solves(self.expected_solves, report.iterations() as f64)?;
            }
        }
        self.iterations += report.iterations();
        Ok(report)
    }
}
