//! The buffers of a form, as a formula sees them.

use sumfact_core::Matrix;
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, gradient};
use sumfact_core::form::{Basis, Extents, Layout, Operand};

/// The sweeps that lead from a block to the points, as (axis, matrix).
pub(super) type Steps = Vec<(usize, Matrix)>;

/// A buffer that a kernel reads or writes, with an expression for each of its slots. A slot is one number at each point,
/// such as a derivative of one component, which some sweeps make from a block of the buffer.
#[derive(Clone)]
pub(crate) struct Port<'g> {
    pub layout: Layout,
    pub blocks: Vec<Extents>,
    slots: Vec<(Expr<'g>, usize, Steps)>,
}

impl<'g> Port<'g> {
    pub fn new(layout: Layout, blocks: Vec<Extents>) -> Self {
        Self { layout, blocks, slots: Vec::new() }
    }

    /// Makes a port with one block for each expression, and no sweeps.
    pub fn plain(layout: Layout, shape: Extents, exprs: &[Expr<'g>]) -> Self {
        let slots = exprs.iter().enumerate().map(|(block, &expr)| (expr, block, Vec::new())).collect();
        Self { layout, blocks: vec![shape; exprs.len()], slots }
    }

    /// Makes a port with the blocks of an element, and no slots yet.
    pub fn of(layout: Layout, element: Element) -> Self {
        Self::new(layout, (0..element.blocks()).map(|block| element.shape(block)).collect())
    }

    pub fn push(&mut self, expr: Expr<'g>, block: usize, steps: Steps) {
        self.slots.push((expr, block, steps));
    }

    pub fn exprs(&self) -> Vec<Expr<'g>> {
        self.slots.iter().map(|slot| slot.0).collect()
    }

    /// Says whether the slots have a number for each point, rather than one for the cell.
    pub(super) fn is_by_point(&self) -> bool {
        self.blocks.iter().any(|&shape| shape != [1; 3]) || self.slots.iter().any(|slot| !slot.2.is_empty())
    }

    /// Returns the output that tests `integrand`, which is linear in the slots, against every basis function.
    pub fn testing(&self, integrand: Expr<'g>) -> Self {
        let mut output = self.clone();
        output.slots.iter_mut().zip(gradient(integrand, &self.exprs())).for_each(|(slot, factor)| slot.0 = factor);
        output
    }

    /// Returns the operand with the slots that are `wanted`, and their expressions. Slots on one cube add up.
    pub(super) fn operand(&self, mut wanted: impl FnMut(Expr<'g>) -> bool) -> (Operand, Vec<Expr<'g>>) {
        let (mut basis, mut exprs) = (Basis::new(self.blocks.clone()), Vec::new());
        for (expr, block, steps) in self.slots.iter().filter(|slot| wanted(slot.0)) {
            let cube = basis.product(*block, steps);
            if let Some(known) = basis.slots.iter().position(|&slot| slot == cube) {
                exprs[known] += *expr;
            } else {
                basis.slots.push(cube);
                exprs.push(*expr);
            }
        }
        (Operand { layout: self.layout.clone(), basis }, exprs)
    }
}
