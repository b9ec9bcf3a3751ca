//! The solver for order 1: assembled on the host, coarsened there, and applied on the device.

use super::level::Level;
use super::{Problem, coordinates};
use crate::solver::map::{Boxed, LinearMap};
use crate::term::Kind;
use crate::{Coefficient, Device, Family, Operator, Space, Vector};
use sumfact_algebra::{Cholesky, Csr, Grid, Motions};
use sumfact_core::element::Nodes;
use sumfact_core::{Result, Scalar};

/// A grid with up to this many unknowns is factored.
const DIRECT: usize = 1000;
/// The degree of the smoothers.
const DEGREE: usize = 3;

/// Returns one cycle for a space of order 1.
pub(super) fn build<T: Scalar>(problem: &Problem<'_, T>, space: &Space<T>) -> Result<Boxed<'static, T>> {
    let (is_nodal, fixed) = (space.family() == Family::H1, problem.fixed(space));
    let points =
        if problem.terms.iter().any(|term| term.kind == Kind::Elasticity) { coordinates(space)? } else { Vec::new() };
    let motions = Motions { components: if is_nodal { space.components() } else { 1 }, points };
    let grid = Grid::new(problem.operator(space)?.assemble(&fixed)?, T::PRECISION, motions);
    if is_nodal || space.dofs() <= DIRECT {
        return aggregate(space.device(), grid);
    }
    let (nodal, motions) =
        (from_vertices(space, &fixed)?, Motions { components: space.components(), points: Vec::new() });
    let mut level = smoothing(space.device(), &grid)?;
    if let Some(potential) = problem.potential() {
        let below = potential.space(1, space)?;
        level.correct(Operator::derivative(&below, space)?, build(&potential, &below)?);
    }
    coarsen(space.device(), level, grid, nodal, motions)
}

/// Returns one cycle of smoothed aggregation.
fn aggregate<T: Scalar>(device: &Device, grid: Grid) -> Result<Boxed<'static, T>> {
    let unknowns = grid.matrix.rows();
    if unknowns <= DIRECT {
        return Ok(Box::new(Direct { factor: Cholesky::new(&grid)?, numbers: vec![0.0; unknowns] }));
    }
    let mut level = smoothing(device, &grid)?;
    let (prolongation, motions) = grid.prolongation(level.smoother.radius);
    let coarse = prolongation.0.width;
    if coarse == 0 {
        return Ok(Box::new(level));
    }
    // A second visit keeps the rate from falling with the number of levels, and is cheap where they shrink fast.
    level.visits = if coarse > DIRECT && 4 * coarse <= unknowns { 2 } else { 1 };
    coarsen(device, level, grid, prolongation, motions)
}

fn smoothing<T: Scalar>(device: &Device, grid: &Grid) -> Result<Level<T>> {
    let mut diagonal = Vector::zeros(device, grid.diagonal.len());
    diagonal.set_doubles(&grid.diagonal)?;
    Level::new(Operator::from_sparse(device, grid.matrix.clone(), None)?, diagonal, DEGREE)
}

/// Completes a level with a correction from the range of `prolongation`.
fn coarsen<T: Scalar>(
    device: &Device,
    mut level: Level<T>,
    grid: Grid,
    prolongation: Csr,
    motions: Motions,
) -> Result<Boxed<'static, T>> {
    let (restriction, coarse) = grid.project(&prolongation, motions);
    drop(grid);
    level.correct(Operator::from_sparse(device, prolongation, Some(restriction))?, aggregate(device, coarse)?);
    Ok(Box::new(level))
}

/// Returns the interpolation of a vector field with values at the vertices in `hcurl` or `hdiv` of order 1.
///
/// An unknown is a linear function of the mean of the field over the vertices of its edge or face.
fn from_vertices<T: Scalar>(space: &Space<T>, fixed: &[bool]) -> Result<Csr> {
    let (element, mesh, d) = (space.element(), &space.mesh().inner, space.components());
    let unit = |k: usize| (0..d).map(|axis| if axis == k { "1" } else { "0" }).collect::<Vec<_>>().join(",");
    let directions = (0..d).map(|k| space.interpolate(unit(k).parse::<Coefficient>()?)?.storage.doubles());
    let (directions, per_component) = (directions.collect::<Result<Vec<_>>>()?, element.size() / d);
    // A corner touches the unknown whose place among the closed axes is made of the corner's bits along them.
    let touched = |component: usize, corner: usize| {
        let closed = (0..d).rev().filter(|&axis| matches!(element.nodes(component, axis), Nodes::Closed(_)));
        component * per_component + closed.fold(0, |place, axis| 2 * place + (corner >> axis & 1))
    };
    let (restriction, mut places) = (space.numbering.restriction(), vec![0; space.dofs()]);
    restriction
        .entries
        .iter()
        .enumerate()
        .for_each(|(place, entry)| entry.index().into_iter().for_each(|dof| places[dof] = place));
    let share = per_component as f64 / f64::from(1 << d);
    Ok(Csr::from_rows(space.dofs(), d * mesh.entity_counts()[0], |dof, row| {
        let (cell, local) = (places[dof] / element.size(), places[dof] % element.size());
        for (corner, &vertex) in mesh.cell_vertices(cell).iter().enumerate() {
            if !fixed[dof] && touched(local / per_component, corner) == local {
                (0..d).for_each(|k| row.add(vertex as usize * d + k, share * directions[k][dof]));
            }
        }
    }))
}

/// The exact inverse of the coarsest grid. It runs on the host, in `f64`.
struct Direct {
    factor: Cholesky,
    numbers: Vec<f64>,
}

impl<T: Scalar> LinearMap<T> for Direct {
    fn apply_to(&mut self, b: &Vector<T>, x: &mut Vector<T>) -> Result<()> {
        self.numbers.iter_mut().zip(b.read()?).for_each(|(to, &from)| *to = from.into());
        self.factor.solve(&mut self.numbers);
        x.set_doubles(&self.numbers)
    }

    fn is_symmetric(&self) -> bool {
        true
    }
}
