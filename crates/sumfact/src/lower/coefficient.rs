//! A coefficient on the cells or faces of a domain, and its entries as expressions at their points.

use super::{FormBuilder, Points};
use crate::Coefficient;
use crate::space::{Domain, Support};
use crate::symbolic::{Evaluation, Formula, Input, NOT_REAL, Reading, Value};
use std::sync::Arc;
use sumfact_core::expr::Expr;
use sumfact_core::form::{Layout, volume};
use sumfact_core::{Precision, Result, bail, ensure};

/// A coefficient that has been checked against a domain, with the piece that each of its cells takes.
#[derive(Clone)]
pub(crate) struct CellCoefficient {
    /// What the coefficient is, for messages.
    what: &'static str,
    coefficient: Coefficient,
    reading: Reading,
    /// The piece of each face, or of each cell of the whole mesh, unless they all take the first.
    choices: Option<Arc<[Option<u32>]>>,
    /// For each piece, the coefficients that its formula reads.
    inner: Vec<Vec<Self>>,
}

impl CellCoefficient {
    /// Checks a coefficient and all that it reads. On faces, its pieces are by boundary.
    pub fn new(coefficient: &Coefficient, reading: Reading, domain: &Domain, what: &'static str) -> Result<Self> {
        let (mesh, pieces) = (&domain.mesh, &coefficient.pieces);
        let closed = pieces.iter().all(|piece| piece.1.free.is_empty());
        ensure!(closed, Argument, "{what} has a `free` entry, which only Dirichlet data may have; give a number");
        let choices: Option<Arc<[_]>> = match domain.faces() {
            _ if coefficient.is_uniform() => None,
            faces if faces.is_none() || coefficient.is_by_region => {
                let mut choices = vec![None; mesh.cells()];
                let assigned = coefficient.assign((what, "region"), |groups| groups.cells(mesh))?;
                assigned.into_iter().for_each(|(cell, piece)| choices[cell as usize] = Some(piece));
                let behind = faces.map(|faces| faces.iter().map(|face| choices[face.cell as usize]).collect());
                Some(behind.unwrap_or_else(|| choices.into()))
            }
            faces => {
                let faces = faces.unwrap_or_default();
                // A formula's own coefficients are by region, which a boundary's names or numbers could pass for.
                let is_outermost = reading != Reading::AsGiven;
                let remedy = "put the pieces outermost, give each boundary its own term, or mark them `by_region`";
                ensure!(is_outermost, Argument, "{what} reads a piecewise coefficient on the boundary; {remedy}");
                let assigned = coefficient.assign((what, "boundary"), |groups| groups.faces(mesh))?;
                let piece = |face| assigned.binary_search_by_key(face, |pair| pair.0).ok().map(|k| assigned[k].1);
                (pieces.len() != 1 || !faces.iter().all(|face| piece(face).is_some()))
                    .then(|| faces.iter().map(piece).collect())
            }
        };
        let mut inner = vec![Vec::new(); pieces.len()];
        for ((_, value), inner) in pieces.iter().zip(&mut inner) {
            if let Evaluation::Stored(_, own, _) = &value.evaluation {
                let beside = Arc::ptr_eq(&own.inner, mesh);
                ensure!(beside, Argument, "{what} is given at the points of another mesh; make it on this one");
                let inside = domain.faces().is_none();
                ensure!(inside, Argument, "{what} is given only at the quadrature points of cells; give a formula");
            }
            let Evaluation::Formula(formula) = &value.evaluation else { continue };
            formula.ensure_sound_on(mesh, what)?;
            for input in &formula.inputs {
                match input {
                    Input::Field(field) => {
                        let (beside, values) = (Arc::ptr_eq(&field.mesh.inner, mesh), field.current());
                        ensure!(beside, Argument, "{what} reads {field} of another mesh; make it on this one");
                        let fits = values.device == domain.device && values.precision == domain.precision;
                        let remedy = "make it from a space like this one";
                        ensure!(fits, Argument, "{field} is of another device or precision; {remedy}");
                    }
                    Input::Normal(len) => {
                        ensure!(domain.faces().is_some(), Argument, "{what} {}", super::NO_NORMAL);
                        ensure!(
                            *len == mesh.space_dimension(),
                            Argument,
                            "{what} reads the normal of another mesh; use this one"
                        );
                    }
                    Input::Coefficient(other, reading) => inner.push(Self::new(other, *reading, domain, what)?),
                    Input::Imaginary => bail!(Argument, "{what} {NOT_REAL}"),
                    _ => {}
                }
            }
        }
        Ok(Self { what, coefficient: coefficient.clone(), reading, choices, inner })
    }

