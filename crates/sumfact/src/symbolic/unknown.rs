//! Coefficients that read the unknown, such as a conductivity k(u) or a stress.
//!
//! A formula takes any other coefficient as an opaque input. These must be differentiated with it, so they are written
//! out where they are read.

use super::Field;
use super::{Coefficient, Evaluation, Formula, FunctionShape, Input, Point, Reading, Role, Sample, Tensor, Value};
use crate::Space;
use sumfact_core::expr::Expr;
use sumfact_core::{Result, Scalar, bail, error};

impl Coefficient {
    /// Traces a formula in the unknown of `space`. It is a result for [`Space::probe`] and its like, or the coefficient
    /// of a term for [`Nonlinear`](crate::Nonlinear).
    ///
    /// ```
    /// use sumfact::{Coefficient, Device, Mesh, Space};
    ///
    /// let space = Space::<f64>::h1(&Device::from_env()?, &Mesh::unit_box([2, 2])?, 2)?;
    /// let outflow = Coefficient::of_unknown(&space, |p, u| p.vector([u.gradient().dot(p.normal(&space))]));
    /// let u = space.interpolate(Coefficient::scalar(|p| p.x * p.x))?;
    /// assert!((space.integral(&u, outflow, Some("xmax"))?[0] - 2.0).abs() < 1e-12);
    /// # Ok::<(), sumfact::Error>(())
    /// ```
    pub fn of_unknown<T: Scalar>(
        space: &Space<T>,
        formula: impl for<'g> FnOnce(Point<'g>, Sample<'g>) -> Tensor<'g>,
    ) -> Self {
        let shape = FunctionShape::of(space);
        Self::tensor(|p| formula(p, p.unknown(0, shape)))
    }

    /// Makes the value of the unknown of `space`.
    pub fn unknown<T: Scalar>(space: &Space<T>) -> Self {
        Self::of_unknown(space, |_, u| u.vector())
    }

    /// Makes the flux −K ∇u of [`Term::diffusion`](crate::Term::diffusion), with a row for each of several components.
    pub fn flux<T: Scalar>(space: &Space<T>, k: impl Into<Self>) -> Self {
        let (n, k) = (space.mesh().space_dimension(), k.into().by_region());
        Self::of_unknown(space, |p, u| {
            let k = p.matrix(p.read(Input::Coefficient(k, Reading::Matrix(n))).chunks(n).map(<[_]>::to_vec));
            if space.components() == 1 { -(k * u.gradient()) } else { -(u.gradient() * k.transpose()) }
        })
    }

    /// Says whether the coefficient reads the unknown.
    pub fn reads_unknown(&self) -> bool {
        self.formulas().any(Formula::reads_unknown)
    }

    /// Says whether it reads the normal of the boundary.
    pub(crate) fn reads_normal(&self) -> bool {
        self.formulas().flat_map(|formula| &formula.inputs).any(|input| match input {
            Input::Coefficient(inner, _) => inner.reads_normal(),
            _ => matches!(input, Input::Normal(_)),
        })
    }

    /// Counts the changes of the parameters and fields that it reads, if there are any.
    pub(crate) fn changes(&self) -> Option<u64> {
        let changes = |input: &Input| match input {
            Input::Parameter(parameter) => Some(parameter.changes()),
            Input::Field(field) => Some(field.changes()),
            Input::Coefficient(inner, _) => inner.changes(),
            _ => None,
        };
        self.formulas().flat_map(|formula| &formula.inputs).filter_map(changes).reduce(u64::wrapping_add)
    }

    /// Returns the coefficient that reads a field in place of the unknown, if that is of the same kind.
    pub(crate) fn at_state<T: Scalar>(&self, state: &Field<T>) -> Self {
        let (shapes, parts) = (FunctionShape::of_fields(&state.space), state.parts());
        self.with_values(|_, value| {
            let Some(mut formula) = value.in_unknown().cloned() else { return value.clone() };
            formula.fault = formula.fault.take().or(formula.ensure_unknowns(&shapes).err());
            for input in &mut formula.inputs {
                if let Input::Function(Role::Trial, k, shape) = *input
                    && shapes.get(k) == Some(&shape)
                {
                    *input = Input::Field(parts[k].clone());
                }
            }
            Value { evaluation: Evaluation::Formula(formula.into()), ..value.clone() }
        })
    }

