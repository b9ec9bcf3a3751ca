//! A coefficient laid over particular cells, and its entries as expressions in a pass.

use super::{Rule, Value};
use crate::custom::{Formula, Input};
use crate::pass::{Pass, Port};
use sumfact_core::expr::Expr;
use sumfact_core::form::{Layout, volume};
use sumfact_core::{Entry, Restriction, Result, bail, ensure};
use sumfact_mesh::{Face, Mesh};

/// The values of a coefficient, and which of them each cell takes.
#[derive(Clone)]
pub(crate) struct Spread {
    /// What the coefficient is, for messages.
    what: &'static str,
    values: Vec<Value>,
    /// The value of each cell, where they do not all take the first.
    choices: Option<Vec<Option<u32>>>,
    /// The faces, where those are the cells of the pass.
    faces: Option<Vec<Face>>,
    /// For each value, the coefficients that its formula reads.
    inner: Vec<Vec<Spread>>,
}

/// What a coefficient is laid over.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Cells,
    Faces(&'a [Face]),
    /// The cell of each face with Dirichlet data.
    BehindFaces,
}

impl Spread {
    /// Checks what the formulas among `values` read, and lays that over the same place.
    pub(super) fn new(
        mesh: &Mesh,
        place: Place<'_>,
        what: &'static str,
        values: Vec<Value>,
        choices: Option<Vec<Option<u32>>>,
    ) -> Result<Self> {
        let mut inner = vec![Vec::new(); values.len()];
        for (value, inner) in values.iter().zip(&mut inner) {
            if let Rule::Stored(_, own, _) = &value.rule {
                let beside = std::ptr::eq(&*own.inner, mesh);
                ensure!(beside, Argument, "{what} is given at the points of another mesh; make it on this one");
                let inside = matches!(place, Place::Cells);
                ensure!(inside, Argument, "{what} is given only at the quadrature points of cells; give a formula");
            }
            let Rule::Formula(formula) = &value.rule else { continue };
            formula.fault.clone().map_or(Ok(()), |fault| Err(fault.context(what)))?;
            for input in &formula.inputs {
                match (input, place) {
                    (Input::Field(field), Place::BehindFaces) => {
                        bail!(Argument, "{what} cannot read {field}; use a formula of position and parameters")
                    }
                    (Input::Field(field), _) => {
                        let beside = std::ptr::eq(&*field.mesh.inner, mesh);
                        ensure!(beside, Argument, "{what} reads {field} of another mesh; make it on this one");
                    }
                    (Input::Coefficient(other), Place::Cells) => inner.push(other.on_cells(mesh, what)?),
                    (Input::Coefficient(other), _) => {
                        let uniform = other.is_uniform();
                        ensure!(uniform, Argument, "{what} reads a piecewise coefficient; put the pieces outermost");
                        inner.push(other.spread((mesh, place), what, || Ok(Vec::new()), uniform)?);
                    }
                    _ => {}
                }
            }
        }
        let faces = if let Place::Faces(faces) = place { Some(faces.to_vec()) } else { None };
        Ok(Self { what, values, choices, faces, inner })
    }