    /// Returns the piece of each cell of a domain, unless all take the first.
    fn choices(&self, domain: &Domain) -> Option<&[Option<u32>]> {
        let choices = self.choices.as_deref()?;
        Some(if let Support::Cells(run) = &domain.support { &choices[run.clone()] } else { choices })
    }

    /// Returns the entries, row by row. The pieces are joined: constants through a table by cell, and the others
    /// through a selection, so that a formula that is not finite outside its region does no harm.
    pub fn entries<'g>(&self, builder: &mut FormBuilder<'g>) -> Result<Vec<Expr<'g>>> {
        let len = self.reading.len(&self.coefficient);
        let (what, mut pieces) = (self.what, Vec::new());
        for (piece, (_, value @ Value { rows, columns, .. })) in self.coefficient.pieces.iter().enumerate() {
            let given = if *rows > 0 && *columns > 0 { self.of_piece(builder, piece)? } else { Vec::new() };
            let entries = self.reading.reshape(&self.coefficient, value, &given, what)?;
            let is_single = builder.domain.precision == Precision::Single;
            let is_finite = |c: f64| if is_single { (c as f32).is_finite() } else { c.is_finite() };
            if let Some(bad) = entries.iter().filter_map(|entry| entry.constant()).find(|&c| !is_finite(c)) {
                let remedy = "correct or rescale it";
                bail!(Expression, "{what} is {bad:e}, which is not a finite number at this precision; {remedy}");
            }
            pieces.push(entries);
        }
        let Some(choices) = self.choices(builder.domain) else { return Ok(pieces.swap_remove(0)) };
        // For each entry its constant on each piece, and last the number of the piece, counted from 1.
        let mut columns: Vec<Vec<f64>> =
            (0..len).map(|k| pieces.iter().map(|entries| entries[k].constant().unwrap_or(0.0)).collect()).collect();
        columns.push((1..=pieces.len()).map(|number| number as f64).collect());

        let mut merged = builder.table(&columns, |cell| choices[cell].map(|piece| piece as usize))?;
        let number = merged.remove(len);
        for (piece, entries) in (1..).zip(&pieces) {
            for (sum, &entry) in merged.iter_mut().zip(entries).filter(|(_, entry)| entry.constant().is_none()) {
                *sum = number.equals(f64::from(piece)).select(entry, *sum);
            }
        }
        Ok(merged)
    }

    fn of_piece<'g>(&self, builder: &mut FormBuilder<'g>, piece: usize) -> Result<Vec<Expr<'g>>> {
        let (value, domain, points) = (&self.coefficient.pieces[piece].1, builder.domain, volume(builder.points()));
        let count = value.rows.saturating_mul(value.columns);
        match &value.evaluation {
            Evaluation::Formula(formula) if builder.trials.is_empty() && formula.reads_unknown() => {
                formula.ensure_unknowns(&[]).map(|()| Vec::new()).map_err(|error| error.context(self.what))
            }
            Evaluation::Formula(formula) => Self::call(builder, formula, &self.inner[piece]),
            Evaluation::Sampled(sampler) => {
                let (positions, mut entries) = (builder.positions()?, vec![0.0; count]);
                let storage = domain.store(count * points, |cell, numbers| {
                    numbers.fill(0.0);
                    if self.choices(domain).is_none_or(|choices| choices[cell] == Some(piece as u32)) {
                        for point in 0..points {
                            sampler([0, 1, 2].map(|axis| positions[(3 * cell + axis) * points + point]), &mut entries);
                            entries.iter().enumerate().for_each(|(k, &entry)| numbers[k * points + point] = entry);
                        }
                    }
                })?;
                Ok(builder.bind(Layout::Interleaved, builder.points(), count, storage.into()))
            }
            Evaluation::Stored(storage, _, quadrature) => {
                let (what, given, room) = (self.what, storage.len, quadrature.per_cell(&domain.mesh));
                let needed = count.saturating_mul(domain.mesh.cells() * room);
                let fits = storage.device == domain.device && storage.precision == domain.precision;
                ensure!(fits, Argument, "{what} is of another device or precision; make it from this space");

                ensure!(
                    builder.at == Points::of(domain, &quadrature.line()),
                    Argument,
                    "{what} is given only at the quadrature points of {quadrature:?}, but is needed at others; give \
                     it as a formula, or at the points that are used here"
                );
                let fits = given == needed;
                ensure!(fits, Argument, "{what} has {given} numbers, but its entries at these points are {needed}");
                let layout = domain.by_point(count, points, room).map_err(|error| error.context(what))?;
                Ok(builder.bind(layout, builder.points(), count, storage.clone()))
            }
        }
    }

    /// Binds the inputs of a formula, and returns its outputs.
    fn call<'g>(builder: &mut FormBuilder<'g>, formula: &Formula, inner: &[Self]) -> Result<Vec<Expr<'g>>> {
        let (mut arguments, mut inner) = (Vec::new(), inner.iter());
        for input in &formula.inputs {
            arguments.extend(match input {
                Input::Parameter(parameter) => vec![builder.parameter(parameter)],
                Input::Field(field) => builder.field(field)?,
                Input::Coefficient(..) => inner.next().expect("`new` has checked each").entries(builder)?,
                Input::Function(_, number, _) => builder.trials[*number].physical(&builder.geometry),
                Input::Normal(_) => builder.normal()?,
                Input::Imaginary => unreachable!("`new` has refused it"),
            });
        }
        builder.call_at_points(&formula.program, &arguments)
    }

    /// Checks that `entries` are finite at every point, and otherwise says where they are not.
    pub fn ensure_finite<'g>(&self, builder: &FormBuilder<'g>, entries: &[Expr<'g>]) -> Result<()> {
        // Constants have been checked, and a dry run computes nothing. Nothing varies on the face of a segment.
        let at_a_point = builder.domain.dimension == 0 && entries.iter().any(|entry| entry.constant().is_none());
        if !(builder.varies(entries) || builder.can_change(entries) || at_a_point) || builder.domain.device.is_dry_run()
        {
            return Ok(());
        }
        #[allow(clippy::eq_op, reason = "the difference is zero only for finite numbers")]
        let bad = entries.iter().map(|&entry| entry - entry).sum::<Expr<'g>>().equals(0.0).select(0.0, 1.0);
        if builder.total(None, bad)? == 0.0 {
            return Ok(());
        }
        let (positions, points) = (builder.positions()?, volume(builder.points()));
        let first = builder.evaluate(None, &[bad])?.doubles()?.iter().position(|&bad| bad != 0.0).unwrap_or(0);
        let coordinate = |axis| format!("{:.6}", positions[(first / points * 3 + axis) * points + first % points]);
        let at: Vec<_> = (0..builder.domain.mesh.space_dimension()).map(coordinate).collect();
        bail!(Expression, "{} is NaN or infinite at ({}); correct it, or give it by region", self.what, at.join(", "))
    }
}
