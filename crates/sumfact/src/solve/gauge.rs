//! Curl-curl or div-div with no mass term, or with one that is lost to rounding beside it.
//!
//! Only the mass acts on the null space of the derivative: the gradients (for `hdiv`, the curls) of potentials, and a
//! few harmonic fields if the domain has holes. A Krylov method cannot see that part of the solution, so it is kept out
//! of the iteration, and solved for on the potentials, where the mass is the leading term. With no mass, a unit one
//! stands in for it: the solution has no such part, and that of the load is dropped.

mod projection;
mod solve;

pub(crate) use projection::Projection;

use super::Solver;
use super::null_space::TOLERATED;
use super::refine::Goal;
use crate::operator::{BilinearForm, MaterialSurvey, Materials, noise};
use crate::space::Fixed;
use crate::weak_form::WeakForm;
use crate::{Assembly, Coefficient, Dirichlet, Operator, Space, Vector};
use std::sync::Arc;
use sumfact_core::{Result, Scalar};
use sumfact_runtime::Update;

/// The projection onto the null space of the derivative, orthogonal under the mass.
pub(super) struct Gauge<T: Scalar> {
    space: Space<T>,
    fixed: Fixed,
    /// The discrete derivative G of the potentials.
    derivative: Operator<T>,
    /// For the mass with its widest gap [narrowed](narrowed).
    potentials: Potentials<T>,
    /// For the mass as it is, if that differs.
    exact: Option<Potentials<T>>,
    /// Each harmonic field h, with M h / hᵀ M h.
    harmonics: Vec<[Vector<T>; 2]>,
    /// The changes that the mass had seen when the harmonic fields were found.
    seen: Option<u64>,
    /// Whether all harmonic fields are known.
    is_complete: bool,
    /// Whether the operator has no mass, so that M is only the inner product.
    is_massless: bool,
}

/// A mass matrix M, and a solver for Gᵀ M G.
struct Potentials<T: Scalar> {
    mass: Operator<T>,
    solver: Box<Solver<'static, T>>,
}

/// A part of the solution in the null space.
struct Lift<T: Scalar> {
    field: Vector<T>,
    /// The norm of what rounding may have put into it.
    error: f64,
}

/// A load, without its part on the potentials.
struct Split<T: Scalar> {
    balanced: Vector<T>,
    /// The norm of the whole load.
    load: f64,
    /// The solution's response to the part that was removed.
    lift: Lift<T>,
    /// That part's share of the load, if it was discarded as spurious; otherwise 0.
    dropped: f64,
}

impl<T: Scalar> Potentials<T> {
    /// Returns `None` if no `mass` acts on the potentials of `space`. They are held at zero where it is `fixed`.
    fn new(mass: WeakForm, space: &Space<T>, fixed: &Fixed) -> Result<Option<Self>> {
        let Some(form) = mass.on_potentials() else { return Ok(None) };
        let below =
            Space::builder(form.trial[0].family, space.order()).quadrature(space.quadrature()).build_beside(space)?;
        let walls = Dirichlet::at_zero(&below, below.constrained(&fixed.faces)?.0);
        let mut builder = Solver::builder(Arc::new(Operator::of_form(form, &below, Assembly::Auto)?));
        builder.0.may_gauge = false;
        let solver = builder.dirichlet(&walls).build()?;
        Ok(Some(Self { mass: Operator::of_form(mass, space, Assembly::None)?, solver: solver.into() }))
    }

    /// Returns G φ, where Gᵀ M G φ = `charges`, with an error that is small beside it or beside `size`. The charges
    /// are Gᵀ of a load of norm `load`.
    fn field(&mut self, g: &Operator<T>, mut charges: Vector<T>, [load, size]: [f64; 2]) -> Result<Lift<T>> {
        let (solver, mut field) = (&mut self.solver, g.end(1).zeros());
        solver.null_space.as_ref().map(|null_space| null_space.balance(&mut charges)).transpose()?;
        // Potentials in `hcurl` have a null space of their own, which rounding must not be chased into.
        let (rounding, is_singular) =
            (30.0 * T::PRECISION.epsilon() * load / charges.norm()?, solver.conditioning.is_singular);
        if !rounding.is_finite() || is_singular && rounding > 0.1 {
            return Ok(Lift { field, error: 0.0 });
        }
        let mut goal = Goal { size: 0.01 * size, ..Goal::new::<T>(None) };
        goal.tolerance = rounding.clamp(goal.tolerance, 0.1);
        goal.error = goal.error.max(if is_singular { 10.0 * goal.tolerance } else { 0.0 });
        let mut potential = charges.zeros_like();
        let report = solver.refine(&charges, &mut potential, goal)?;
        g.apply(&potential, &mut field)?;
        Ok(Lift { field, error: if report.converged() { 0.0 } else { f64::INFINITY } })
    }
}

