//! Fields as a pass sees them: slots, and the values and derivatives that they make up.

use super::Geometry;
use sumfact_core::Matrix;
use sumfact_core::element::{Element, Family};
use sumfact_core::expr::{Expr, Graph, dot, gradient};
use sumfact_core::form::{Basis, Layout, Operand, Shape};
use sumfact_core::line::{self, Line};

/// The sweeps that lead from a block to the points, as (axis, matrix).
type Steps = Vec<(usize, Matrix)>;

/// A buffer with an expression for each slot that it could fill, or that is to be written to it.
#[derive(Clone)]
pub(crate) struct Port<'g> {
    pub layout: Layout,
    pub blocks: Vec<Shape>,
    slots: Vec<(Expr<'g>, usize, Steps)>,
}

impl<'g> Port<'g> {
    pub fn new(layout: Layout, blocks: Vec<Shape>) -> Self {
        Self { layout, blocks, slots: Vec::new() }
    }

    /// Makes a port with one block for each expression, and no sweeps.
    pub fn plain(layout: Layout, shape: Shape, exprs: &[Expr<'g>]) -> Self {
        let slots = exprs.iter().enumerate().map(|(block, &expr)| (expr, block, Vec::new())).collect();
        Self { layout, blocks: vec![shape; exprs.len()], slots }
    }

    /// Makes a port with the blocks of an element, and no slots yet.
    pub fn of(layout: Layout, element: Element) -> Self {
        Self::new(layout, (0..element.components).map(|component| element.shape(component)).collect())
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

    /// Returns the field with the slots that are `wanted`, and their expressions. Slots on one cube add up.
    pub(super) fn field(&self, mut wanted: impl FnMut(Expr<'g>) -> bool) -> (Operand, Vec<Expr<'g>>) {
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

/// A finite element field at the points of the reference cell.
pub(crate) struct Jet<'g> {
    pub element: Element,
    pub port: Port<'g>,
    /// For each component its value, then its derivative along each axis.
    pub slots: Vec<Vec<Expr<'g>>>,
    /// The value of each component.
    pub value: Vec<Expr<'g>>,
    /// The gradient of each component in turn; for `hcurl` the curl, and for `hdiv` the divergence.
    pub derivative: Vec<Expr<'g>>,
}

impl<'g> Jet<'g> {
    pub fn new(graph: &'g Graph, layout: Layout, element: Element, lines: &[Line]) -> Self {
        let (mut port, d) = (Port::of(layout, element), element.dimension);
        let slots: Vec<_> = (0..element.components).map(|_| graph.variables(1 + d)).collect();
        for (component, slots) in slots.iter().enumerate() {
            let values = factors(element, component, lines, 0);
            port.push(slots[0], component, values.clone());
            // Once the values are at about as many points, a derivative takes one more sweep instead of d.
            // The geometry goes without: its order is low, and every other derivative inherits its rounding.
            let is_geometry = matches!(port.layout, Layout::Interleaved);
            let collocate =
                !is_geometry && values.iter().all(|(_, b)| (b.columns()..=b.columns() + 3).contains(&b.rows()));
            for (axis, Line { points, .. }) in lines.iter().enumerate() {
                let collocated = || values.iter().cloned().chain([(axis, line::derivatives(points, points))]).collect();
                let steps =
                    if collocate && d > 1 { collocated() } else { factors(element, component, lines, 1 + axis) };
                port.push(slots[1 + axis], component, steps);
            }
        }
        let partial = |component: usize, axis: usize| slots[component][1 + axis];
        let curl = |a: usize, b: usize| partial(b, a) - partial(a, b);
        let derivative = match (element.family, d) {
            (Family::Hcurl, 3) => vec![curl(1, 2), curl(2, 0), curl(0, 1)],
            (Family::Hcurl, 2) => vec![curl(0, 1)],
            (Family::Hdiv, _) => vec![(0..d).map(|axis| partial(axis, axis)).sum()],
            _ => slots.iter().flat_map(|slots| slots[1..].iter().copied()).collect(),
        };
        Self { element, port, value: slots.iter().map(|slots| slots[0]).collect(), slots, derivative }
    }

    /// Returns the value and then the derivative.
    pub fn quantities(&self) -> Vec<Expr<'g>> {
        [&self.value[..], &self.derivative].concat()
    }

    /// Returns the value and then the derivative, in space.
    pub fn physical(&self, geometry: &Geometry<'g>) -> Vec<Expr<'g>> {
        [self.physical_value(geometry), self.physical_derivative(geometry)].concat()
    }

    /// Returns the value in space.
    pub fn physical_value(&self, geometry: &Geometry<'g>) -> Vec<Expr<'g>> {
        match self.element.family {
            Family::Hcurl => geometry.covariant(&self.value),
            Family::Hdiv => geometry.contravariant(&self.value),
            _ => self.value.clone(),
        }
    }

    /// Returns the gradients, the curl or the divergence in space.
    pub fn physical_derivative(&self, geometry: &Geometry<'g>) -> Vec<Expr<'g>> {
        match (self.element.family, &self.derivative[..]) {
            (Family::Hcurl | Family::Hdiv, &[density]) => vec![density * geometry.inverse_measure],
            (Family::Hcurl, curl) => geometry.contravariant(curl),
            _ => self.slots.iter().flat_map(|slots| geometry.covariant(&slots[1..])).collect(),
        }
    }

    /// Returns the output that sums the diagonal of `integrand`, which is bilinear in this field and `test`. It is that
    /// of the block between each component of `test` and its `partner` here, which has the same nodes.
    ///
    /// A basis function is a product over the axes, and so is a product of two of its derivatives: the diagonal is
    /// a transposed sweep with entrywise products of the 1D matrices.
    pub fn diagonal(
        &self,
        test: &Self,
        integrand: Expr<'g>,
        partner: impl Fn(usize) -> Option<usize>,
        lines: &[Line],
    ) -> Port<'g> {
        let mut output = Port::of(self.port.layout.clone(), self.element);
        for (component, test) in test.slots.iter().enumerate() {
            let Some(trial) = partner(component).map(|partner| &self.slots[partner]) else { continue };
            let factors: Vec<_> = (0..trial.len()).map(|slot| factors(self.element, component, lines, slot)).collect();
            for (row, left) in gradient(integrand, test).into_iter().zip(&factors) {
                for (entry, right) in gradient(row, trial).into_iter().zip(&factors) {
                    output.push(
                        entry,
                        component,
                        left.iter().zip(right).map(|(a, b)| (a.0, a.1.hadamard(&b.1))).collect(),
                    );
                }
            }
        }
        output
    }
}

/// Returns the 1D matrices of a component's value (slot 0), or of its derivative along axis `slot − 1`.
fn factors(element: Element, component: usize, lines: &[Line], slot: usize) -> Steps {
    let factor = |axis: usize, points| {
        let nodes = element.nodes(component, axis).points();
        if slot == 1 + axis { line::derivatives(&nodes, points) } else { line::values(&nodes, points) }
    };
    lines.iter().enumerate().map(|(axis, line)| (axis, factor(axis, &line.points))).collect()
}

impl<'g> Geometry<'g> {
    /// Returns the unknown of `component` that a physical value gives at a node: the inverse of the Piola map.
    pub fn pull_back(&self, family: Family, value: &[Expr<'g>], component: usize) -> Expr<'g> {
        match family {
            Family::Hcurl => dot(value, &self.tangents[component]),
            Family::Hdiv => dot(value, &self.normals[component]),
            _ => value[component],
        }
    }
}
