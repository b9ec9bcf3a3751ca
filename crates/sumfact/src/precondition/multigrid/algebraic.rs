//! The solver for order 1: assembled on the host, coarsened there, and applied on the device.
//!
//! On a divided mesh, the nodal problems are left to [`distributed`].

use super::cycle::{BoxedCycle, convert};
use super::distributed::{self, Purpose};
use super::level::Level;
use super::{LevelProblem, direct};
use crate::operator::BilinearForm;
use crate::{Coefficient, Device, Family, Operator, Space, Vector};
use sumfact_algebra::{Csr, Grid, Motions, Tiling};

use sumfact_core::element::Element;
use sumfact_core::{Result, Scalar};

/// A grid with up to this many unknowns is factored.
const DIRECT: usize = 1000;
/// The same on a CPU for a solid that is not all tensor cells, where aggregation costs more and converges less well.
const DIRECT_SOLID: usize = 10_000;
/// The degree of the smoothers.
const DEGREE: usize = 3;

/// Returns one cycle for a space of order 1, between vectors of precision `S`.
pub(super) fn build<S: Scalar, T: Scalar>(problem: &LevelProblem<'_, T>, space: &Space<T>) -> Result<BoxedCycle<S>> {
    let (is_nodal, constraints, device) = (space.family() == Family::H1, problem.constraints(space)?, space.device());
    let (ranks, is_alone) = (&space.halo().ranks, space.halo().ranks.is_alone());
    let components = if is_nodal { space.components() } else { 1 };
    let points = if is_alone && problem.weak.may_rotate_freely() { space.node_positions()? } else { Vec::new() };
    let assemble = |weak| BilinearForm::new(weak, [space; 2])?.assemble([&constraints; 2]);
    let grid = problem.grid(problem.agreed(problem.form::<T>().and_then(assemble))?, Motions { components, points });
    let is_solid = problem.weak.may_rotate_freely() && !space.mesh().inner.is_tensor() && !device.info().is_gpu;
    let is_small = space.global_dofs() <= if ranks.any(is_solid)? { DIRECT_SOLID } else { DIRECT };
    if is_alone && is_small {
        return direct::on_device(device, &grid);
    }
    // From order 3 a second cycle costs little, and saves about an iteration in six.
    let cycles = 1 + usize::from(problem.finest.family() == Family::H1 && problem.finest.order() > 2);
    let coarsen = |space: &Space<T>, grid: Grid, purpose| match is_alone {
        true => aggregate(device, grid.tiled(tiling(space)?), cycles),
        false => distributed::build(problem, space, grid, purpose),
    };
    if is_nodal {
        let cycle = coarsen(space, grid, if is_small { Purpose::Small } else { Purpose::Large })?;
        return Ok(convert(cycle, space.vector_layout()));
    }
    let a = Operator::from_sparse(device, grid.matrix.clone(), None)?.across(space, space);
    let mut diagonal = space.zeros();
    diagonal.set_doubles(&grid.diagonal)?;
    diagonal.sum_shared()?;
    let mut level = Level::new(a, diagonal, DEGREE)?;
    if let Some(potential) = problem.potential() {
        let below = potential.space(1, space)?;
        level.correct(problem.agreed(Operator::derivative(&below, space))?, build(&potential, &below)?)?;
    }
    let vertices = problem.agreed(Space::builder(Family::H1, 1).components(space.components()).build_beside(space))?;
    let nodal = from_vertices(space, &vertices, &constraints.mask())?;
    // Each rank projects its own term of the matrix, which has rows for the ghosts too.
    let filled = (!is_alone).then(|| distributed::with_ghost_rows(&nodal, [&vertices, space])).transpose()?;
    let motions = Motions { components: space.components(), points: Vec::new() };
    let ((_, coarse), restriction) = (grid.project(filled.as_ref().unwrap_or(&nodal), motions), nodal.transposed());
    drop((grid, filled));
    let prolongation = Operator::from_sparse(device, nodal, Some(restriction))?.across(&vertices, space);
    level.correct(prolongation, coarsen(&vertices, coarse, Purpose::Auxiliary)?)?;
    Ok(convert(Box::new(level), space.vector_layout()))
}

