//! The symmetric positive definite neighbour of an operator, as a weak form that can be set up at any order.

use super::Smoothing;
use crate::operator::BilinearForm;
use crate::space::{ConstraintMap, FixedFaces};
use crate::weak_form::{Block, WeakForm};
use crate::{Family, Quadrature, Space};
use sumfact_algebra::{Csr, Grid, Motions};
use sumfact_core::{Error, ErrorKind, Result, Scalar, ensure};

/// The weak form and the Dirichlet faces that each level of multigrid discretizes at its own order.
pub(crate) struct LevelProblem<'p, T: Scalar> {
    /// The space of the operator that is solved for.
    pub finest: &'p Space<T>,
    /// The operator's form without its first order.
    pub weak: WeakForm,
    faces: &'p [FixedFaces],
    /// Whether some functions have so little energy that the rounding of the others could pass for it.
    pub has_high_contrast: bool,
    /// Whether the operator is known to have no null space.
    pub is_regular: bool,
    pub smoothing: &'p Smoothing,
}

impl<'p, T: Scalar> LevelProblem<'p, T> {
    /// Returns `None` unless the form couples derivatives across cells.
    pub fn new(form: &'p BilinearForm<T>, faces: &'p [FixedFaces]) -> Option<Self> {
        let weak = form.is_stiff().then(|| form.weak.without(&[Block::FirstOrder]))?;
        Some(Self {
            finest: &form.trial,
            weak,
            faces,
            has_high_contrast: false,
            is_regular: false,
            smoothing: &Smoothing::DIAGONAL,
        })
    }

    /// Returns the problem for the potentials of the null space of curl or div, if anything acts on them.
    pub fn potential(&self) -> Option<Self> {
        Some(Self { weak: self.weak.on_potentials()?, ..*self })
    }

    /// Makes the space of an order, with order + 1 Gauss points. The finest order keeps its own rule where that is
    /// no dearer, and all keep it where other points might miss a part of a coefficient.
    pub fn space<S: Scalar, B: Scalar>(&self, order: usize, beside: &Space<B>) -> Result<Space<S>> {
        ensure!(S::PRECISION == T::PRECISION || !self.has_high_contrast, Solver, "the contrast is too high for f32");
        let own = self.finest.quadrature();
        let keep = order == self.finest.order()
            && own.points() <= order + 1 + usize::from(self.smoothing.needs_own_rule(order))
            || self.weak.may_jump();
        let quadrature = if keep { own } else { Quadrature::Gauss(order + 1) };
        let copies = if self.finest.family() == Family::H1 { self.finest.components() } else { 1 };
        let builder =
            Space::builder(self.weak.trial[0].family, order).components(copies).vectors(self.finest.vectors());
        let builder = self.finest.walls().fold(builder, |builder, wall| builder.slip(wall));
        self.agreed(builder.quadrature(quadrature).build_beside(beside))
    }

    /// Returns the weak form of a level in the precision of `S`.
    pub fn form<S: Scalar>(&self) -> Result<WeakForm> {
        self.weak.definite_neighbour::<S>()
    }

    /// Returns the finest algebraic level.
    pub fn grid(&self, matrix: Csr, motions: Motions) -> Grid {
        match (self.finest.family(), self.is_regular) {
            (Family::H1, false) => Grid::singular(matrix, T::PRECISION, motions),
            (Family::H1, true) if self.has_high_contrast => Grid::definite(matrix, T::PRECISION, motions),
            _ => Grid::new(matrix, T::PRECISION, motions),
        }
    }

    /// Turns a failure on one rank into one of kind `Solver` on all, so that they can go on together in another way.
    pub fn agreed<R>(&self, result: Result<R>) -> Result<R> {
        let ranks = &self.finest.halo().ranks;
        let is_kept = |error: &Error| ranks.is_alone() || error.kind() == ErrorKind::Device;
        ranks
            .verdict(result)?
            .map_err(|error| if is_kept(&error) { error } else { Error::new(ErrorKind::Solver, error.to_string()) })
    }

    /// Says whether all ranks can go on after an error in setting the levels up.
    pub fn can_recover(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Solver || self.finest.halo().ranks.is_alone() && error.kind() != ErrorKind::Device
    }

    /// Returns the constraint map of a level's space under the Dirichlet condition.
    pub fn constraints<S: Scalar>(&self, space: &Space<S>) -> Result<ConstraintMap> {
        space.constrained(self.faces).map(|pair| pair.0)
    }
}
