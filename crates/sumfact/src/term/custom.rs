//! Terms that users write themselves, as what multiplies the test function.

use super::Term;
use crate::mesh::Groups;
use crate::symbolic::{Formula, FunctionShape, Input, Quantity, Role, describe};
use crate::weak_form::Measure;
use crate::{Point, Sample, Space, Tensor};
use sumfact_core::expr::{Expr, dot};
use sumfact_core::{Scalar, ensure};

/// What multiplies the test function v and its derivatives, in the shapes that [`Sample`] gives. Fluxes add up.
#[derive(Clone, Debug)]
#[must_use]
pub struct Flux<'g>(Vec<(Quantity, [usize; 2], Vec<Expr<'g>>)>);

impl<'g> Flux<'g> {
    /// ∫ f v, for a v with one component.
    pub fn value(f: impl Into<Expr<'g>>) -> Self {
        Self(vec![(Quantity::Value, [1, 1], vec![f.into()])])
    }

    /// ∫ f·v.
    pub fn vector(f: Tensor<'g>) -> Self {
        Self(vec![(Quantity::Value, f.shape, f.entries())])
    }

    /// ∫ f·∇v, or ∫ F:∇v for a v with several components.
    pub fn gradient(f: Tensor<'g>) -> Self {
        Self(vec![(Quantity::Gradient, f.shape, f.entries())])
    }

    /// ∫ f·curl v.
    pub fn curl(f: Tensor<'g>) -> Self {
        Self(vec![(Quantity::Curl, f.shape, f.entries())])
    }

    /// ∫ f div v.
    pub fn divergence(f: impl Into<Expr<'g>>) -> Self {
        Self(vec![(Quantity::Divergence, [1, 1], vec![f.into()])])
    }
}

impl std::ops::Add for Flux<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0, other.0].concat())
    }
}

impl Term {
    /// An integral over the cells that you write yourself, for an unknown of `space`.
    ///
    /// `physics` runs once, here. It gets the point and the unknown, and returns what multiplies the test function.
    /// If that is linear in the unknown, the term can go into an [`Operator`](crate::Operator); any term can go into a
    /// [`Nonlinear`](crate::Nonlinear). A wrong shape is an error when that is built.
    ///
    /// ```
    /// use sumfact::{Coefficient, Device, Flux, Mesh, Operator, Space, Term};
    ///
    /// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([3, 3])?, 2)?;
    /// let term = Term::custom(&space, |p, u| Flux::gradient((1.0 + p.y) * u.gradient()) + Flux::value(3.0 * u.value()));
    /// let x = space.interpolate(Coefficient::scalar(|p| p.x))?;
    /// assert!((Operator::new(&space, [term])?.form(&x, &x)? - 2.5).abs() < 1e-12); // ∫ 1 + y + 3x²
    /// # Ok::<(), sumfact::Error>(())
    /// ```
    pub fn custom<T: Scalar>(
        space: &Space<T>,
        physics: impl for<'g> FnOnce(Point<'g>, Sample<'g>) -> Flux<'g>,
    ) -> Self {
        Self::traced(FunctionShape::of(space), Measure::Cells(Groups::ALL), physics)
    }

    /// An integral over the boundary that you write yourself, like a [custom](Self::custom) one over the cells.
    ///
    /// `physics` also gets the outward unit normal. The integral is over all outer faces, unless [`on`](Self::on) names
    /// boundaries. Derivatives are those of the cell behind the face.
    ///
    /// ```
    /// use sumfact::{Coefficient, Device, Flux, Mesh, Operator, Space, Term};
    ///
    /// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([3, 3])?, 2)?;
    /// let outflow = Term::custom_boundary(&space, |_, u, n| Flux::value(u.gradient().dot(n))).on("xmax");
    /// let u = space.interpolate(Coefficient::scalar(|p| p.x * p.x))?;
    /// assert!((Operator::new(&space, [outflow])?.form(&u, &u)? - 2.0).abs() < 1e-12); // ∫ (∂u/∂n) u at x = 1
    /// # Ok::<(), sumfact::Error>(())
    /// ```
    pub fn custom_boundary<T: Scalar>(
        space: &Space<T>,
        physics: impl for<'g> FnOnce(Point<'g>, Sample<'g>, Tensor<'g>) -> Flux<'g>,
    ) -> Self {
        let unknown = FunctionShape::of(space);
        Self::traced(unknown, Measure::Boundary(Groups::ALL), |p, u| {
            physics(p, u, p.vector(p.read(Input::Normal(unknown.dimension))))
        })
    }

    fn traced(
        unknown: FunctionShape,
        measure: Measure,
        physics: impl for<'g> FnOnce(Point<'g>, Sample<'g>) -> Flux<'g>,
    ) -> Self {
        const NAME: &str = "a custom term";
        // For each part of the flux: what it multiplies, its shape, and a description for messages.
        let (flux, parts) = Formula::trace(|p| {
            let Flux(parts) = physics(p, p.sample(Input::Function(Role::Trial, 0, unknown), unknown));
            let described = parts.iter().map(|(quantity, shape, f)| (*quantity, *shape, p.describe(*shape, f)));
            (parts.iter().flat_map(|part| part.2.clone()).collect(), described.collect::<Vec<_>>())
        });
        Self::new(measure.is_boundary(), move |form| {
            let (trial, test) = (form.trial[0], form.test[0]);
            flux.fault.clone().map_or(Ok(()), |fault| Err(fault.context(NAME)))?;
            ensure!(trial == unknown, Argument, "{NAME}'s unknown is {unknown}, not {trial}; give it this space");
            for (quantity, shape, given) in &parts {
                let zeros = vec![Expr::default(); test.len()];
                let (wanted, _) =
                    test.pick(*quantity, &zeros, zeros[0]).map_err(|error| error.context("the test function"))?;
                ensure!(
                    wanted == *shape,
                    Argument,
                    "{NAME} multiplies the test function's {quantity} by {given}, but for {test} that must be {}; match them",
                    describe(wanted)
                );
            }
            Ok(form.integral(NAME, measure.clone(), |p, _, v| {
                let tested = parts.iter().flat_map(|part| test.pick(part.0, v, p.x)).flat_map(|picked| picked.1);
                dot(&p.call(&flux), &tested.collect::<Vec<_>>())
            }))
        })
    }
}
