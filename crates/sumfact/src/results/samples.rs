//! A formula in a solution at the same points of every cell, on the device.

use super::WHAT;
use crate::lower::{CellCoefficient, ElementValues, FormBuilder, Points};
use crate::space::Domain;
use crate::symbolic::{FunctionShape, Reading};
use crate::{Coefficient, Space, Vector};
use sumfact_core::expr::Graph;

use sumfact_core::{Result, Scalar};

impl<T: Scalar> Space<T> {
    /// Evaluates `f`, with `u` as the unknown, in some cells: by cell, then entry, then point.
    pub(crate) fn sample(&self, u: &Vector<T>, f: &Coefficient, cells: &Domain, at: Points) -> Result<Vector<T>> {
        let unknown = [FunctionShape::of(self)];
        f.formulas().try_for_each(|formula| formula.ensure_unknowns(&unknown)).map_err(|error| error.context(WHAT))?;
        let (graph, (element, layout)) = (Graph::default(), cells.layout(&self.constraints)?);
        let mut builder = FormBuilder::at(&graph, cells, at);
        builder.trials = vec![ElementValues::new(&graph, layout, element, &builder.at)];
        let entries = CellCoefficient::new(f, Reading::AsGiven, cells, WHAT)?.entries(&mut builder)?;
        builder.evaluate(Some((&builder.trials[0].port, &u.storage)), &entries).map(Vector::of)
    }
}