/// Returns how the nodes of a space repeat, if each holds one vector that the mesh turns.
fn tiling<T: Scalar>(space: &Space<T>) -> Result<Tiling> {
    if space.numbering.constraints().is_none_or(|constraints| constraints.dimension() != space.components()) {
        return Ok(Tiling::default());
    }
    Ok(Tiling::new(space.node_positions()?, space.mesh().inner.rotations()))
}

/// Returns some cycles of smoothed aggregation in a row.
fn aggregate<T: Scalar>(device: &Device, grid: Grid, cycles: usize) -> Result<BoxedCycle<T>> {
    let unknowns = grid.matrix.rows();
    if unknowns <= DIRECT {
        return direct::on_device(device, &grid);
    }
    let mut diagonal = Vector::zeros(device, unknowns);
    diagonal.set_doubles(&grid.diagonal)?;
    let mut level = Level::new(Operator::from_sparse(device, grid.matrix.clone(), None)?, diagonal, DEGREE)?;
    let (prolongation, motions, tiling) = grid.prolongation(level.smoother.radius);
    let coarse = prolongation.0.width;
    if coarse == 0 {
        return Ok(Box::new(level));
    }
    // A second visit keeps the rate from falling with the number of levels, and is cheap where they shrink fast.
    level.visits = if coarse > DIRECT && 4 * coarse <= unknowns { 2 } else { 1 };
    level.cycles = cycles;
    let (restriction, coarse) = grid.project(&prolongation, motions);
    drop(grid);
    level.correct(
        Operator::from_sparse(device, prolongation, Some(restriction))?,
        aggregate(device, coarse.tiled(tiling), 1)?,
    )?;
    Ok(Box::new(level))
}

/// Returns the interpolation of a vector field with values at the vertices in `hcurl` or `hdiv` of order 1.
///
/// An unknown is a linear function of the mean of the field over the vertices of its edge or face. Only its
/// owner has its row.
fn from_vertices<T: Scalar>(space: &Space<T>, vertices: &Space<T>, fixed: &[bool]) -> Result<Csr> {
    let (owned, d) = (space.owned_dofs(), space.components());
    let unit = |k: usize| (0..d).map(|axis| if axis == k { "1" } else { "0" }).collect::<Vec<_>>().join(",");
    let directions = (0..d).map(|k| space.interpolate(unit(k).parse::<Coefficient>()?)?.storage.doubles());
    let directions = directions.collect::<Result<Vec<_>>>()?;
    // For each batch and each of its unknowns, the share of each corner.
    let shares = |element: Element| {
        Vec::from_iter(element.functionals().iter().map(|it| element.cell.shape.corner_weights(it.point)))
    };
    let shares = Vec::from_iter((0..space.domains.len()).map(|batch| shares(space.numbering.element(batch))));
    let mut places = vec![(0, 0); space.dofs()];
    for cell in (0..space.mesh().cells()).rev() {
        let dofs =
            space.numbering.cell(cell).iter().enumerate().filter_map(|(local, entry)| Some((local, entry.index()?)));
        dofs.rev().for_each(|(local, dof)| places[dof] = (cell, local));
    }
    Ok(Csr::from_rows(space.dofs(), vertices.dofs(), |dof, row| {
        let ((cell, local), is_free) = (places[dof], dof < owned && !fixed[dof]);
        let (entries, shares) = (vertices.numbering.cell(cell), shares[space.numbering.batch_of(cell)][local]);
        for (corners, direction) in entries.chunks(entries.len() / d).zip(&directions).filter(|_| is_free) {
            for (&entry, share) in corners.iter().zip(shares).filter(|pair| pair.1 > 1e-9) {
                let weight = share * direction[dof];
                vertices.numbering.combination(entry).for_each(|(column, turn)| row.add(column, weight * turn));
            }
        }
    }))
}
