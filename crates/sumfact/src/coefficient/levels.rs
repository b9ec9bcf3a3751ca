//! Carries a coefficient over to the levels of multigrid.

use super::{Coefficient, Rule};
use crate::custom::Input;
use crate::{Family, Parameter, Vector};
use std::sync::Arc;
use sumfact_core::expr::{Node, Op};
use sumfact_core::{Result, Scalar};

impl Coefficient {
    /// Says whether the coefficient may jump inside a cell, so that other quadrature points may see other values.
    pub(crate) fn may_jump(&self) -> bool {
        let jumps =
            |node: &Node| matches!(node, Node::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::Select | Op::Floor, _));
        let is_rough = |input: &Input| match input {
            Input::Coefficient(inner) => inner.may_jump(),
            // Its nodes may be the quadrature points.
            Input::Field(function) => function.outline().family == Family::L2,
            _ => false,
        };
        self.pieces.iter().any(|(_, value)| match &value.rule {
            Rule::Formula(formula) => formula.program.nodes.iter().any(jumps) || formula.inputs.iter().any(is_rough),
            _ => true,
        })
    }

    /// Returns the coefficient with its numbers in the precision of `T`. Parameters and fields keep their present
    /// values, because a smoother is stable only for the operator that it was set up for.
    pub(crate) fn rounded<T: Scalar>(&self) -> Result<Self> {
        let mut copy = self.clone();
        for (_, value) in &mut copy.pieces {
            match &mut value.rule {
                Rule::Stored(storage, ..) if storage.precision != T::PRECISION => {
                    let mut rounded = Vector::<T>::zeros(&storage.device, storage.len);
                    rounded.set_doubles(&storage.doubles()?)?;
                    *storage = rounded.storage.into();
                }
                Rule::Formula(formula) => {
                    for input in &mut Arc::make_mut(formula).inputs {
                        match input {
                            Input::Parameter(parameter) => *parameter = Parameter::new(parameter.get()),
                            Input::Field(function) => *function = function.frozen::<T>()?.into(),
                            Input::Coefficient(inner) => *inner = inner.rounded::<T>()?,
                            Input::Unknown(_) => {}
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(copy)
    }
}
