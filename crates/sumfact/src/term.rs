//! The terms of a bilinear form, each as its formula.

use crate::coefficient::Spread;
use crate::custom::Physics;
use crate::pass::{Jet, Pass};
use crate::{Coefficient, Family};
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, dot};
use sumfact_core::{Result, ensure};

/// One integral in a bilinear form a(u, v). The terms of an [`Operator`](crate::Operator) add up.
///
/// K is a scalar, a diagonal or a full matrix in physical coordinates. It never couples the components of an `h1` or
/// `l2` field, each of which gets the same term.
#[derive(Clone, Debug)]
pub struct Term {
    pub(crate) kind: Kind,
    pub(crate) coefficient: Coefficient,
    pub(crate) written: Written,
}

/// How a term is given.
#[derive(Clone, Debug)]
pub(crate) enum Written {
    /// By its kind and coefficient.
    Named,
    /// By the coefficient of a [`Kind::Custom`]. Its kind only tells a solver which term it resembles.
    Matrix,
    /// By a formula alone, until it is [lowered](Term::lowered) to the other two.
    Flux(Arc<Physics>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Mass,
    Diffusion,
    Convection,
    CurlCurl,
    DivDiv,
    Elasticity,
    Robin,
    /// Any matrix from the value and derivative of u to those of v.
    Custom,
}

impl Term {
    fn named(kind: Kind, coefficient: Coefficient) -> Self {
        Self { kind, coefficient, written: Written::Named }
    }

    /// ∫ c u v for `h1` and `l2`, or ∫ (K u)·v for `hcurl` and `hdiv` in any pairing.
    pub fn mass(c: impl Into<Coefficient>) -> Self {
        Self::named(Kind::Mass, c.into())
    }

    /// ∫ (K ∇u)·∇v, for `h1`, or cell by cell for `l2`.
    pub fn diffusion(k: impl Into<Coefficient>) -> Self {
        Self::named(Kind::Diffusion, k.into())
    }

    /// ∫ (b·∇u) v, for `h1`, or cell by cell for `l2`.
    pub fn convection(b: impl Into<Coefficient>) -> Self {
        Self::named(Kind::Convection, b.into())
    }

    /// ∫ (K curl u)·curl v, for `hcurl`. In 2D the curl and K are scalars.
    pub fn curl_curl(k: impl Into<Coefficient>) -> Self {
        Self::named(Kind::CurlCurl, k.into())
    }

    /// ∫ c div u div v, for `hdiv`.
    pub fn div_div(c: impl Into<Coefficient>) -> Self {
        Self::named(Kind::DivDiv, c.into())
    }

    /// ∫ λ div u div v + 2μ ε(u):ε(v), for `h1` with a component for each dimension. `lame` is the vector (λ, μ).
    pub fn elasticity(lame: impl Into<Coefficient>) -> Self {
        Self::named(Kind::Elasticity, lame.into())
    }

    /// ∫ c u v over boundary faces, for `h1`. A piecewise c is by boundary; a plain one covers the whole boundary.
    pub fn robin(c: impl Into<Coefficient>) -> Self {
        Self::named(Kind::Robin, c.into())
    }
}

fn is_scalar(element: Element) -> bool {
    matches!(element.family, Family::H1 | Family::L2)
}

impl Kind {
    /// Names the term's coefficient in messages.
    pub fn what(self) -> &'static str {
        match self {
            Self::Mass => "the mass coefficient",
            Self::Diffusion => "the diffusion coefficient",
            Self::Convection => "the convection velocity",
            Self::CurlCurl => "the curl-curl coefficient",
            Self::DivDiv => "the div-div coefficient",
            Self::Elasticity => "the elasticity coefficient (lambda, mu)",
            Self::Robin => "the Robin coefficient",
            Self::Custom => "a custom term",
        }
    }