impl<T: Scalar> Gauge<T> {
    fn new(form: &BilinearForm<T>, fixed: &Fixed, materials: &Materials) -> Result<Option<Self>> {
        let (space, is_massless) = (&form.trial, materials.counts[1] == 0.0);
        let mass = form.weak.zeroth_order();
        let mass = if is_massless { mass.shifted(&1.0.into()) } else { mass };
        let (first, exact) = match narrowed(space, &mass, materials)? {
            Some(narrowed) => (narrowed, Potentials::new(mass, space, fixed)?),
            None => (mass, None),
        };
        let Some(potentials) = Potentials::new(first, space, fixed)? else { return Ok(None) };
        let Some(below) = potentials.solver.equations() else { return Ok(None) };
        Ok(Some(Self {
            space: space.clone(),
            fixed: fixed.clone(),
            derivative: Operator::derivative(&below.trial, space)?,
            seen: potentials.mass.changes(),
            potentials,
            exact,
            harmonics: Vec::new(),
            is_complete: false,
            is_massless,
        }))
    }

    /// Returns Gᵀ times a load, on the free potentials.
    fn charges(&self, load: &Vector<T>) -> Result<Vector<T>> {
        let mut charges = self.derivative.end(0).zeros();
        self.derivative.apply_transposed(load, &mut charges)?;
        self.potentials.solver.system.fixed.clear(&mut charges).map(|()| charges)
    }

    /// Returns M u on the free unknowns.
    fn weighed(&self, u: &Vector<T>) -> Result<Vector<T>> {
        let mut load = self.space.zeros();
        self.potentials.mass.apply(u, &mut load)?;
        self.fixed.clear(&mut load).map(|()| load)
    }

    /// Takes the null space out of `u`, and returns the norm of what that was, or infinity if it is not known.
    pub fn centre(&mut self, u: &mut Vector<T>) -> Result<f64> {
        let load = self.weighed(u)?;
        let charges = self.charges(&load)?;
        let Lift { mut field, error } = self.potentials.field(&self.derivative, charges, [load.norm()?, u.norm()?])?;
        self.fixed.clear(&mut field)?;
        for [harmonic, dual] in &self.harmonics {
            field.add_scaled(dual.dot(u)? - dual.dot(&field)?, harmonic)?;
        }
        u.add_scaled(-1.0, &field)?;
        Ok(field.norm()? + error)
    }

    /// Takes out of the residual `r` what only the mass could balance.
    pub fn balance(&mut self, r: &mut Vector<T>) -> Result<()> {
        let charges = self.charges(r)?;
        self.neutralize(r, charges)?;
        self.harmonics.iter().try_for_each(|[harmonic, dual]| r.add_scaled(-harmonic.dot(r)?, dual))
    }

    /// Takes these charges out of a load, and returns the norm of the change.
    fn neutralize(&mut self, load: &mut Vector<T>, charges: Vector<T>) -> Result<f64> {
        let field = self.potentials.field(&self.derivative, charges, [load.norm()?, 0.0])?.field;
        let part = self.weighed(&field)?;
        load.add_scaled(-1.0, &part)?;
        part.norm()
    }

    /// Returns Gᵀ times a load, and a random vector of the size of its rounding. Entries that could be mere rounding are
    /// zero in both.
    /// `floor` is the norm of any rounding that the load has beyond that of its own entries.
    fn real_charges(&self, load: &Vector<T>, floor: f64) -> Result<[Vector<T>; 2]> {
        let mut shaken = self.space.zeros();
        noise(&mut shaken)?;
        shaken.multiply(load)?;
        let (mut charges, sizes) = (self.charges(load)?, self.charges(&shaken)?);
        let (epsilon, count) = (T::PRECISION.epsilon(), self.space.global_dofs() as f64);
        let bar = (300.0 * epsilon * sizes.norm()?).max(30.0 * floor) / count.sqrt();
        let mut rounding = sizes.zeros_like();
        noise(&mut rounding)?;
        let sift = Update::<T, 1, 2, 2, 0>::new(load.device(), |[size], [charge, sign], [bar, epsilon]| {
            let is_real = bar.less(charge.abs());
            ([is_real * charge, is_real * sign * size * epsilon], [])
        })?;
        if !self.potentials.solver.conditioning.is_singular {
            sift.run([&sizes], [&mut charges, &mut rounding], [bar, epsilon])?;
            return Ok([charges, rounding]);
        }
        // The charges of potentials in `hcurl` must stay free of divergence, so they count together or not at all.
        let is_real = f64::from(charges.norm()? > 0.1 * bar * count.sqrt());
        charges.scale(is_real)?;
        rounding.assign(&sizes)?;
        rounding.scale(is_real * epsilon).map(|()| [charges, rounding])
    }

