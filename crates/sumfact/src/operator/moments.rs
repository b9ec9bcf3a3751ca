//! Mass matrices of order 1 on tensor cells, by their different entries.
//!
//! Along an axis the two basis functions have three products. An entry of the matrix is the *moment* of the coefficient
//! against one of those for each axis, so a hexahedron has 27 different entries among its 64: one for each vertex,
//! edge, face and the interior. No term of a trilinear cell's det J is quadratic along two axes. So if the coefficient is
//! constant in the cell, the 20 moments of the vertices and edges determine the others, and only those are stored.

use super::KernelPair;
use super::bilinear::Density;
use crate::lower::Port;
use crate::weak_form::Block;
use sumfact_core::expr::Expr;
use sumfact_core::form::{Extents, Layout, volume};
use sumfact_core::line;
use sumfact_core::{Matrix, Result};
use sumfact_runtime::Backend;

/// The moments that are stored, in blocks. Each block takes some of the three products along each axis.
pub(super) struct Moments(Vec<[&'static [usize]; 3]>);

impl Moments {
    fn shapes(&self) -> Vec<Extents> {
        self.0.iter().map(|block| block.map(<[_]>::len)).collect()
    }

    pub fn len(&self) -> usize {
        self.shapes().into_iter().map(volume).sum()
    }
}

impl Density<'_> {
    /// Returns the moments if the form is such a mass, on a device that turns their product into straight-line code.
    pub(super) fn moments(&self) -> Option<Moments> {
        let (element, builder) = (self.trial.element, &self.builder);
        let has_moments = (element.order, element.components) == (1, 1)
            && self.has_shortcut()
            && !self.hessian.has(Block::Derivatives)
            && !builder.can_change(&[self.value])
            && builder.domain.device.engine().separates_axes();
        let (ends, middle, all): (&[usize], &[usize], &[usize]) = (&[0, 2], &[1], &[0, 1, 2]);
        has_moments.then(|| match element.dimension() == 3 && self.multilinear_data().is_some() {
            true => Moments(vec![[ends; 3], [middle, ends, ends], [ends, middle, ends], [ends, ends, middle]]),
            false => Moments(vec![element.shape(0).map(|nodes| &all[..2 * nodes - 1])]),
        })
    }

    /// Stores the moments, and prepares the product with them.
    pub(super) fn with_moments(mut self, kept: &Moments) -> Result<KernelPair> {
        let (element, domain) = (self.trial.element, self.builder.domain);
        let (rule, shape) = (self.builder.at.lines()[0].clone(), element.shape(0).map(|nodes| 2 * nodes - 1));
        let values = line::values(&element.nodes(0, 0).points(), &rule.points);
        let product = |point: usize, k: usize| values[(point, k / 2)] * values[(point, k.div_ceil(2))];
        let (blocks, count) = (&kept.0, kept.len());
        let mut output = Port::new(Layout::Interleaved, kept.shapes());
        for (number, block) in blocks.iter().enumerate() {
            let products =
                |taken: &&[usize]| Matrix::from_fn(values.rows(), taken.len(), |point, k| product(point, taken[k]));
            let steps = block[..element.dimension()].iter().map(products).enumerate().collect();
            output.push(self.d(self.value)[0][0] * self.builder.weight, number, steps);
        }
        let mut storage = domain.allocate(&output.layout, count, "element assembly", "use assembly `none`")?;
        self.builder.spec(None, &output).prepare()?.fill(None, &mut storage)?;

        // The whole cell is now one point.
        let stored = self.builder.bind(Layout::Interleaved, [1; 3], count, storage.into());
        let places = blocks.iter().flat_map(|[x, y, z]| {
            z.iter().flat_map(move |k| y.iter().flat_map(move |j| x.iter().map(move |i| i + 3 * j + 9 * k)))
        });
        let mut moments = vec![Expr::default(); volume(shape)];
        places.zip(stored).for_each(|(place, moment)| moments[place] = moment);
        if count < moments.len() {
            let [end, middle] =
                [0, 1].map(|k| rule.weights.iter().enumerate().map(|(point, w)| w * product(point, k)).sum::<f64>());
            complete(&mut moments, middle / (2.0 * end));
        }
        // The places of two nodes among the moments add up to that of their entry.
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

/// Computes the moments of the faces and of the interior of a trilinear cell.
///
/// The middle product, less `ratio` times the other two, is orthogonal to linear functions, since the nodes and the rule
/// are symmetric. The moment against that combination along two axes is therefore zero.
fn complete(moments: &mut [Expr<'_>], ratio: f64) {
    // The place of each, and the steps along its two axes. The interior needs the faces.
    for (k, a, b) in [(4, 1, 3), (22, 1, 3), (10, 1, 9), (16, 1, 9), (12, 3, 9), (14, 3, 9), (13, 1, 3)] {
        let beside = |k: usize, step: usize| moments[k - step] + moments[k + step];
        moments[k] = (beside(k, a) + beside(k, b) - (beside(k - b, a) + beside(k + b, a)) * ratio) * ratio;
    }
}
