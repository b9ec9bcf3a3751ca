//! The least and the greatest value of a formula in a solution.
//!
//! The device samples each cell on a grid that is finer than its nodes. In the cells that could hold the extreme, the host
//! then climbs from the best sample by a pattern search, which needs no derivative of the formula.

use super::{WHAT, place};
use crate::lower::{CellPoint, Points, Pointwise};
use crate::space::Support;
use crate::symbolic::{Reading, describe};
use crate::weak_form::Measure;
use crate::{Coefficient, Space, Vector, View};
use sumfact_core::element::Element;
use sumfact_core::line::MAX_POINTS;
use sumfact_core::{Result, Scalar, bail, ensure};
use sumfact_mesh::Mesh;
use sumfact_mesh::vector::{Vec3, dot};
use sumfact_runtime::Reduce;

/// The most samples that are held at a time.
const SAMPLES: usize = 1 << 22;
/// The most cells in which a rank climbs. More come into question only along a ridge, where any of them will do.
const CLIMBS: usize = 64;

/// A least or greatest value, and where it lies.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Extreme {
    /// The value.
    pub value: f64,
    /// The coordinates of a point that has it.
    pub point: Vec<f64>,
}

/// The search for the greatest value of `sign` times the function.
struct Search {
    sign: f64,
    /// The best sample of each cell or face that is still in question, and the most that it could hold.
    starts: Vec<(f64, CellPoint, f64)>,
    best: f64,
}

/// These take a scalar `f` and a `group` as [`integral`](Self::integral) does. They look between the nodes too, and where
/// `f` jumps between cells, both sides count. They fail as that does, or if `f` is no scalar or is not finite somewhere.
impl<T: Scalar> Space<T> {
    /// Finds the greatest value of `f`.
    pub fn maximum<'a>(
        &self,
        u: impl Into<View<'a, T>>,
        f: impl Into<Coefficient>,
        group: Option<&str>,
    ) -> Result<Extreme> {
        self.extreme(u.into(), &f.into(), group, 1.0)
    }

    /// Finds the least value of `f`.
    pub fn minimum<'a>(
        &self,
        u: impl Into<View<'a, T>>,
        f: impl Into<Coefficient>,
        group: Option<&str>,
    ) -> Result<Extreme> {
        self.extreme(u.into(), &f.into(), group, -1.0)
    }

    fn extreme(&self, u: View<'_, T>, f: &Coefficient, group: Option<&str>, sign: f64) -> Result<Extreme> {
        let (mesh, ranks, shape) = (&*self.mesh().inner, &self.halo().ranks, describe(f.shape()));
        let remedy = "take its `norm` or a component";
        ensure!(f.shape() == [1, 1], Argument, "an extreme needs a scalar, but {WHAT} is {shape}; {remedy}");
        ensure!(
            !f.is_complex(),
            Argument,
            "an extreme needs a real number, but {WHAT} is complex; take its `abs`, `real` or `imag`"
        );
        let measure = place(mesh, group)?;
        let mut search = Search { sign, starts: Vec::new(), best: f64::NEG_INFINITY };
        let (function, fault) = ranks.agree(u.with(self.vector_layout(), "the solution", |u| {
            let f = &self.reading(u, f.clone())?;
            let function = Pointwise::new(self, Some(u), (f, Reading::AsGiven), WHAT)?;
            let fault = self.survey(u, (f, &function), &measure, &mut search)?;
            Ok((function, fault))
        }))?;
        let position = |point: CellPoint| mesh.map_at(point.cell, point.at).position;
        if let (true, point) = ranks.first(fault.is_some(), fault.map(position).unwrap_or_default())? {
            bail!(
                Expression,
                "{WHAT} is NaN or infinite at {}; correct it, or name a region",
                self.mesh().describe(point)
            );
        }
        let found = ranks.agree(search.finish(mesh, &function, self.grid_order()))?;
        let own = found.map_or(f64::INFINITY, |found| -found.0);
        let [least] = ranks.reduce([own], Reduce::Min)?;
        ensure!(least.is_finite(), Expression, "{WHAT} has no finite extreme there; correct it, or name another group");
        let (_, point) = ranks.first(own == least, found.map(|found| position(found.1)).unwrap_or_default())?;
        Ok(Extreme { value: -sign * least + 0.0, point: point[..mesh.space_dimension()].to_vec() })
    }

    /// Returns the number of intervals along an edge between the samples.
    fn grid_order(&self) -> usize {
        (self.order().max(self.mesh().geometry_order()) + 1).min(MAX_POINTS - 1)
    }

    /// Gives the search the samples of this rank's cells or faces. Returns a point where one is not finite, if any.
    fn survey(
        &self,
        u: &Vector<T>,
        (f, function): (&Coefficient, &Pointwise),
        measure: &Measure,
        search: &mut Search,
    ) -> Result<Option<CellPoint>> {
        let (mesh, order, mut fault) = (&*self.mesh().inner, self.grid_order(), None);
        let elements = Vec::from_iter(mesh.batches().iter().map(|batch| Element::lagrange(batch.cell.shape, order)));
        let grids = Vec::from_iter(elements.iter().map(Element::node_positions));
        let mut add = |cell: usize, side: Option<usize>, points: &[Vec3], values: &[f64]| {
            let point = |k: usize| CellPoint { cell, at: points[k], side };
            fault = fault.or_else(|| values.iter().position(|value| !value.is_finite()).map(point));
            search.add(values, point);
        };
        match measure {
            Measure::Boundary(boundaries) => {
                for face in boundaries.faces(mesh)? {
                    let (cell, side) = (face.cell as usize, usize::from(face.side));
                    let grid = &grids[self.numbering.batch_of(cell)];
                    let points: Vec<_> =
                        grid.iter().copied().filter(|&at| mesh.polytope(cell).is_on(side, at)).collect();
                    let values = points.iter().map(|&at| Ok(function.at(CellPoint { cell, at, side: Some(side) })?[0]));
                    add(cell, Some(side), &points, &values.collect::<Result<Vec<_>>>()?);
                }
            }
            Measure::Cells(regions) => {
                let (cells, at) =
                    (regions.cells(mesh)?, Vec::from_iter(elements.iter().map(|&it| Points::nodes(it, 0))));
                let part = |cell: u32| {
                    let batch = self.numbering.batch_of(cell as usize);
                    (batch, cell as usize / (SAMPLES / grids[batch].len()))
                };
                for members in cells.chunk_by(|&a, &b| part(a) == part(b)) {
                    let (batch, run) =
                        (part(members[0]).0, members[0] as usize..members[members.len() - 1] as usize + 1);
                    let (domain, grid) = (self.domains[batch].over(Support::Cells(run.clone()))?, &grids[batch]);
                    let values = self.sample(u, f, &domain, at[batch].clone())?.storage.doubles()?;
                    for cell in members.iter().map(|&cell| cell as usize) {
                        add(cell, None, grid, &values[(cell - run.start) * grid.len()..][..grid.len()]);
                    }
                }
            }
        }
        Ok(fault)
    }
}