    /// Returns the entries, row by row, in the shape of the first value.
    pub fn tensor<'g>(&self, pass: &mut Pass<'g>) -> Result<Vec<Expr<'g>>> {
        let shape = self.values.first().map_or([1, 1], Value::shape);
        let len = shape[0] * shape[1];
        self.merge(pass, len, "of one shape in all regions", |value, entries| {
            (value.shape() == shape && entries.len() == len).then(|| entries.to_vec())
        })
    }

    /// Returns `len` entries. A scalar zero does for any length.
    pub fn vector<'g>(&self, pass: &mut Pass<'g>, len: usize) -> Result<Vec<Expr<'g>>> {
        let wanted = if len == 1 { "a scalar".to_owned() } else { format!("{len} entries separated by commas") };
        self.merge(pass, len, &wanted, |value, entries| match entries {
            _ if entries.len() == len && (value.rows == 1 || value.columns == 1) => Some(entries.to_vec()),
            [zero] if zero.constant() == Some(0.0) => Some(vec![*zero; len]),
            _ => None,
        })
    }

    /// Returns an `n` × `n` matrix, row by row, from a scalar, a diagonal or a matrix.
    pub fn matrix<'g>(&self, pass: &mut Pass<'g>, n: usize) -> Result<Vec<Expr<'g>>> {
        let wanted =
            if n == 1 { "a scalar".to_owned() } else { format!("a scalar, {n} diagonal entries or a {n}×{n} matrix") };
        self.merge(pass, n * n, &wanted, |value, entries| {
            let diagonal = |k: usize| if k / n == k % n { entries[k / n % entries.len()] } else { 0.0.into() };
            match (value.rows, value.columns) {
                shape if shape == (n, n) => Some(entries.to_vec()),
                shape if [(1, 1), (1, n), (n, 1)].contains(&shape) => Some((0..n * n).map(diagonal).collect()),
                _ => None,
            }
        })
    }

    /// Brings each value to `len` entries by `reshape`, and joins them: constants through a table by cell, and the
    /// others through a selection, so that a formula that is not finite outside its region does no harm.
    fn merge<'g>(
        &self,
        pass: &mut Pass<'g>,
        len: usize,
        wanted: &str,
        reshape: impl Fn(&Value, &[Expr<'g>]) -> Option<Vec<Expr<'g>>>,
    ) -> Result<Vec<Expr<'g>>> {
        let (what, mut pieces) = (self.what, Vec::new());
        for (piece, value) in self.values.iter().enumerate() {
            let (rows, columns) = (value.rows, value.columns);
            let given = (rows > 0 && columns > 0).then(|| self.entries(pass, piece)).transpose()?;
            let Some(entries) = given.and_then(|given| reshape(value, &given)) else {
                bail!(Argument, "{what} has {rows} row(s) of {columns}, but here it must be {wanted}");
            };
            if let Some(bad) = entries.iter().filter_map(|entry| entry.constant()).find(|&c| !pass.can_hold(c)) {
                bail!(
                    Expression,
                    "{what} is {bad:e}, which is not a finite number at this precision; correct or rescale it"
                );
            }
            pieces.push(entries);
        }
        let Some(choices) = &self.choices else { return Ok(pieces.swap_remove(0)) };
        // For each entry its constant on each piece, and last the number of the piece, counted from 1.
        let mut columns: Vec<Vec<f64>> =
            (0..len).map(|k| pieces.iter().map(|entries| entries[k].constant().unwrap_or(0.0)).collect()).collect();
        columns.push((1..=pieces.len()).map(|number| number as f64).collect());
        let choices = &choices[pass.domain.within.0..];
        let mut merged = pass.table(&columns, |cell| choices[cell].map(|piece| piece as usize))?;
        let number = merged.remove(len);
        for (piece, entries) in (1..).zip(&pieces) {
            for (sum, &entry) in merged.iter_mut().zip(entries).filter(|(_, entry)| entry.constant().is_none()) {
                *sum = number.equals(f64::from(piece)).select(entry, *sum);
            }
        }
        Ok(merged)
    }

    fn entries<'g>(&self, pass: &mut Pass<'g>, piece: usize) -> Result<Vec<Expr<'g>>> {
        let (value, domain, points) = (&self.values[piece], pass.domain, volume(pass.points()));
        let count = value.rows.saturating_mul(value.columns);
        match &value.rule {
            Rule::Formula(formula) => self.call(pass, formula, &self.inner[piece]),
            Rule::Sampled(sampler) => {
                let (positions, mut entries) = (pass.positions()?, vec![0.0; count]);
                let storage = domain.store(count * points, |cell, numbers| {
                    numbers.fill(0.0);
                    if self.choices.as_ref().is_none_or(|choices| choices[domain.within.0 + cell] == Some(piece as u32))
                    {
                        for point in 0..points {
                            sampler([0, 1, 2].map(|axis| positions[(3 * cell + axis) * points + point]), &mut entries);
                            numbers[point..]
                                .iter_mut()
                                .step_by(points)
                                .zip(&entries)
                                .for_each(|(to, from)| *to = *from);
                        }
                    }
                })?;
                Ok(pass.bind(Port::plain(Layout::Interleaved, pass.points(), &pass.graph.variables(count)), storage))
            }
            Rule::Stored(storage, _, quadrature) => {
                let (what, needed) = (self.what, count.saturating_mul(domain.within.1 * points));
                let fits = storage.device == domain.device && storage.precision == domain.precision;
                ensure!(fits, Argument, "{what} is of another device or precision; make it from this space");
                let (given, line) = (storage.len, quadrature.line());
                ensure!(
                    pass.lines.iter().all(|wanted| *wanted == line),
                    Argument,
                    "{what} is given only at the quadrature points of {quadrature:?}, but is needed at others; give \
                     it as a formula, or at the points that are used here"
                );
                ensure!(
                    given == needed,
                    Argument,
                    "{what} has {given} numbers, but its entries at these points are {needed}"
                );
                let layout = if domain.is_run() {
                    let limit = Entry::MAX_LEN;
                    ensure!(
                        given <= limit,
                        Limit,
                        "{what} has {given} numbers on a rank, above {limit}; use more ranks"
                    );
                    let entries = (0..given).map(|place| Entry::new(place, false)).collect();
                    domain
                        .layout(&Restriction { len: given, per_cell: count * points, entries }, &Default::default())?
                } else {
                    Layout::Contiguous
                };
                Ok(pass.bind(Port::plain(layout, pass.points(), &pass.graph.variables(count)), storage.clone()))
            }
        }
    }

    /// Binds the inputs of a formula, and returns its outputs.
    fn call<'g>(&self, pass: &mut Pass<'g>, formula: &Formula, inner: &[Self]) -> Result<Vec<Expr<'g>>> {
        let (mut arguments, mut inner, what) = (Vec::new(), inner.iter(), self.what);
        for input in &formula.inputs {
            arguments.extend(match input {
                Input::Parameter(parameter) => vec![pass.parameter(parameter)],
                Input::Unknown(_) => pass.unknown.clone(),
                Input::Coefficient(_) => inner.next().expect("each was laid out by `new`").tensor(pass)?,
                Input::Field(field) => {
                    let first = 3 + arguments.len();
                    let mut derivative = first + field.outline().components..first + input.len();
                    let exists = self.faces.is_none() || !derivative.any(|number| formula.program.reads(number));
                    ensure!(exists, Argument, "{what} reads a derivative of {field} on the boundary; read its value");
                    field.quantities(pass, self.faces.as_deref())?
                }
            });
        }
        pass.call_at_points(&formula.program, &arguments)
    }

    /// If a `result` of `entries` is not finite, looks for the place to blame.
    pub fn explain<'g>(&self, pass: &Pass<'g>, entries: &[Expr<'g>], result: f64) -> Result<()> {
        if result.is_finite() { Ok(()) } else { self.ensure_finite(pass, entries) }
    }

    /// Checks that `entries` are finite at every point of the pass, and otherwise says where they are not.
    pub fn ensure_finite<'g>(&self, pass: &Pass<'g>, entries: &[Expr<'g>]) -> Result<()> {
        // A dry run has no numbers to look at.
        let at_a_point = pass.domain.dimension == 0 && entries.iter().any(|entry| entry.constant().is_none());
        if !(pass.varies(entries) || pass.is_live(entries) || at_a_point) || pass.domain.device.is_dry_run() {
            return Ok(());
        }
        #[allow(clippy::eq_op, reason = "the difference is zero only for finite numbers")]
        let bad = entries.iter().map(|&entry| entry - entry).sum::<Expr<'g>>().equals(0.0).select(0.0, 1.0);
        if pass.total(bad)? == 0.0 {
            return Ok(());
        }
        let (positions, points) = (pass.positions()?, volume(pass.points()));
        let first = pass.on_host(&[bad])?.iter().position(|&bad| bad != 0.0).unwrap_or(0);
        let coordinate = |axis| format!("{:.6}", positions[(first / points * 3 + axis) * points + first % points]);
        let at: Vec<_> = (0..pass.domain.space_dimension).map(coordinate).collect();
        bail!(Expression, "{} is NaN or infinite at ({}); correct it, or give it by region", self.what, at.join(", "))
    }
}
