//! The symmetric positive definite neighbour of an operator, as terms that can be set up at any order.

use crate::space::Held;
use crate::term::Kind;
use crate::{Assembly, Family, Operator, Quadrature, Space, Term};
use sumfact_algebra::{Csr, Grid, Motions};
use sumfact_core::expr::Expr;
use sumfact_core::{Error, ErrorKind, Result, Scalar, ensure};

/// What the levels discretize.
pub(in crate::solver) struct Problem<'p, T: Scalar> {
    /// The space of the operator that is solved for.
    pub finest: &'p Space<T>,
    pub family: Family,
    pub terms: Vec<Term>,
    held: &'p [Held],
    /// Whether some functions have so little energy that the rounding of the others could pass for it.
    pub has_high_contrast: bool,
    /// Whether the operator is known to have no null space.
    pub is_regular: bool,
}

impl<'p, T: Scalar> Problem<'p, T> {
    /// Takes all terms but convection, or returns `None` unless one of them couples derivatives across cells.
    pub fn new(a: &'p Operator<T>, held: &'p [Held]) -> Option<Self> {
        let (form, _) = a.origin.as_ref()?;
        let (finest, family) = (&form.trial, form.trial.family());
        let terms: Vec<_> = form.terms.iter().filter(|term| term.kind != Kind::Convection).cloned().collect();
        let stiff = family != Family::L2 && terms.iter().any(|term| !matches!(term.kind, Kind::Mass | Kind::Robin));
        stiff.then_some(Self { finest, family, terms, held, has_high_contrast: false, is_regular: false })
    }

    /// Returns the problem for the potentials of the kernel of curl or div, on which only the mass term acts.
    pub fn potential(&self) -> Option<Self> {
        let (family, kind) = match self.family {
            Family::Hdiv if self.finest.mesh().dimension() == 3 => (Family::Hcurl, Kind::CurlCurl),
            Family::Hcurl | Family::Hdiv => (Family::H1, Kind::Diffusion),
            _ => return None,
        };
        let masses = self.terms.iter().filter(|term| term.kind == Kind::Mass);
        let terms: Vec<_> = masses.map(|term| Term { kind, ..term.clone() }).collect();
        (!terms.is_empty()).then_some(Self { family, terms, ..*self })
    }

    /// Returns Gᵀ M G for some mass terms, with their own signs, where G is the derivative of the [potentials](Self::potential).
    pub fn on_potentials(&self, space: &Space<T>, masses: &[Term]) -> Result<Operator<T>> {
        let kind = if space.family() == Family::H1 { Kind::Diffusion } else { Kind::CurlCurl };
        let mut builder = Operator::builder(space, masses.iter().map(|term| Term { kind, ..term.clone() }));
        if (self.family, space.family()) == (Family::Hdiv, Family::H1) {
            builder.adjust = Some(|_, k| turn(k));
        }
        builder.build()
    }

    /// Makes the space of an order, with order + 1 Gauss points. The finest order keeps its own rule where that is
    /// no dearer, and all keep it where other points might miss a part of a coefficient.
    pub fn space<S: Scalar, B: Scalar>(&self, order: usize, beside: &Space<B>) -> Result<Space<S>> {
        ensure!(S::PRECISION == T::PRECISION || !self.has_high_contrast, Solver, "the contrast is too high for f32");
        let own = self.finest.quadrature();
        let keep = order == self.finest.order() && own.points() <= order + 1
            || self.terms.iter().any(|term| term.coefficient.may_jump());
        let quadrature = if keep { own } else { Quadrature::Gauss(order + 1) };
        let copies = if self.finest.family() == Family::H1 { self.finest.components() } else { 1 };
        let builder = Space::builder(self.family, order).components(copies).vectors(self.finest.vectors());
        self.agreed(builder.quadrature(quadrature).build_beside(beside))
    }

    pub fn operator<S: Scalar>(&self, space: &Space<S>) -> Result<Operator<S>> {
        let terms =
            self.terms.iter().map(|term| Ok(Term { coefficient: term.coefficient.rounded::<S>()?, ..term.clone() }));
        // Order 1 is assembled next, and small cells would get element matrices, which `f32` rounds too coarsely.
        let assembly = match space.order() {
            1 => Assembly::None,
            _ if space.element().size() <= crate::operator::SMALL_CELL => Assembly::Partial,
            _ => Assembly::Auto,
        };
        let mut builder = Operator::builder(space, terms.collect::<Result<Vec<_>>>()?).assembly(assembly);
        builder.adjust =
            Some(if (self.finest.family(), self.family) == (Family::Hdiv, Family::H1) { rotated } else { definite });
        self.agreed(builder.build())
    }

    /// Returns the finest algebraic level.
    pub fn grid(&self, matrix: Csr, motions: Motions) -> Grid {
        if self.has_high_contrast && self.is_regular && self.finest.family() == Family::H1 {
            Grid::definite(matrix, T::PRECISION, motions)
        } else {
            Grid::new(matrix, T::PRECISION, motions)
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

    /// Says for each unknown of a space whether the Dirichlet condition fixes it.
    pub fn fixed<S: Scalar>(&self, space: &Space<S>) -> Result<Vec<bool>> {
        space.claims(self.held).map(|claims| claims.fixed)
    }
}

/// Takes the symmetric part of a coefficient, and turns it positive where it is negative.
fn definite(kind: Kind, k: &mut [Expr<'_>]) {
    let n = if kind == Kind::Elasticity { 0 } else { k.len().isqrt() };
    let negative = k[0].less(0.0);
    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let (a, b) = (k[i * n + j], k[j * n + i]);
        let mean = if a.same(b) { a } else { (a + b) * 0.5 };
        k[i * n + j] = if i == j { mean.abs() } else { mean * (1.0 - 2.0 * negative) };
        k[j * n + i] = k[i * n + j];
    }
}

/// The same, for a coefficient in the plane that acts on gradients turned by a right angle.
fn rotated(kind: Kind, k: &mut [Expr<'_>]) {
    definite(kind, k);
    turn(k);
}

fn turn(k: &mut [Expr<'_>]) {
    k.copy_from_slice(&[k[3], 0.0 - k[2], 0.0 - k[1], k[0]]);
}
