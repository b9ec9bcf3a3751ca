//! Evaluates a coefficient at single points of cells, on the host and in `f64`.
//!
//! A kernel has the same points in every cell. Probes, point loads and the search for an extreme need others in each.

use crate::symbolic::{Evaluation, FunctionShape, Input, NOT_REAL, Reading};
use crate::{Coefficient, Family, Space, Vector};
use std::sync::Arc;
use sumfact_core::expr::Expr;
use sumfact_core::{Result, Scalar, bail, ensure};
use sumfact_mesh::vector::{Vec3, unit};
use sumfact_mesh::{CellMap, Mesh};
use sumfact_space::Numbering;

/// A coefficient with the present values of all that it reads. Its pieces are by region.
pub(crate) struct Pointwise {
    mesh: Arc<Mesh>,
    what: &'static str,
    root: Resolved,
    /// The unknown, if there is one, and the fields.
    functions: Vec<(Arc<Numbering>, Vec<f64>)>,
}

struct Resolved {
    coefficient: Coefficient,
    reading: Reading,
    /// The cells that have a piece, ascending, with its number, unless all take the first.
    choices: Option<Vec<(u32, u32)>>,
    /// For each piece, where each input of its formula comes from.
    sources: Vec<Vec<Source>>,
}

enum Source {
    Number(f64),
    Function(usize),
    Coefficient(Resolved),
    Normal,
}

/// A point of a cell, and the side that it is on if the normal is wanted.
#[derive(Clone, Copy)]
pub(crate) struct CellPoint {
    pub cell: usize,
    pub at: Vec3,
    pub side: Option<usize>,
}

impl Pointwise {
    /// Takes a coefficient, which messages call `what`. It can read `u` as the unknown of `space`.
    pub fn new<T: Scalar>(
        space: &Space<T>,
        u: Option<&Vector<T>>,
        (coefficient, reading): (&Coefficient, Reading),
        what: &'static str,
    ) -> Result<Self> {
        let (mesh, unknown) = (space.mesh().inner.clone(), Vec::from_iter(u.map(|_| FunctionShape::of(space))));
        let mut functions =
            Vec::from_iter(u.map(|u| u.storage.doubles()).transpose()?.map(|u| (space.numbering.clone(), u)));
        let root = Resolved::new((coefficient, reading), (&mesh, &unknown, what), &mut functions)?;
        Ok(Self { mesh, what, root, functions })
    }

    /// Returns the entries at a point, row by row.
    pub fn at(&self, point: CellPoint) -> Result<Vec<f64>> {
        let entries = self.entries(&self.root, point, &self.mesh.map_at(point.cell, point.at))?;
        Ok(entries.into_iter().filter_map(Expr::constant).collect())
    }