    /// Returns the function on the same groups with other values, which `value` makes from each piece's number and value.
    pub(super) fn with_values(&self, value: impl Fn(usize, &Value) -> Value) -> Self {
        let mut other = self.clone();
        other.pieces.iter_mut().enumerate().for_each(|(k, piece)| piece.1 = value(k, &piece.1));
        other
    }
}

impl Formula {
    /// Says whether the formula reads a trial function.
    pub fn reads_unknown(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input, Input::Function(Role::Trial, ..)))
    }

    /// Reports a mistake in the closure, or a z where the mesh stands for a body of revolution. That z would be zero.
    pub fn ensure_sound_on(&self, mesh: &sumfact_mesh::Mesh, what: &str) -> Result<()> {
        self.fault.clone().map_or(Ok(()), |fault| Err(fault.context(what)))?;
        if mesh.outer_radius().is_some() && self.program.reads(2) {
            bail!(Argument, "{what} reads z, but in an axisymmetric model x is the radius and y the axis; use those");
        }
        Ok(())
    }

    /// Checks that the trial functions that the formula reads are these.
    pub fn ensure_unknowns(&self, trial: &[FunctionShape]) -> Result<()> {
        for input in &self.inputs {
            let Input::Function(Role::Trial, k, shape) = input else { continue };
            match trial.get(*k) {
                Some(own) if own == shape => {}
                Some(own) => bail!(Argument, "the unknown in it is {shape}, not {own}; make it with this space"),
                None => bail!(Argument, "it reads the unknown `u`, which is not known here; leave that out"),
            }
        }
        Ok(())
    }
}

impl Value {
    fn in_unknown(&self) -> Option<&Formula> {
        if let Evaluation::Formula(formula) = &self.evaluation {
            formula.reads_unknown().then_some(formula)
        } else {
            None
        }
    }

    pub(super) fn filled([rows, columns]: [usize; 2], entry: f64) -> Self {
        let formula = Formula::of(|_| vec![entry.into(); rows * columns]);
        Self { rows, columns, evaluation: Evaluation::Formula(formula.into()), free: Vec::new() }
    }
}

impl<'g> Point<'g> {
    /// Reads the outward unit normal of the mesh of `space`, which exists only on a boundary.
    pub fn normal<T: Scalar>(self, space: &Space<T>) -> Tensor<'g> {
        self.vector(self.read(Input::Normal(space.mesh().space_dimension())))
    }

    /// Reads a coefficient, and writes it out if it is one formula, so that its constants fold.
    pub(super) fn inline(self, coefficient: &Coefficient) -> Tensor<'g> {
        match coefficient.formulas().next().filter(|_| coefficient.is_uniform()) {
            Some(formula) => Tensor::new(self.trace, coefficient.shape(), self.call(formula)),
            None => self.tensor(coefficient),
        }
    }

    /// Writes out a coefficient that reads the unknown. Each such piece is selected where it holds.
    pub(super) fn expand(self, whole: &Coefficient, reading: Reading) -> Vec<Expr<'g>> {
        let written = |value: &Value, formula: &Formula| {
            if !value.free.is_empty() {
                self.trace.fail(error!(Argument, "only Dirichlet data may have a `free` entry; give a number"));
            }
            reading.reshape(whole, value, &self.call(formula), "it").unwrap_or_else(|error| {
                self.trace.fail(error);
                vec![Expr::default(); reading.len(whole)]
            })
        };
        let pieces =
            whole.pieces.iter().enumerate().filter_map(|(k, (_, value))| Some((k, value, value.in_unknown()?)));
        let others = whole
            .with_values(|_, it| it.in_unknown().map_or(it.clone(), |_| Value::filled([it.rows, it.columns], 0.0)));
        let mut entries = if whole.is_uniform() { Vec::new() } else { self.read(Input::Coefficient(others, reading)) };
        for (piece, value, formula) in pieces {
            if whole.is_uniform() {
                return written(value, formula);
            }
            let indicator = whole.with_values(|k, _| Value::filled([1, 1], f64::from(k == piece)));
            let scalar = if reading == Reading::AsGiven { reading } else { Reading::Vector(1) };
            let inside = self.read(Input::Coefficient(indicator, scalar))[0];
            entries.iter_mut().zip(written(value, formula)).for_each(|(sum, entry)| *sum = inside.select(entry, *sum));
        }
        entries
    }
}