impl Search {
    /// Takes the samples of one cell or face.
    fn add(&mut self, values: &[f64], point: impl Fn(usize) -> CellPoint) {
        let (mut top, mut high, mut low) = (0, f64::NEG_INFINITY, f64::INFINITY);
        for (k, value) in values.iter().map(|value| self.sign * value).enumerate() {
            (top, high, low) = (if value > high { k } else { top }, high.max(value), low.min(value));
        }
        // Between its samples, a function that they resolve rises by far less than half of their range.
        let bound = high + 0.5 * (high - low);
        if bound > self.best {
            self.starts.push((high, point(top), bound));
            self.best = self.best.max(high);
        }
    }

    /// Returns the greatest value on this rank, and its place.
    fn finish(mut self, mesh: &Mesh, function: &Pointwise, grid_order: usize) -> Result<Option<(f64, CellPoint)>> {
        self.starts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut best, mut climbs) = (None::<(f64, CellPoint)>, 0);
        for &(_, start, bound) in &self.starts {
            if climbs < CLIMBS && best.is_none_or(|best| bound > best.0) {
                let found =
                    climb(mesh, |point| Ok(self.sign * function.at(point)?[0]), start, 0.5 / grid_order as f64)?;
                (best, climbs) = (best.filter(|best| best.0 >= found.0).or(Some(found)), climbs + 1);
            }
        }
        Ok(best)
    }
}

/// Steps along the directions of the edges while that raises `f`, and halves the step when it does not. Those directions
/// lead along every face of the cell, so the search ends at a local maximum also on its boundary.
fn climb(
    mesh: &Mesh,
    f: impl Fn(CellPoint) -> Result<f64>,
    mut point: CellPoint,
    mut step: f64,
) -> Result<(f64, CellPoint)> {
    let (reference, mut value) = (mesh.polytope(point.cell), f(point)?);
    let across = point.side.map_or([0.0; 3], |side| reference.sides[side].0);
    for _ in 0..400 {
        let before = value;
        for &direction in reference.directions.iter().filter(|&&direction| dot(direction, across) == 0.0) {
            for at in [step, -step].map(|length| reference.step(point.at, direction, length)) {
                let found = if at == point.at { value } else { f(CellPoint { at, ..point })? };
                if found > value {
                    (value, point.at) = (found, at);
                    break;
                }
            }
        }
        // A gain of mere rounding counts as none.
        step *= if value - before > 1e-14 * value.abs() { 1.0 } else { 0.5 };
        if step < 1e-7 {
            break;
        }
    }
    Ok((value, point))
}
