//! Operators on mixed and complex spaces: a sum of blocks, each an operator between the views of two fields.

use super::{Assembly, BilinearForm, Operator};
use crate::Space;
use crate::weak_form::WeakForm;
use std::sync::Arc;
use sumfact_core::{Result, Scalar};

/// A bilinear form in several fields, with its blocks that are not zero.
pub(crate) struct BlockForm<T: Scalar> {
    pub space: Space<T>,
    pub weak: WeakForm,
    /// Each block after its row and column. It takes and gives vectors of all fields.
    pub blocks: Vec<([usize; 2], Operator<T>)>,
}

impl<T: Scalar> BlockForm<T> {
    /// Returns the block in a row and a column, unless it is zero.
    pub fn block(&self, at: [usize; 2]) -> Option<&Operator<T>> {
        self.blocks.iter().find(|block| block.0 == at).map(|block| &block.1)
    }

    /// Returns the form of each block, after its row and column.
    pub fn forms(&self) -> impl Iterator<Item = ([usize; 2], &BilinearForm<T>)> {
        self.blocks.iter().filter_map(|(at, operator)| Some((*at, operator.bilinear.as_ref()?)))
    }
}

impl<T: Scalar> Operator<T> {
    /// Sets up a bilinear form in the fields of `space`.
    pub(super) fn of_blocks(weak: WeakForm, space: &Space<T>, assembly: Assembly, fallback: bool) -> Result<Self> {
        weak.ensure_sound()?;
        let (views, mut blocks) = (space.views(), Vec::new());
        for at @ [row, column] in (0..views.len()).flat_map(|row| (0..views.len()).map(move |column| [row, column])) {
            let block = weak.block(at);
            // Some kernel must write the zeros.
            if !block.integrals.is_empty() || blocks.is_empty() && at == [views.len() - 1; 2] {
                blocks.push((
                    at,
                    BilinearForm::new(block, [&views[column], &views[row]])?.into_operator(assembly, fallback)?,
                ));
            }
        }
        let parts = blocks.iter().flat_map(|(_, block)| block.parts.iter().chain(&block.late)).cloned().collect();
        let sum = Self::of_parts(space.device(), blocks[0].1.ends.clone(), parts, blocks[0].1.choice);
        Ok(Self { blocks: Some(Arc::new(BlockForm { space: space.clone(), weak, blocks })), ..sum })
    }

    /// Returns the trial space and the weak form, in one field or in several, unless this is another kind of map.
    pub(crate) fn weak_form(&self) -> Option<(&Space<T>, &WeakForm)> {
        let single = self.bilinear.as_ref().map(|form| (&form.trial, &form.weak));
        single.or_else(|| self.blocks.as_ref().map(|form| (&form.space, &form.weak)))
    }

    /// Returns the forms that add up to the operator, each after the fields of its rows and its columns.
    pub(super) fn forms(&self) -> impl Iterator<Item = ([usize; 2], &BilinearForm<T>)> {
        self.bilinear.iter().map(|form| ([0, 0], form)).chain(self.blocks.iter().flat_map(|form| form.forms()))
    }
}