    fn entries(&self, of: &Resolved, point: CellPoint, map: &CellMap) -> Result<Vec<Expr<'static>>> {
        let (mesh, n) = (&*self.mesh, self.mesh.space_dimension());
        let piece = of.choices.as_ref().map_or(Some(0), |choices| {
            choices.binary_search_by_key(&point.cell, |pair| pair.0 as usize).ok().map(|k| choices[k].1 as usize)
        });
        let Some(piece) = piece else { return Ok(vec![Expr::default(); of.reading.len(&of.coefficient)]) };
        let value = &of.coefficient.pieces[piece].1;
        let mut position = [0, 1, 2].map(|c| map.position[c] + mesh.level()[c]);
        if mesh.is_on_axis(position[0]) {
            position[0] = 0.0;
        }
        let mut numbers = Vec::with_capacity(32);
        numbers.extend(position.map(Expr::from));
        for source in &of.sources[piece] {
            match (source, point.side) {
                (Source::Number(number), _) => numbers.push((*number).into()),
                (Source::Function(k), _) => self.function(*k, point, map, &mut numbers),
                (Source::Coefficient(inner), _) => numbers.extend(self.entries(inner, point, map)?),
                (Source::Normal, Some(side)) => {
                    let normal = unit(map.covariant(mesh.polytope(point.cell).sides[side].0));
                    numbers.extend(normal.into_iter().take(n).map(Expr::from));
                }
                (Source::Normal, None) => bail!(Argument, "{} {}", self.what, super::NO_NORMAL),
            }
        }
        let given = match &value.evaluation {
            Evaluation::Formula(formula) => formula.program.call(&numbers),
            Evaluation::Sampled(sampler) => {
                let mut entries = vec![0.0; value.rows * value.columns];
                sampler(position, &mut entries);
                entries.into_iter().map(Expr::from).collect()
            }
            Evaluation::Stored(..) => {
                bail!(Argument, "{} is given only at the quadrature points; give a formula", self.what)
            }
        };
        of.reading.reshape(&of.coefficient, value, &given, self.what)
    }

    /// Appends the value and then the derivative of a function, in space.
    fn function(&self, number: usize, point: CellPoint, map: &CellMap, numbers: &mut Vec<Expr<'static>>) {
        let ((numbering, values), n) = (&self.functions[number], self.mesh.space_dimension());
        let (element, entries) = (numbering.element(numbering.batch_of(point.cell)), numbering.cell(point.cell));
        // The value and the derivatives of each component, on the reference cell.
        let mut slots = vec![[0.0; 4]; element.components.max(3)];
        element.visit_basis(point.at, |local, component, basis| {
            let factor: f64 = numbering.combination(entries[local]).map(|(dof, weight)| weight * values[dof]).sum();
            (0..4).for_each(|k| slots[component][k] += factor * basis[k]);
        });
        let mut push = |vector: &[f64]| numbers.extend(vector.iter().map(|&x| Expr::from(x)));
        let (value, piola) = ([0, 1, 2].map(|c| slots[c][0]), |x: Vec3| map.push(x).map(|x| x / map.measure));
        match element.family {
            Family::Hcurl => {
                let curl = [(1, 2), (2, 0), (0, 1)].map(|(a, b)| slots[b][1 + a] - slots[a][1 + b]);
                push(&map.covariant(value)[..n]);
                push(&piola(curl)[if n == 2 { 2 } else { 0 }..]);
            }
            Family::Hdiv => {
                push(&piola(value)[..n]);
                push(&[(0..n).map(|c| slots[c][1 + c]).sum::<f64>() / map.measure]);
            }
            _ => {
                let slots = &slots[..element.components];
                slots.iter().for_each(|slot| push(&slot[..1]));
                slots.iter().for_each(|&[_, derivatives @ ..]| push(&map.covariant(derivatives)[..n]));
            }
        }
    }
}

impl Resolved {
    /// Checks a coefficient, and adds the fields that it reads to `functions`.
    fn new(
        (coefficient, reading): (&Coefficient, Reading),
        context @ (mesh, unknown, what): (&Arc<Mesh>, &[FunctionShape], &str),
        functions: &mut Vec<(Arc<Numbering>, Vec<f64>)>,
    ) -> Result<Self> {
        let mut sources = Vec::new();
        for (_, value) in &coefficient.pieces {
            let is_closed = value.free.is_empty();
            ensure!(
                is_closed,
                Argument,
                "{what} has a `free` entry, which only Dirichlet data may have; give a number"
            );
            let mut own = Vec::new();
            if let Evaluation::Formula(formula) = &value.evaluation {
                formula.ensure_sound_on(mesh, what)?;
                formula.ensure_unknowns(unknown).map_err(|error| error.context(what))?;
                for input in &formula.inputs {
                    own.push(match input {
                        Input::Parameter(parameter) => Source::Number(parameter.get()),
                        Input::Field(field) => {
                            let beside = Arc::ptr_eq(&field.mesh.inner, mesh);
                            ensure!(beside, Argument, "{what} reads {field} of another mesh; make it on this one");
                            functions.push((field.constraints.numbering.clone(), field.current().doubles()?));
                            Source::Function(functions.len() - 1)
                        }
                        Input::Coefficient(inner, reading) => {
                            Source::Coefficient(Self::new((inner, *reading), context, functions)?)
                        }
                        Input::Function(..) => Source::Function(0),
                        Input::Imaginary => bail!(Argument, "{what} {NOT_REAL}"),
                        Input::Normal(len) => {
                            ensure!(
                                *len == mesh.space_dimension(),
                                Argument,
                                "{what} reads the normal of another mesh; use this one"
                            );
                            Source::Normal
                        }
                    });
                }
            }
            sources.push(own);
        }
        let choices =
            (!coefficient.is_uniform()).then(|| coefficient.assign((what, "region"), |groups| groups.cells(mesh)));
        Ok(Self { coefficient: coefficient.clone(), reading, choices: choices.transpose()?, sources })
    }
}
