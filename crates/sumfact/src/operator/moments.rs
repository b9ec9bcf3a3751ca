//! Mass matrices of order 1 on tensor cells, by their different entries.
//!
//! Along an axis the two basis functions have three products. An entry of the matrix is the *moment* of the coefficient
//! against one of those for each axis, so a hexahedron has 27 different entries among its 64.

use super::KernelPair;
use super::bilinear::Density;
use crate::lower::Port;
use crate::weak_form::Block;
use sumfact_core::expr::Expr;
use sumfact_core::form::{Layout, volume};
use sumfact_core::line::{self, Line};
use sumfact_core::{Matrix, Result};
use sumfact_runtime::Backend;

impl Density<'_> {
    /// Says whether the form is such a mass, on a device that turns the product with a matrix into straight-line code.
    pub(super) fn has_moments(&self) -> bool {
        let (element, builder) = (self.trial.element, &self.builder);
        (element.order, element.components) == (1, 1)
            && self.has_shortcut()
            && !self.hessian.has(Block::Derivatives)
            && !builder.can_change(&[self.value])
            && builder.domain.device.engine().separates_axes()
    }

    /// Stores the moments, and prepares the product with them.
    pub(super) fn moments(mut self) -> Result<KernelPair> {
        let (element, domain) = (self.trial.element, self.builder.domain);
        let products = |rule: &Line| {
            let values = line::values(&element.nodes(0, 0).points(), &rule.points);
            Matrix::from_fn(values.rows(), 3, |point, k| values[(point, k / 2)] * values[(point, k.div_ceil(2))])
        };
        let shape = element.shape(0).map(|nodes| 2 * nodes - 1);
        let (mut output, coefficient) = (Port::new(Layout::Interleaved, vec![shape]), self.d(self.value)[0][0]);
        output.push(
            coefficient * self.builder.weight,
            0,
            self.builder.at.lines().iter().map(products).enumerate().collect(),
        );
        let mut storage = domain.allocate(&output.layout, volume(shape), "element assembly", "use assembly `none`")?;
        self.builder.spec(None, &output).prepare()?.fill(None, &mut storage)?;

        // The whole cell is now one point. The places of two nodes among the moments add up to that of their entry.
        let moments = self.builder.bind(Layout::Interleaved, [1; 3], volume(shape), storage.into());
        let (u, place) = (self.builder.graph.variables(element.size()), |i: usize| i % 2 + i / 2 % 2 * 3 + i / 4 * 9);
        let mut y = vec![Expr::default(); u.len()];
        for (j, &u) in u.iter().enumerate() {
            y.iter_mut().enumerate().for_each(|(i, y)| *y += moments[place(i) + place(j)] * u);
        }
        let [u, y] =
            [(&self.trial, u), (&self.test, y)].map(|(it, all)| Port::plain(it.port.layout.clone(), [1; 3], &all));
        let mut spec = self.builder.spec(Some(&u), &y);
        spec.form.points = [1; 3];
        Ok(KernelPair { forward: spec.prepare()?, backward: None })
    }
}
