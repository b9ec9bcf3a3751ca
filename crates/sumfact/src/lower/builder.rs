//! Builds the [`Form`] that a backend runs from expressions at the points.

use super::{ElementValues, Geometry, InputBuffer, KernelSpec, Points, Port};
use crate::space::Domain;
use crate::symbolic::FieldData;
use crate::{Parameter, Vector};
use std::sync::Arc;
use sumfact_core::element::Element;
use sumfact_core::expr::{Expr, Graph, Program, dot, reaches};
use sumfact_core::form::{AxisTable, Extents, Form, Layout, volume};
use sumfact_core::line::Line;
use sumfact_core::{Matrix, Result, with_scalar};
use sumfact_runtime::{Backend, Storage};

/// Builds a [`Form`] from a formula in the geometry, functions and coefficients at the quadrature points of a domain.
pub(crate) struct FormBuilder<'g> {
    pub graph: &'g Graph,
    pub domain: &'g Domain,
    /// The points of a cell.
    pub at: Points,
    pub geometry: Geometry<'g>,
    /// The quadrature weight on the reference cell.
    pub weight: Expr<'g>,
    /// The buffers that can be read. Where two have the same expression, the earlier supplies it.
    pub(super) bound: Vec<(Port<'g>, InputBuffer)>,
    axis_tables: Vec<(AxisTable, Expr<'g>)>,
    pub(super) parameters: Vec<(Parameter, Expr<'g>)>,
    /// The value and derivative of each field that is bound.
    fields: Vec<(Arc<FieldData>, Vec<Expr<'g>>)>,
    /// The trial functions that a nonlinear integrand or a functional reads.
    pub trials: Vec<ElementValues<'g>>,
}

impl<'g> FormBuilder<'g> {
    /// Starts a form with the [rule](Points::of) that a line stands for.
    pub fn new(graph: &'g Graph, domain: &'g Domain, line: &Line) -> Self {
        Self::at(graph, domain, Points::of(domain, line))
    }

    /// Starts a form with these points.
    pub fn at(graph: &'g Graph, domain: &'g Domain, at: Points) -> Self {
        let mut axis_tables = Vec::new();
        let [weights, reference] = at.axis_tables(domain.dimension).map(|tables| {
            let variables = graph.variables(tables.len());
            axis_tables.extend(tables.into_iter().zip(variables.iter().copied()));
            variables
        });
        let weight = weights.into_iter().fold(Expr::from(1.0), |product, w| product * w);
        let (geometry, bound) = Geometry::at_points(graph, domain, &at, &reference);
        let bound = bound.into_iter().map(|(port, storage)| (port, InputBuffer::Fixed(storage))).collect();
        let (parameters, fields, trials) = Default::default();
        Self { graph, domain, at, geometry, weight, bound, axis_tables, parameters, fields, trials }
    }

    pub fn points(&self) -> Extents {
        self.at.extents()
    }

    /// Returns the unknown of each block of an element, from the `entries` of a value on the reference cell. The points
    /// must be the [nodes](Points::nodes) of the blocks that are used.
    pub fn unknowns(&mut self, element: Element, entries: &[Expr<'g>]) -> Vec<Expr<'g>> {
        if element.blocks() == entries.len() {
            return entries.to_vec();
        }
        let (functionals, direction) = (element.functionals(), self.graph.variables(entries.len()));
        let table = |k: usize| AxisTable { axis: 0, values: functionals.iter().map(|it| it.direction[k]).collect() };
        self.axis_tables.extend((0..entries.len()).map(table).zip(direction.iter().copied()));
        vec![dot(&direction, entries)]
    }

    /// Says whether any buffer that can be read has a number for each point.
    pub fn reads_by_point(&self) -> bool {
        self.bound.iter().any(|(port, _)| port.is_by_point())
    }

    /// Returns w |J|, which turns a sum over the points into an integral.
    pub fn volume_element(&self) -> Expr<'g> {
        self.weight * self.geometry.measure
    }

    /// Makes a buffer of `count` blocks of this `shape` readable, and returns the expression of each.
    pub fn bind(&mut self, layout: Layout, shape: Extents, count: usize, storage: Arc<Storage>) -> Vec<Expr<'g>> {
        let slots = self.graph.variables(count);
        self.bound.insert(0, (Port::plain(layout, shape, &slots), InputBuffer::Fixed(storage)));
        slots
    }

    /// Returns, for each axis, the expression that takes one of `values` by a point's index along it.
    pub fn axis_tables(&mut self, values: &[f64]) -> Vec<Expr<'g>> {
        let variables = self.graph.variables(self.domain.dimension);
        let tables = (0..).map(|axis| AxisTable { axis, values: values.to_vec() });
        self.axis_tables.extend(tables.zip(variables.iter().copied()));
        variables
    }

    /// Returns the expression of a parameter.
    pub fn parameter(&mut self, parameter: &Parameter) -> Expr<'g> {
        let known = self.parameters.iter().find(|known| known.0.is(parameter)).map(|known| known.1);
        let expr = known.unwrap_or_else(|| self.graph.variable());
        self.parameters.extend(known.is_none().then(|| (parameter.clone(), expr)));
        expr
    }

    /// Returns the value and then the derivative of a field, in space.
    pub fn field(&mut self, field: &Arc<FieldData>) -> Result<Vec<Expr<'g>>> {
        if let Some((_, known)) = self.fields.iter().find(|known| Arc::ptr_eq(&known.0, field)) {
            return Ok(known.clone());
        }
        let (element, layout) = self.domain.layout(&field.constraints)?;
        let values = ElementValues::new(self.graph, layout, element, &self.at);
        let numbers = values.physical(&self.geometry);
        self.bound.push((values.port, InputBuffer::Field(field.clone())));
        self.fields.push((field.clone(), numbers.clone()));
        Ok(numbers)
    }

    /// Returns the outward unit normal of each cell's face. Away from the face, as at the nodes that interpolation visits,
    /// it continues along the cell.
    pub fn normal(&mut self) -> Result<Vec<Expr<'g>>> {
        let domain = self.domain;
        let Some(faces) = domain.faces().filter(|_| self.geometry.normal.is_empty()) else {
            return Ok(self.geometry.normal.clone());
        };
        let outward =
            |face: &sumfact_mesh::Face| domain.mesh.polytope(face.cell as usize).sides[usize::from(face.side)].0;
        let columns: Vec<Vec<_>> =
            (0..domain.dimension).map(|k| faces.iter().map(|face| outward(face)[k]).collect()).collect();
        let reference = self.table(&columns, Some)?;
        let normal = self.geometry.covariant(&reference);
        Ok(normal.iter().map(|&entry| entry / dot(&normal, &normal).sqrt()).collect())
    }

    /// Returns what is read from parameters and fields, or from anything that follows them.
    pub fn changing(&self) -> Vec<Expr<'g>> {
        let ports = self.bound.iter().filter(|(_, bound)| bound.changes().is_some()).flat_map(|(port, _)| port.exprs());
        ports.chain(self.parameters.iter().map(|known| known.1)).collect()
    }

    /// Says whether any of `exprs` depends on a parameter or a field.
    pub fn can_change(&self, exprs: &[Expr<'g>]) -> bool {
        reaches(exprs, &self.changing()).contains(&true)
    }

    /// Returns each column's entry in the row that `row_of` gives for a cell, or zero. Equal columns are stored once.
    pub fn table(&mut self, columns: &[Vec<f64>], row_of: impl Fn(usize) -> Option<usize>) -> Result<Vec<Expr<'g>>> {
        let mut distinct = Vec::new();
        for column in columns.iter().filter(|column| column.iter().any(|&entry| entry != 0.0)) {
            if !distinct.contains(&column) {
                distinct.push(column);
            }
        }
        let storage = self.domain.store(distinct.len(), |cell, numbers| {
            let row = row_of(cell);
            numbers.iter_mut().zip(&distinct).for_each(|(to, column)| *to = row.map_or(0.0, |row| column[row]));
        })?;
        let slots = self.bind(Layout::Interleaved, [1; 3], distinct.len(), storage.into());
        let slot = |column| distinct.iter().position(|&other| other == column).map_or(0.0.into(), |k| slots[k]);
        Ok(columns.iter().map(slot).collect())
    }

    /// Says whether any of `exprs` can differ between the points of a cell.
    pub fn varies(&self, exprs: &[Expr<'g>]) -> bool {
        let by_point = self.bound.iter().filter(|(port, _)| port.is_by_point());
        let leaves: Vec<_> =
            by_point.flat_map(|(port, _)| port.exprs()).chain(self.axis_tables.iter().map(|r| r.1)).collect();
        reaches(exprs, &leaves).contains(&true)
    }

    /// Stores `values`, once a cell if they allow it, and from here on reads them as `names`. They are computed again
    /// after a change of a parameter or a field in them.
    pub fn store(&mut self, values: &[Expr<'g>], names: &[Expr<'g>]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let shape = if self.varies(values) { self.points() } else { [1; 3] };
        let remedy = "use assembly `none`, f32 or a smaller problem";
        let storage =
            self.domain.allocate(&Layout::Stored, values.len() * volume(shape), "partial assembly", remedy)?;
        let mut spec = self.spec(None, &Port::plain(Layout::Stored, shape, values));
        spec.form.points = shape;
        let stored = InputBuffer::computed(spec.prepare()?, storage)?;
        self.bound.insert(0, (Port::plain(Layout::Stored, shape, names), stored));
        Ok(())
    }

    /// Computes `values`, which may read an `input`, and returns them on the device: by cell, then value, then point.
    pub fn evaluate(&self, input: Option<(&Port<'g>, &Storage)>, values: &[Expr<'g>]) -> Result<Storage> {
        let len = self.domain.cells * values.len() * volume(self.points());
        self.run(input, &Port::plain(Layout::Contiguous, self.points(), values), len)
    }

    /// Sums `value`, which may read an `input`, over all points.
    pub fn total(&self, input: Option<(&Port<'g>, &Storage)>, value: Expr<'g>) -> Result<f64> {
        let sums = self.run(input, &self.summing(value), self.domain.cells)?;
        with_scalar!(self.domain.precision, |T| Vector::<T>::of(sums).sum())
    }

    /// Returns the output that sums `value` over the points of each cell.
    pub fn summing(&self, value: Expr<'g>) -> Port<'g> {
        let (mut output, ones) = (Port::new(Layout::Contiguous, vec![[1; 3]]), |n| Matrix::from_fn(n, 1, |_, _| 1.0));
        output.push(value, 0, self.points().into_iter().map(ones).enumerate().collect());
        output
    }

    /// Writes `output` once, into `len` new numbers.
    pub fn run(&self, input: Option<(&Port<'g>, &Storage)>, output: &Port<'g>, len: usize) -> Result<Storage> {
        let kernel = self.spec(input.map(|it| it.0), output).prepare()?;
        let mut to = Storage::new(&self.domain.device, self.domain.precision, len);
        kernel.fill(input.map(|it| it.1.source()).transpose()?, &mut to).map(|()| to)
    }

    /// Describes the form that writes `output` from an `input` that each call supplies, if any, and the bound buffers.
    pub fn spec(&self, input: Option<&Port<'g>>, output: &Port<'g>) -> KernelSpec {
        let (output, results) = output.operand(|expr| expr.constant() != Some(0.0));
        let ports = || input.into_iter().chain(self.bound.iter().map(|bound| &bound.0));
        let scalars = self.axis_tables.iter().map(|table| table.1).chain(self.parameters.iter().map(|known| known.1));
        let offered: Vec<_> = ports().flat_map(Port::exprs).chain(scalars).collect();
        let needed = offered.iter().zip(reaches(&results, &offered)).filter(|pair| pair.1);
        let mut missing: Vec<_> = needed.map(|pair| *pair.0).collect();
        let mut take = |expr: Expr<'g>| {
            let before = missing.len();
            missing.retain(|other| !other.same(expr));
            missing.len() < before
        };
        let (mut inputs, mut bound, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
        let supplied = input.map(|port| (port, None));
        for (port, storage) in supplied.into_iter().chain(self.bound.iter().map(|(port, data)| (port, Some(data)))) {
            let (input, mut slots) = port.operand(&mut take);
            if storage.is_none() || !slots.is_empty() {
                inputs.push(input);
                bound.extend(storage.cloned());
                arguments.append(&mut slots);
            }
        }
        let (axis_tables, ruled): (_, Vec<_>) = self.axis_tables.iter().filter(|it| take(it.1)).cloned().unzip();
        let (read, scalars): (_, Vec<_>) = self.parameters.iter().filter(|it| take(it.1)).cloned().unzip();
        let (parameters, arguments) = (scalars.len(), [arguments, ruled, scalars].concat());
        let (cells, points, program) = (self.domain.cells, self.points(), Program::new(&arguments, &results));
        // Most forms run once, which does not repay compiling a kernel for their sizes.
        let fallback = self.domain.device.engine().queue().is_some() && !self.can_change(&results);
        let form = Form { cells, points, inputs, axis_tables, parameters, program, output, fallback, shortcut: None };
        let (device, precision) = (self.domain.device.clone(), self.domain.precision);
        KernelSpec { form, bound, parameters: read, device, precision }
    }
}