    /// Checks that the term exists between these elements.
    pub fn admit(self, trial: Element, test: Element, space_dimension: usize) -> Result<()> {
        let both = |family| trial.family == family && test.family == family;
        let (scalars, d) = (is_scalar(trial) && is_scalar(test), trial.dimension);
        let (fits, needs) = match self {
            Self::Mass => {
                (is_scalar(trial) == is_scalar(test), "mass needs two of h1 and l2, or two of hcurl and hdiv")
            }
            Self::Diffusion => (scalars, "diffusion needs h1 or l2"),
            Self::Convection => (scalars, "convection needs h1 or l2"),
            Self::CurlCurl => (both(Family::Hcurl), "curl-curl needs hcurl"),
            Self::DivDiv => (both(Family::Hdiv), "div-div needs hdiv"),
            Self::Robin => (both(Family::H1), "a Robin term needs h1"),
            Self::Custom => (false, "a general matrix needs a custom term"),
            Self::Elasticity => (
                both(Family::H1) && trial.components == d && space_dimension == d,
                "elasticity needs h1 with a component for each dimension, and no curve or surface",
            ),
        };
        let [u, v] =
            [trial, test].map(|element| format!("{} with {} component(s)", element.family, element.components));
        let given = if u == v { u } else { format!("{u} and {v}") };
        ensure!(fits, Argument, "{needs}, not {given}; change the space or drop the term");
        ensure!(trial.components == test.components, Argument, "trial and test need equal components, not {given}");
        Ok(())
    }

    /// Returns the entries of the coefficient, in the shape that [`Self::density`] takes.
    pub fn entries<'g>(self, pass: &mut Pass<'g>, coefficient: &Spread, trial: Element) -> Result<Vec<Expr<'g>>> {
        let n = pass.domain.space_dimension;
        match self {
            Self::Mass if !is_scalar(trial) => coefficient.matrix(pass, n),
            Self::Diffusion => coefficient.matrix(pass, n),
            Self::CurlCurl if n == 3 => coefficient.matrix(pass, n),
            Self::Convection => coefficient.vector(pass, n),
            Self::Elasticity => coefficient.vector(pass, 2),
            Self::Custom => coefficient.tensor(pass),
            Self::Mass | Self::CurlCurl | Self::DivDiv | Self::Robin => coefficient.vector(pass, 1),
        }
    }

    /// Says whether the term is the same with u and v exchanged.
    pub fn is_symmetric(self, k: &[Expr<'_>]) -> bool {
        let n = k.len().isqrt();
        match self {
            Self::Convection => k.iter().all(|b| b.constant() == Some(0.0)),
            _ => (0..n * n).all(|i| k[i].same(k[i % n * n + i / n])),
        }
    }

    /// Returns the integrand for the coefficient's entries `k`.
    pub fn density<'g>(self, pass: &Pass<'g>, k: &[Expr<'g>], trial: &Jet<'g>, test: &Jet<'g>) -> Expr<'g> {
        let geometry = &pass.geometry;
        let [u, v] = [trial, test].map(|field| field.physical_value(geometry));
        let [du, dv] = [trial, test].map(|field| field.physical_derivative(geometry));
        let (n, is_dual) =
            (geometry.space_dimension, !is_scalar(trial.element) && trial.element.family != test.element.family);
        match self {
            // The two Piola maps cancel.
            Self::Mass if is_dual && as_scalar(k).is_some() => {
                k[0] * geometry.inverse_measure * dot(&trial.value, &test.value)
            }
            Self::Mass | Self::Robin => weighted(k, &u, &v),
            Self::Diffusion | Self::CurlCurl | Self::DivDiv => weighted(k, &du, &dv),
            Self::Convection => du.chunks(n).zip(v).map(|(gradient, v)| dot(k, gradient) * v).sum(),
            Self::Custom => {
                let (u, v) = ([u, du].concat(), [v, dv].concat());
                k.chunks(u.len()).zip(v).map(|(row, v)| dot(row, &u) * v).sum()
            }
            Self::Elasticity => {
                let trace = |gradient: &[Expr<'g>]| gradient.iter().step_by(n + 1).copied().sum::<Expr<'g>>();
                let strain: Vec<_> = (0..n * n).map(|i| du[i] + du[i % n * n + i / n]).collect();
                k[0] * trace(&du) * trace(&dv) + weighted(&k[1..], &strain, &dv)
            }
        }
    }
}

/// Returns Σ (K u)·v over consecutive pieces of `u` and `v` that are as long as the square matrix K is wide.
fn weighted<'g>(k: &[Expr<'g>], u: &[Expr<'g>], v: &[Expr<'g>]) -> Expr<'g> {
    let n = k.len().isqrt();
    u.chunks(n).zip(v.chunks(n)).flat_map(|(u, v)| k.chunks(n).zip(v).map(move |(row, &v)| dot(row, u) * v)).sum()
}

/// Returns c if the square matrix is c times the identity.
pub(crate) fn as_scalar<'g>(k: &[Expr<'g>]) -> Option<Expr<'g>> {
    let expected = |i: usize| if i.is_multiple_of(k.len().isqrt() + 1) { k[0] } else { 0.0.into() };
    (0..k.len()).all(|i| k[i].same(expected(i))).then_some(k[0])
}
