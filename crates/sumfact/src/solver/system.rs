//! What the Krylov methods share: the operator on the free unknowns, its preconditioner, and when to stop.

use super::map::Boxed;
use super::multigrid::Multigrid;
use super::{Method, Monitor, Outcome};
use crate::operator::{Fusion, Product};
use crate::pass::Job;
use crate::{Device, Vector};
use sumfact_core::task::{Accum, Task};
use sumfact_core::{Result, Scalar};

/// An approximate inverse.
pub(super) enum Inverse<'a, T: Scalar> {
    Identity,
    /// The entries of a diagonal matrix, which CG applies within its other passes.
    Diagonal(Box<Vector<T>>),
    Multigrid(Multigrid<T>),
    Map(Boxed<'a, T>),
}

/// The equations of the free unknowns. Vectors keep their full length, with zeros at the fixed unknowns.
pub(super) struct System<'a, T: Scalar> {
    pub a: Boxed<'a, T>,
    pub inverse: Inverse<'a, T>,
    pub fixed: Fixed,
    /// How the device leaves the end of a product with `a` to the next update, where that repays its set-up.
    pub fusion: Option<Fusion>,
}

/// Zeroes the fixed unknowns, if there are any.
#[derive(Default)]
pub(super) struct Fixed(Option<Job>);

impl Fixed {
    pub fn new<T: Scalar>(device: &Device, dofs: Vec<u32>) -> Result<Self> {
        (!dofs.is_empty()).then(|| Job::new(device, T::PRECISION, Task::Clear(dofs), Vec::new())).transpose().map(Self)
    }

    pub fn clear<T: Scalar>(&self, x: &mut Vector<T>) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |job| job.run(None, x.storage.target(Accum::Add)?, Accum::Add))
    }
}

impl<T: Scalar> System<'_, T> {
    /// Fuses the products with `a`, which leave zeros at the `fixed` unknowns, where the device can. That takes as long
    /// as many iterations do, so it is for multigrid, whose own set-up takes longer.
    pub fn fuse(&mut self, fixed: &[u32]) {
        // Without room for its indices, the operator finishes its own products.
        self.fusion = self.a.operator().and_then(|a| Fusion::clearing(a, fixed).ok()?);
    }

    pub fn apply(&mut self, x: &Vector<T>, y: &mut Vector<T>) -> Result<()> {
        self.a.apply_to(x, y)?;
        self.fixed.clear(y)
    }

    /// Returns the product with x for an update of y to compute, or else applies the operator at once.
    pub fn start_applying<'p>(&'p mut self, x: &'p Vector<T>, y: &mut Vector<T>) -> Result<Option<Product<'p, T>>> {
        if self.fusion.is_none() {
            self.apply(x, y)?;
        }
        Ok(self.fusion.as_mut().zip(self.a.operator()).map(|(fusion, a)| fusion.product(a, x)))
    }

    pub fn precondition(&mut self, r: &Vector<T>, z: &mut Vector<T>) -> Result<()> {
        match &mut self.inverse {
            Inverse::Identity => z.assign(r),
            Inverse::Diagonal(diagonal) => z.assign(r).and_then(|()| z.multiply(diagonal)),
            Inverse::Multigrid(multigrid) => multigrid.apply_to(r, z),
            Inverse::Map(map) => map.apply_to(r, z).and_then(|()| self.fixed.clear(z)),
        }
    }

    /// Sets r = b − A u on the free unknowns, and returns its norm.
    pub fn residual(&mut self, b: &Vector<T>, u: Option<&Vector<T>>, r: &mut Vector<T>) -> Result<f64> {
        match u {
            Some(u) => self.a.apply_to(u, r).and_then(|()| r.subtract_from(b))?,
            None => r.assign(b)?,
        }
        self.fixed.clear(r)?;
        r.norm()
    }
}

/// Why a Krylov method returned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    /// Its own estimate of the residual met the target.
    Reached,
    /// It has used up its vectors.
    Restart,
    /// The operator or the preconditioner is not definite, so another method must take over.
    Needs(Method),
    Halted(Outcome),
}

impl End {
    /// Returns what to do if `value`, which should be positive, is not.
    pub fn unless_positive(value: f64, instead: Method) -> Option<Self> {
        if value.is_finite() {
            (value <= 0.0).then_some(Self::Needs(instead))
        } else {
            Some(Self::Halted(Outcome::NotFinite))
        }
    }
}

/// Counts the iterations of one correction, whose residual starts at length 1.
pub(super) struct Progress<'p, 'a> {
    pub iterations: &'p mut usize,
    pub limit: usize,
    /// The relative residual at the start.
    pub scale: f64,
    pub target: f64,
    /// The residual above which the method has blown up.
    pub ceiling: f64,
    /// The method's own residual after the last iteration.
    pub residual: f64,
    pub monitor: &'p mut Option<Monitor<'a>>,
}

impl Progress<'_, '_> {
    /// Records an iteration that left a residual of this length, and says if it is the last.
    pub fn step(&mut self, residual: f64) -> Option<End> {
        *self.iterations += 1;
        self.residual = residual;
        let stopped =
            self.monitor.as_mut().is_some_and(|monitor| monitor(*self.iterations, residual * self.scale).is_break());
        Some(match residual {
            _ if !residual.is_finite() => End::Halted(Outcome::NotFinite),
            _ if stopped => End::Halted(Outcome::Stopped),
            _ if residual <= self.target => End::Reached,
            _ if residual > self.ceiling => End::Halted(Outcome::Breakdown),
            _ if *self.iterations >= self.limit => End::Halted(Outcome::IterationLimit),
            _ => return None,
        })
    }
}
