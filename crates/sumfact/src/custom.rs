//! Physics that users write themselves.
//!
//! A closure is traced into a formula for the flux. The derivative of the flux with respect to the unknown is a matrix
//! coefficient, so a linear term, or the Jacobian of a nonlinear one, becomes ordinary terms: built-in ones for the
//! blocks of that matrix that have their pattern, and general ones for the rest.

mod analysis;
mod field;
mod nonlinear;
mod outline;
mod tensor;
mod trace;

pub use field::Field;
pub(crate) use field::Function;
pub use nonlinear::Nonlinear;
pub(crate) use outline::Outline;
pub use tensor::Tensor;
pub(crate) use trace::{Formula, Input};
pub use trace::{Point, Sample};

use crate::term::{Kind, Written};
use crate::{Coefficient, Family, Space, Term};
use outline::{Quantity, Shape, describe};
use std::ops::Range;
use std::sync::Arc;
use sumfact_core::expr::{Expr, Graph, Program, dot, gradient, tangents};
use sumfact_core::{Result, Scalar, ensure};

/// What multiplies the test function v and its derivatives, in the shapes that [`Sample`] gives. Fluxes add up.
#[derive(Clone, Debug)]
#[must_use]
pub struct Flux<'g>(Vec<(Quantity, Shape, Vec<Expr<'g>>)>);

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

/// A traced flux. The unknown is the first input of its formula.
pub(crate) struct Physics {
    formula: Formula,
    unknown: Outline,
    /// For each part of the outputs: what it multiplies, its shape, and a description for messages.
    parts: Vec<(Quantity, Shape, String)>,
}

impl std::fmt::Debug for Physics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.parts.fmt(f)
    }
}

impl Term {
    /// An integral over the cells that you write yourself, for an unknown of `space`.
    ///
    /// `physics` runs once, here. It gets the point and the unknown, and returns what multiplies the test function.
    /// If that is linear in the unknown, the term can go into an [`Operator`](crate::Operator); any term can go into a
    /// [`Nonlinear`]. A wrong shape is an error when that is built.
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
        let unknown = Outline::new(space.element(), space.mesh());
        let (formula, parts) = Formula::trace(|p| {
            let Flux(parts) = physics(p, p.sample(Input::Unknown(unknown), unknown));
            let described = parts.iter().map(|(quantity, shape, f)| (*quantity, *shape, p.trace.describe(*shape, f)));
            (parts.iter().flat_map(|part| part.2.clone()).collect(), described.collect())
        });
        Self { written: Written::Flux(Physics { formula, unknown, parts }.into()), ..Self::mass(0.0) }
    }

    /// Returns terms with coefficients that add up to this one, which must be linear.
    pub(crate) fn lowered<T: Scalar>(&self, spaces: [&Space<T>; 2]) -> Result<Vec<Self>> {
        let Written::Flux(physics) = &self.written else { return Ok(vec![self.clone()]) };
        let flux = physics.flux(spaces)?;
        ensure!(
            analysis::is_linear(&flux.program, physics.numbers()),
            Argument,
            "a custom term is not linear in the unknown; move any source into the load, or use `Nonlinear`"
        );
        Ok(physics.derivative(&flux, spaces, None))
    }
}

impl Physics {
    /// Returns the places of the unknown among the inputs of the program.
    fn numbers(&self) -> Range<usize> {
        3..3 + self.unknown.len()
    }

    /// Checks the shapes, and returns the formula for the factor of each number of the test function.
    fn flux<T: Scalar>(&self, spaces: [&Space<T>; 2]) -> Result<Formula> {
        let ([trial, test], unknown) = (spaces.map(|space| Outline::new(space.element(), space.mesh())), self.unknown);
        self.formula.fault.clone().map_or(Ok(()), |fault| Err(fault.context("a custom term")))?;
        ensure!(trial == unknown, Argument, "a custom term's unknown is {unknown}, not {trial}; give it this space");
        let graph = Graph::default();
        let (inputs, v) = (graph.variables(self.formula.program.inputs), graph.variables(test.len()));
        let (mut outputs, mut density) = (self.formula.program.call(&inputs), Expr::default());
        for (quantity, shape, given) in &self.parts {
            let (wanted, tested) = test.pick(*quantity, &v).map_err(|error| error.context("the test function"))?;
            ensure!(
                wanted == *shape,
                Argument,
                "a custom term multiplies the test function's {quantity} by {given}, but for {test} that must be {}; \
                 match them",
                describe(wanted)
            );
            density += dot(&outputs.drain(..tested.len()).collect::<Vec<_>>(), &tested);
        }
        Ok(Formula { program: Program::new(&inputs, &gradient(density, &v)), ..self.formula.clone() })
    }

