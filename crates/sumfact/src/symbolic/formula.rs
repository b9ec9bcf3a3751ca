//! A finished formula, and the inputs that it reads.

use super::{Coefficient, FieldData, FunctionShape, Parameter, Value};
use std::sync::Arc;
use sumfact_core::expr::{Expr, Program};
use sumfact_core::{Error, Result, error};

/// A function of the position and some inputs, with any number of outputs.
#[derive(Clone)]
pub(crate) struct Formula {
    /// Takes x, y, z and then the numbers of each input.
    pub program: Program,
    pub inputs: Vec<Input>,
    /// The first mistake in the closure that it was traced from, which is reported where the formula is used.
    pub fault: Option<Error>,
}

/// Something that a formula reads, beside the position.
#[derive(Clone)]
pub(crate) enum Input {
    Parameter(Parameter),
    Field(Arc<FieldData>),
    Coefficient(Coefficient, Reading),
    /// A trial or test function of a weak form, by its place in the form's list.
    Function(Role, usize, FunctionShape),
    /// The outward unit normal of the boundary, with this many entries.
    Normal(usize),
    /// The imaginary unit.
    Imaginary,
}

/// Which argument of a weak form a(u, v) a function is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Trial,
    Test,
}

/// The shape in which a formula takes a coefficient.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// The coefficient's own shape, which must be the same in all regions.
    AsGiven,
    /// So many entries. A scalar zero does for any number.
    Vector(usize),
    /// A square matrix with so many rows, from a scalar, a diagonal or a matrix.
    Matrix(usize),
}

impl Reading {
    /// Counts the entries that are read.
    pub fn len(self, coefficient: &Coefficient) -> usize {
        match self {
            Self::AsGiven => coefficient.shape().iter().product(),
            Self::Vector(n) => n,
            Self::Matrix(n) => n * n,
        }
    }

    /// Brings the `entries` of one piece of a coefficient, which messages call `what`, to the shape that is read.
    pub fn reshape<'g>(
        self,
        whole: &Coefficient,
        value: &Value,
        entries: &[Expr<'g>],
        what: &str,
    ) -> Result<Vec<Expr<'g>>> {
        let (shape, is_zero) = ([value.rows, value.columns], matches!(entries, [only] if only.constant() == Some(0.0)));
        let len = self.len(whole);
        let wanted = match self {
            Self::AsGiven if value.shape() == whole.shape() && entries.len() == len => return Ok(entries.to_vec()),
            Self::AsGiven => "of one shape in all regions".to_owned(),
            Self::Vector(n) if shape == [1, n] || shape == [n, 1] => return Ok(entries.to_vec()),
            Self::Vector(n) if is_zero => return Ok(vec![Expr::default(); n]),
            Self::Matrix(n) if shape == [n, n] => return Ok(entries.to_vec()),
            Self::Matrix(n) if [[1, 1], [1, n], [n, 1]].contains(&shape) => {
                return Ok((0..len)
                    .map(|k| if k / n == k % n { entries[k / n % entries.len()] } else { 0.0.into() })
                    .collect());
            }
            _ if len == 1 => "a scalar".to_owned(),
            Self::Vector(n) => format!("{n} entries separated by commas"),
            Self::Matrix(n) => format!("a scalar, {n} diagonal entries or a {n}×{n} matrix"),
        };
        Err(error!(Argument, "{what} is {}, but here it must be {wanted}", super::describe(value.shape())))
    }
}

impl Input {
    /// Counts the numbers at a point.
    pub fn len(&self) -> usize {
        match self {
            Self::Parameter(_) | Self::Imaginary => 1,
            Self::Field(field) => field.shape().len(),
            Self::Coefficient(coefficient, reading) => reading.len(coefficient),
            Self::Function(.., shape) => shape.len(),
            Self::Normal(len) => *len,
        }
    }

    /// Says whether two inputs always have the same numbers.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Parameter(a), Self::Parameter(b)) => a.is(b),
            (Self::Field(a), Self::Field(b)) => Arc::ptr_eq(a, b),
            (Self::Coefficient(a, first), Self::Coefficient(b, second)) => a.is(b) && first == second,
            (Self::Function(a, i, first), Self::Function(b, j, second)) => (a, i, first) == (b, j, second),
            (Self::Normal(a), Self::Normal(b)) => a == b,
            (Self::Imaginary, Self::Imaginary) => true,
            _ => false,
        }
    }

    /// Names the input in a message about a shape, if it is a function.
    pub(super) fn name(&self) -> Option<String> {
        match self {
            Self::Field(field) => Some(field.to_string()),
            Self::Function(Role::Trial, ..) => Some("the unknown".to_owned()),
            _ => None,
        }
    }
}

impl Formula {
    /// Says whether the unknowns on a face are enough to evaluate the formula there: it reads no normal, and of
    /// functions only the values of those that [have a trace](FunctionShape::has_trace).
    pub fn reads_only_traces(&self) -> bool {
        let mut end = 3;
        self.inputs.iter().all(|input| {
            end += input.len();
            let is_trace = |shape: FunctionShape| {
                let mut derivatives = end - shape.len() + shape.components..end;
                shape.has_trace() && !derivatives.any(|number| self.program.reads(number))
            };
            match input {
                Input::Parameter(_) | Input::Imaginary => true,
                Input::Field(field) => is_trace(field.shape()),
                Input::Coefficient(inner, _) => inner.formulas().all(Self::reads_only_traces),
                Input::Function(.., shape) => is_trace(*shape),
                Input::Normal(_) => false,
            }
        })
    }
}