    /// Returns the field of some charges under the true mass. With the `narrowed` one, the charges in the weak
    /// materials are scaled up as those were, which is right unless they charge a strong one that floats.
    fn lift(&mut self, all: &[Vector<T>; 2], load: f64, narrowed: bool) -> Result<Lift<T>> {
        let mut lift = |charges: &Vector<T>, load| {
            let mut charges = charges.try_clone()?;
            let scales = self.exact.as_ref().and_then(|exact| exact.solver.inverse_diagonal());
            if let Some((exact, own)) = scales.zip(self.potentials.solver.inverse_diagonal()).filter(|_| narrowed) {
                let raise =
                    Update::<T, 2, 1, 0, 0>::new(own.device(), |[a, b], [x], []| ([b.select(x * (a / b), 0.0)], []))?;
                raise.run([exact, own], [&mut charges], [])?;
            }
            let potentials = self.exact.as_mut().filter(|_| !narrowed).unwrap_or(&mut self.potentials);
            potentials.field(&self.derivative, charges, [load, 0.0])
        };
        // The second needs only its order of magnitude.
        let (mut real, rounding) =
            (lift(&all[0], load)?, lift(&all[1], 1e-4 * all[1].norm()? / T::PRECISION.epsilon())?);
        self.fixed.clear(&mut real.field)?;
        Ok(Lift { error: real.error + rounding.field.norm()?, ..real })
    }

    /// Takes the part that acts on the potentials out of `b`. If that is the residual of a nonlinear problem, `floor` is
    /// its rounding, and nothing that a mass answers is dropped. `gain` is ‖A⁻¹‖ outside the null space.
    fn split(&mut self, b: &Vector<T>, floor: Option<f64>, gain: f64) -> Result<Split<T>> {
        let mut balanced = b.try_clone()?;
        self.fixed.clear(&mut balanced)?;
        let (load, charges) = (balanced.norm()?, self.real_charges(&balanced, floor.unwrap_or(0.0))?);
        let part = self.neutralize(&mut balanced, charges[0].try_clone()?)?;
        let lift = (!self.is_massless).then(|| self.lift(&charges, load, true)).transpose()?;
        let mut lift = match lift {
            Some(lift) if floor.is_some() || !is_spurious(part, &lift, load, gain)? => lift,
            _ => {
                let (lift, dropped) =
                    (Lift { field: self.space.zeros(), error: 0.0 }, if part > 0.0 { part / load } else { 0.0 });
                return Ok(Split { balanced, load, lift, dropped });
            }
        };
        if self.exact.is_some() && lift.field.norm()? > gain * load {
            lift = self.lift(&charges, load, false)?;
        }
        Ok(Split { balanced, load, lift, dropped: 0.0 })
    }
}

/// A source that is meant to be free of divergence seldom quite is, and a tiny mass magnifies the rest beyond all else.
/// Says whether a `part` of a load is that small, and its effect that large.
fn is_spurious<T: Scalar>(part: f64, lift: &Lift<T>, load: f64, gain: f64) -> Result<bool> {
    Ok(part <= TOLERATED * load && lift.field.norm()? > gain * load)
}

/// Returns the mass with the weakest materials raised, if the others are over 1/√ε times as strong, as copper is
/// beside air. That changes the projection by √ε, and keeps the rounding of the strong from drowning the weak.
fn narrowed<T: Scalar>(space: &Space<T>, mass: &WeakForm, materials: &Materials) -> Result<Option<WeakForm>> {
    let (weakest, widest) = (materials.inverse_mass.recip(), T::PRECISION.epsilon().sqrt().recip());
    if materials.mass < widest * weakest {
        return Ok(None);
    }
    let (size, cut) = (mass.first_entry(), 100.0 * weakest);
    let strong = Coefficient::scalar(|p| p.scalar(&size).abs().less(cut).select(0.0, p.scalar(&size).abs()));
    let mut survey = MaterialSurvey::new(&BilinearForm::new(mass.with([]).shifted(&strong), [space; 2])?)?;
    let strong = survey.measure()?;
    let factor = strong.counts[1] / survey.cells / strong.inverse_mass / (widest * weakest);
    let raise = Coefficient::scalar(|p| p.scalar(&size).abs().less(cut).select(factor, 1.0));
    Ok((factor > 1.0).then(|| mass.scaled(&raise)))
}
