//! A bilinear form as a sum of element matrices, which is how a factorization takes it.

use super::BilinearForm;
use crate::space::{Domain, Fixed};
use crate::{Space, Vector};
use std::sync::Arc;
use sumfact_algebra::Link;
use sumfact_core::{Result, Scalar};

/// Which unknowns the element matrices of a square form add to, on this rank.
pub(crate) struct Pattern<T: Scalar> {
    pub space: Space<T>,
    /// The cells or faces of each group of integrals, and the rows of each one's matrix.
    groups: Vec<(Arc<Domain>, usize)>,
    fixed: Fixed,
}

impl<T: Scalar> Pattern<T> {
    /// Returns the number of elements in each group, and the rows of each one's matrix.
    pub fn shapes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.groups.iter().map(|(domain, rows)| (domain.cells, *rows))
    }

    /// Returns the number of each element's links, and all links. They hold the signs and the periodic constraints, and
    /// leave the fixed unknowns out. `number` gives the number by which a link names an unknown.
    pub fn links(&self, number: impl Fn(usize) -> u32) -> (Vec<usize>, Vec<Link>) {
        let (mut is_fixed, mut counts, mut links) = (vec![false; self.space.dofs()], Vec::new(), Vec::new());
        self.fixed.dofs.iter().for_each(|&dof| is_fixed[dof as usize] = true);
        let map = &self.space.constraints;
        for (domain, rows) in &self.groups {
            for element in domain.restriction(map).1.entries.chunks(*rows) {
                let before = links.len();
                for (&entry, row) in element.iter().zip(0..) {
                    let free = map.numbering.combination(entry).filter(|&(dof, _)| !is_fixed[dof]);
                    links.extend(free.map(|(dof, weight)| Link { row, unknown: number(dof), weight }));
                }
                counts.push(links.len() - before);
            }
        }
        (counts, links)
    }
}

impl<T: Scalar> BilinearForm<T> {
    /// Returns the pattern of a square form without the `fixed` unknowns.
    pub fn pattern(&self, fixed: &Fixed) -> Pattern<T> {
        let groups = self.groups.iter().map(|group| (group.domain.clone(), group.functions[0].0.size())).collect();
        Pattern { space: self.trial.clone(), groups, fixed: fixed.clone() }
    }

    /// Returns the element matrices of each group of integrals.
    pub fn element_matrices(&self) -> Result<Vec<Vector<T>>> {
        self.groups.iter().map(|group| group.new_matrices()).collect()
    }
}