    /// Returns the terms of the derivative of `flux` at a `state`, which a linear flux does not need.
    fn derivative<T: Scalar>(
        &self,
        flux: &Formula,
        spaces: [&Space<T>; 2],
        state: Option<&Arc<Function>>,
    ) -> Vec<Term> {
        let ([trial, test], graph) =
            (spaces.map(|space| Outline::new(space.element(), space.mesh())), Graph::default());
        let (mut numbers, mut inputs) = (graph.variables(flux.program.inputs), flux.inputs.clone());
        let outputs = flux.program.call(&numbers);
        let columns: Vec<_> = numbers[self.numbers()].iter().map(|&number| tangents(&outputs, number)).collect();
        let k: Vec<_> = (0..outputs.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect();
        // Equal functions become one expression, which is how symmetry and the built-in patterns show.
        let prints = analysis::fingerprints(&Program::new(&numbers, &k));
        let mut first = std::collections::HashMap::from([(0, Expr::default())]);
        let k: Vec<_> = prints.into_iter().zip(k).map(|(print, entry)| *first.entry(print).or_insert(entry)).collect();
        match state {
            Some(state) => inputs[0] = Input::Field(state.clone()),
            None => drop((inputs.remove(0), numbers.drain(self.numbers()))),
        }
        let term = |kind, written, [rows, columns]: Shape, entries: &[Expr<'_>]| {
            let formula = Formula { program: Program::new(&numbers, entries), inputs: inputs.clone(), fault: None };
            Term { kind, written, coefficient: Coefficient::from_formula(rows, columns, formula) }
        };

        let admits = |kind: Kind| kind.admit(spaces[0].element(), spaces[1].element(), trial.dimension).is_ok();
        let stiffness = match trial.family {
            Family::Hcurl => Kind::CurlCurl,
            Family::Hdiv => Kind::DivDiv,
            _ => Kind::Diffusion,
        };
        let [[u, du], [v, dv]] = [trial, test].map(|side| [0..side.components, side.components..side.len()]);
        let (copies, width) = (if trial.has_copies() { trial.components } else { 1 }, trial.len());
        let blocks =
            [(Kind::Mass, &v, &u), (stiffness, &dv, &du), (Kind::Convection, &v, &du), (Kind::Custom, &dv, &u)];
        let terms = blocks.into_iter().filter_map(|(kind, rows, columns)| {
            let inside = |at: usize| rows.contains(&(at / width)) && columns.contains(&(at % width));
            let alone: Vec<_> = (0..k.len()).map(|at| if inside(at) { k[at] } else { Expr::default() }).collect();
            let block: Vec<_> = (0..k.len()).filter(|&at| inside(at)).map(|at| k[at]).collect();
            block.iter().find(|entry| entry.constant() != Some(0.0))?;
            let shape = [rows.len() / copies, columns.len() / copies];
            if let Some(each) = admits(kind).then(|| repeated(&block, shape, copies)).flatten() {
                return Some(term(kind, Written::Named, shape, &each));
            }
            // A solver treats a general term as it does the built-in one that is most like it.
            let like = match kind {
                Kind::Diffusion if admits(Kind::Elasticity) => Kind::Elasticity,
                Kind::Custom => Kind::Convection,
                _ => kind,
            };
            Some(term(like, Written::Matrix, [1, k.len()], &alone))
        });
        let terms: Vec<_> = terms.collect();
        if terms.is_empty() { vec![term(Kind::Convection, Written::Matrix, [1, k.len()], &k)] } else { terms }
    }
}

/// Returns the block of a matrix that has `copies` of it along the diagonal, and zeros elsewhere.
fn repeated<'g>(matrix: &[Expr<'g>], [rows, columns]: Shape, copies: usize) -> Option<Vec<Expr<'g>>> {
    let width = columns * copies;
    let block: Vec<_> = (0..rows * columns).map(|at| matrix[at / columns * width + at % columns]).collect();
    let expected = |i, j| if i / rows == j / columns { block[i % rows * columns + j % columns] } else { 0.0.into() };
    (0..matrix.len()).all(|at| matrix[at].same(expected(at / width, at % width))).then_some(block)
}
