//! Carries a coefficient over to the levels of multigrid.

use super::{Coefficient, Rule};
use crate::Vector;
use sumfact_core::expr::{Node, Op, Program};
use sumfact_core::{Result, Scalar};

impl Coefficient {
    /// Says whether the coefficient may jump inside a cell, so that other quadrature points may see other values.
    pub(crate) fn may_jump(&self) -> bool {
        let jumps =
            |node: &Node| matches!(node, Node::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::Select | Op::Floor, _));
        let is_continuous = |formula: &Program| !formula.nodes.iter().any(jumps);
        !self.pieces.iter().all(|(_, value)| matches!(&value.rule, Rule::Formula(formula) if is_continuous(formula)))
    }

    /// Returns the coefficient with the numbers that were given point by point, if any, in the precision of `T`.
    pub(crate) fn rounded<T: Scalar>(&self) -> Result<Self> {
        let mut copy = self.clone();
        for (_, value) in &mut copy.pieces {
            if let Rule::Stored(storage) = &mut value.rule
                && storage.precision != T::PRECISION
            {
                let mut rounded = Vector::<T>::zeros(&storage.device, storage.len);
                rounded.set_doubles(&storage.doubles()?)?;
                *storage = rounded.storage.into();
            }
        }
        Ok(copy)
    }
}
